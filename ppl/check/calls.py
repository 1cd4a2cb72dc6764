"""Calls of built-in functions, and of the program's own, which are inlined."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from ppl.check.arguments import match_arguments
from ppl.check.context import Context, Definition, definitions_in
from ppl.check.functions.catalogue import BUILTINS, TAKES_LABELS
from ppl.check.functions.dynamics import gillespie, ode
from ppl.check.functions.extern_simulators import draw_extern
from ppl.check.functions.externs import call_extern
from ppl.check.functions.sites import Site, parameters_of
from ppl.check.laws import OF_A_LAW, Evaluate, function_of_law
from ppl.check.tensors import Tensor, number
from ppl.errors import Error, ModelError, Place, did_you_mean
from ppl.library.catalogue import FAMILIES
from ppl.syntax import nodes
from ppl.syntax.walk import as_called

FOREIGN = {
    "inv_logit": "sigmoid(x)",
    "invlogit": "sigmoid(x)",
    "ilogit": "sigmoid(x)",
    "plogis": "sigmoid(x)",
    "expit": "sigmoid(x)",
    "pow": "x ^ y",
    "square": "x ^ 2",
    "ln": "log(x)",
    "log10": "log(x) / log(10)",
    "dot": "a @ b",
    "dot_product": "a @ b",
    "std": "sd(x)",
    "length": "len(x)",
    "ifelse": "a if condition else b",
    "where": "a if condition else b",
    "c": "[1, 2, 3]",
    "int": "floor(x)",
    "range": "[i for i in range(n)]",
}


def call(node: nodes.Call, context: Context, evaluate: Evaluate) -> Tensor:
    name = node.function.name
    if name in context.functions and not context.functions[name].is_simulator:
        return inline(context.functions[name], arguments_of(node, context, evaluate), context, node.place)
    if name in context.externs and not context.externs[name].is_simulator:
        return apply(node.function, arguments_of(node, context, evaluate), context)
    if name == "ode" and name not in context.functions:
        return ode(node, context, evaluate, apply)
    if name in OF_A_LAW:
        return function_of_law(node, context, evaluate)
    if name in context.functions or name not in BUILTINS:
        raise _not_a_function(node.function, context)
    parameters = parameters_of(BUILTINS[name])
    given = match_arguments(node, [p.name for p in parameters], [p.name for p in parameters if p.default is None])
    arguments = {parameter: evaluate(argument, context) for parameter, argument in given.items()}
    for parameter, argument in given.items():
        if (name, parameter) not in TAKES_LABELS:
            number(arguments[parameter], argument.place)
    site, extension = Site(context.builder, name, node.place), context.builder.extension
    return BUILTINS[name](site, **(extension.arguments(site, arguments) if extension else arguments))


def arguments_of(node: nodes.Call, context: Context, evaluate: Evaluate) -> list[Tensor]:
    function = context.functions.get(node.function.name) or context.externs[node.function.name]
    names = [parameter.name for parameter in function.parameters]
    given = match_arguments(node, names)
    return [evaluate(given[name], context) for name in names]


def apply(name: nodes.Name, arguments: Sequence[Tensor], context: Context) -> Tensor:
    """A `fn` or an `extern fn`."""
    if name.name in context.functions:
        return inline(context.functions[name.name], arguments, context, name.place)
    _check_count(context.externs[name.name], arguments, name.place)
    return call_extern(context.externs[name.name], arguments, context, name.place)


def is_opaque(name: str, context: Context) -> bool:
    """Whether it is a simulator with no body in the program."""
    extern = context.externs.get(name)
    return extern.is_simulator if extern else name == "gillespie" and name not in context.functions


def opaque(node: nodes.Call, context: Context, evaluate: Evaluate) -> Tensor:
    """What an `extern simulator` or `gillespie` draws."""
    if extern := context.externs.get(node.function.name):
        return draw_extern(extern, arguments_of(node, context, evaluate), context, node.place)
    return gillespie(node, context, evaluate, apply)


def _check_count(function: nodes.Function | nodes.Extern, arguments: Sequence[Tensor], place: Place) -> None:
    if len(arguments) != len(function.parameters):
        message = (
            f"`{function.name.name}` is given {len(arguments)} here, but takes {len(function.parameters)} arguments"
        )
        raise ModelError("wrong-arguments", message, place)


def inline(
    function: nodes.Function, arguments: Sequence[Tensor], context: Context, place: Place, owner: str = ""
) -> Tensor:
    name = function.name.name
    if function in context.calls:
        raise ModelError("recursion", f"`{name}` calls itself", place, "write it as a loop")
    _check_count(function, arguments, place)
    context.builder.count_nodes(context.sizes[name], place)
    called = as_called(function, place)
    parameters = zip(called.parameters, arguments, strict=True)
    inner = replace(
        context,
        defined_here=definitions_in(called.body),
        names=ChainMap({parameter.name: Definition(value, parameter.place) for parameter, value in parameters}),
        home=context.builder.scopes,
        calls=(*context.calls, function),
        owner=owner,
        shared={},
        is_local=not function.is_simulator,
    )
    result = context.run_body(called.body, inner)
    if result is None:
        raise ModelError("misplaced", f"`{name}` can end without a `return`", function.name.place)
    return result


def _not_a_function(name: nodes.Name, context: Context) -> Error:
    if name.name in (*context.functions, *context.externs, *FAMILIES, "gillespie"):
        hint: str | None = f"give the draw a name of its own, as in `x ~ {name.name}(...)`"
        return ModelError("misplaced", f"`{name.name}` draws, so it belongs on the right of `~`", name.place, hint)
    if name.name in context.names:
        hint = f"`{name.name}` is a value: index it with `{name.name}[...]`, or multiply with `*`"
    elif name.name in FOREIGN:
        hint = f"write `{FOREIGN[name.name]}`"
    else:
        hint = did_you_mean(name.name, [*BUILTINS, "ode", *context.functions, *context.externs, *OF_A_LAW])
    return ModelError("unknown-name", f"unknown function `{name.name}`", name.place, hint)

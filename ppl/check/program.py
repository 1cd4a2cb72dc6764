"""Checks a whole program against its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ppl.check.builder import Builder
from ppl.check.context import Context, Host, definitions_in
from ppl.check.coverage import check_coverage
from ppl.check.declarations import Declarations, request_of
from ppl.check.functions.externs import declared_kind
from ppl.check.intervals import limit_columns, observe_intervals
from ppl.check.statements import run_body, run_statement
from ppl.check.stepping import check_steps, gap_in, taken_for_time
from ppl.check.unused import forgotten_data
from ppl.data.dataset import Dataset, Request, Supply
from ppl.errors import ModelError, Place
from ppl.ir.mapping import map_equations
from ppl.ir.model import Equations, Kind
from ppl.ir.rewriting import substitute
from ppl.library.catalogue import FAMILIES
from ppl.syntax import nodes
from ppl.syntax.walk import walk

if TYPE_CHECKING:
    from ppl.check.extension import Extension


@dataclass(frozen=True)
class Checked:
    equations: Equations
    dataset: Dataset
    absent: tuple[Exception, ...]  # for data that nobody gave or nothing uses, should anyone ask for a fit
    stepped: Mapping[str, Place] = field(default_factory=dict)  # dimensions, and where it first steps along each
    gap: ModelError | None = None  # a doubt about the data, which is for whoever gave them to raise


def requests_of(main: nodes.Module) -> list[Request]:
    observed, limits = _drawn(main), limit_columns(main)
    return [request_of(node, observed, limits) for node in main.body if isinstance(node, nodes.Data)]


def check(modules: Sequence[nodes.Module], supply: Supply, host: Host, extension: "Extension | None" = None) -> Checked:
    # `x[0] = 0` makes `x` an int until `x[t] = x[t - 1] / 2` shows otherwise, and then what used it is checked again.
    widened: dict[str, Kind] = {}
    while True:
        assumed = dict(widened)
        builder, declarations = Builder(widened), Declarations(supply, _drawn(modules[0]), limit_columns(modules[0]))
        if extension:
            extension.start(builder)
        _run(modules, builder, declarations, host)
        if widened == assumed:
            return _finish(modules[0], builder, declarations)


def _drawn(main: nodes.Module) -> set[str]:
    statements = [node for node in main.body if not isinstance(node, nodes.Function)]
    return {node.target.name.name for each in statements for node in walk(each) if isinstance(node, nodes.Draw)}


def _functions(modules: Sequence[nodes.Module]) -> dict[str, nodes.Function | nodes.Extern]:
    functions: dict[str, nodes.Function | nodes.Extern] = {}
    for node in (node for module in reversed(modules) for node in module.body):
        if isinstance(node, nodes.Extern):
            declared_kind(node)
        if isinstance(node, nodes.Function | nodes.Extern):
            name = node.name.name
            if name in functions or name in FAMILIES:
                where = f"at {functions[name].name.place}" if name in functions else "as a distribution"
                raise ModelError("defined-twice", f"`{name}` is already defined, {where}", node.name.place)
            functions[name] = node
    return functions


def _run(modules: Sequence[nodes.Module], builder: Builder, declarations: Declarations, host: Host) -> None:
    body, declared = modules[0].body, _functions(modules)
    functions = {name: node for name, node in declared.items() if isinstance(node, nodes.Function)}
    externs = {name: node for name, node in declared.items() if isinstance(node, nodes.Extern)}
    sizes = {name: sum(1 for _ in walk(function)) for name, function in functions.items()}
    for statement in body:
        builder.count_nodes(0 if isinstance(statement, nodes.Function) else len(list(walk(statement))), statement.place)
    outer = frozenset(definitions_in([node for node in body if not isinstance(node, nodes.For | nodes.If)]))
    context = Context(builder, host, functions, externs, sizes, run_body, definitions_in(body), outer)

    def run(node: nodes.Statement) -> None:
        match node:
            case nodes.Data():
                declarations.data(node, context)
            case nodes.DerivedData():
                declarations.derived_data(node, context)
            case nodes.Dim():
                declarations.dim(node, context)
            case nodes.Function() | nodes.Extern() | nodes.Import():
                pass
            case _:
                run_statement(node, context)

    for node in body:
        if builder.extension:
            builder.extension.run(node, context, declarations, run)
        else:
            run(node)


def _finish(main: nodes.Module, builder: Builder, declarations: Declarations) -> Checked:
    sizes = builder.final_sizes()
    equations = map_equations(builder.equations, lambda expression, _: substitute(expression, sizes))
    variables = declarations.constants | {name: array.variable() for name, array in builder.arrays.items()}
    for array in builder.arrays.values():
        check_steps(array, builder)
    check_coverage(variables, equations, builder)
    stepped = taken_for_time(equations, builder)
    observe_intervals(equations, variables, builder)
    given = builder.known.constants | builder.observed
    model = Equations(variables, tuple(equations), given, tuple(builder.comparisons))
    return Checked(
        model,
        Dataset(declarations.inputs, builder.dimensions),
        (
            *map(declarations.supply.absence, declarations.absent),
            *forgotten_data(main, declarations.observed, builder.observed),
        ),
        stepped,
        gap_in(stepped, declarations.constants, builder),
    )

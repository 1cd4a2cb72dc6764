"""Statements and blocks become equations."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from ppl.check.builder import Array, Builder
from ppl.check.context import Branches, Context, Definition, within_step_limit
from ppl.check.definitions import anticipate, declare_var, define, pieces_of
from ppl.check.draws import draw
from ppl.check.expressions import either_of, evaluate, range_of, truth
from ppl.check.functions.reductions import all_, sum_
from ppl.check.functions.sites import Site
from ppl.check.stepping import check_carried
from ppl.check.tensors import Tensor, loops_over, number
from ppl.errors import Error, ModelError
from ppl.ir.expressions import ONE, ZERO, Const, Expr, Fault, Require
from ppl.ir.statements import Check, Factor, Let, When, While
from ppl.syntax import nodes
from ppl.syntax.walk import walk


def run_body(body: Sequence[nodes.Statement], context: Context) -> Tensor | None:
    """Returns what the body does, if it is a function's."""
    for position, statement in enumerate(body):
        if isinstance(statement, nodes.Return) and context.calls:
            if body[position + 1 :]:
                raise ModelError("misplaced", "nothing after a `return` can run", body[position + 1].place)
            return evaluate(statement.value, context)
        if isinstance(statement, nodes.If) and context.calls and _returns(statement):
            return _returning_if(statement, body[position + 1 :], context)
        run_statement(statement, context)
    return None


def run_statement(node: nodes.Statement, context: Context) -> None:
    builder = context.builder
    if error := _misplaced(node, context):
        raise error
    match node:
        case nodes.Assign():
            anticipate(node.target, node.value, context)
            define(node.target, pieces_of(node.target, context), evaluate(node.value, context), context, drawn=False)
        case nodes.Draw():
            anticipate(node.target, node.distribution, context)
            draw(node, context)
        case nodes.Var():
            declare_var(node, evaluate(node.value, context), context)
        case nodes.For():
            _for(node, context)
        case nodes.While():
            _while(node, context)
        case nodes.If():
            _if(node, context)
        case nodes.Factor():
            value = number(evaluate(node.value, context), node.value.place)
            value = sum_(Site(builder, "factor", node.place), value) if value.axes else value
            builder.emit(Factor(value.element), node.place)
        case nodes.Observe():
            _observe(node, truth(node.condition, context), builder)


def _observe(node: nodes.Observe, holds: Tensor, builder: Builder) -> None:
    """Element by element where it can be, so that a filter or an elimination meets each on its own."""
    if not all(isinstance(axis.size, Const) for axis in holds.axes):
        holds = all_(Site(builder, "observe", node.place), holds)
    loops = loops_over(holds.axes)
    condition = holds.at(*(loop.symbol for loop in loops))
    with builder.within(*loops):
        builder.emit(Check(Require(_failure(node, condition, builder), condition, ZERO, ())), node.place)


def _failure(node: nodes.Observe, condition: Expr, builder: Builder) -> Fault:
    if builder.known.knows(condition, builder.scopes):
        return Fault("zero-probability", lambda: "this condition fails, so its probability is zero", node.place)
    hint = "if it is rare, build it into a distribution, with `Truncated` or `Censored`"
    if isinstance(node.condition, nodes.Binary) and node.condition.operator == "==":
        hint = "if these are continuous, they are never equal: observe the data with `~`, as in `y ~ Normal(z, error)`"
    return Fault("zero-probability", lambda: "this condition fails at the points tried", node.place, hint)


def _misplaced(node: nodes.Statement, context: Context) -> Error | None:
    in_function = bool(context.calls) and not context.in_simulator
    match node:
        case nodes.Var() | nodes.While() if not context.in_simulator:
            rule, hint = "`var` and `while` belong in a simulator", "define `x[t]` from `x[t - 1]`, or use `sum`"
        case nodes.Draw() | nodes.Observe() if in_function:
            rule, hint = "a `fn` is pure, so it cannot draw or observe", "make it a `simulator`"
        case nodes.Factor() if context.calls:
            rule, hint = "`factor` belongs in the model itself", "return the term, and write `factor f(...)`"
        case nodes.Return():
            rule, hint = "`return` belongs in a `fn` or a `simulator`", "every name of a model is in its results"
        case nodes.Data() | nodes.DerivedData() | nodes.Dim() | nodes.Function() | nodes.Extern() | nodes.Import():
            rule, hint = "a declaration cannot be inside a block", "move it to the top level"
        case _:
            return None
    return ModelError("misplaced", rule, node.place, hint)


def _returns(node: nodes.Node) -> nodes.Return | None:
    return next((each for each in walk(node) if isinstance(each, nodes.Return)), None)


def _loop_body(node: nodes.For | nodes.While, context: Context) -> None:
    if context.calls and (early := _returns(node)):
        raise ModelError("misplaced", "`return` cannot be inside a loop", early.place, "return after the loop")
    run_body(node.body, replace(context, shared={}))


def _for(node: nodes.For, context: Context) -> None:
    builder, inner = context.builder, context.nested()
    over = range_of(node.variable, node.over, context)
    inner.define(node.variable, over.variable)
    if over.loop not in builder.known.scopes((*builder.scopes, over.loop)):
        if not context.in_simulator:
            hint = "loop over the longest range and use `if`, or move the loop into a simulator"
            raise ModelError("not-known", "the length of this loop is random", node.over.place, hint)
        builder.emit(Check(within_step_limit("for", ONE, over.loop.stop - over.loop.start - 1, node.place)), node.place)
    before = len(builder.equations)
    with builder.within(over.loop):
        _loop_body(node, inner)
    check_carried(over.loop, builder.equations[before:], builder)


def _while(node: nodes.While, context: Context) -> None:
    builder = context.builder
    outer = steps = builder.steps
    if steps is None:
        counter = builder.store(Tensor(ZERO, "int"), node.place, "steps")
        counter.mutable, steps = True, counter.element()
    running = builder.store(Tensor(_condition(node.condition, context), "bool"), node.place, "running")
    running.mutable, builder.steps = True, steps
    with builder.within(While(within_step_limit("while", running.element(), steps, node.place))):
        _loop_body(node, context.nested())
        builder.emit(Let(steps, steps + 1), node.place)
        builder.emit(Let(running.element(), _condition(node.condition, context)), node.place)
    builder.steps = outer


def _condition(node: nodes.Expression, context: Context) -> Expr:
    value = truth(node, context)
    if value.axes:
        hint = "use `any` or `all`, a loop, or `a if condition else b`"
        raise ModelError(
            "wrong-shape", f"a condition must be one value, and this is {value.describe()}", node.place, hint
        )
    return value.element


def _fixed_condition(node: nodes.If, context: Context) -> Expr:
    """One that keeps its value while a branch changes a `var`."""
    return context.builder.snapshot(Tensor(_condition(node.condition, context), "bool"), node.place).element


def _if(node: nodes.If, context: Context) -> None:
    builder, condition = context.builder, _fixed_condition(node, context)
    if isinstance(condition, Const):
        run_body(node.then if condition.value else node.otherwise, context)
        return
    common = sorted(name for name in _always_defined([node]) if name not in context.names)
    shared = {name: context.shared.get(name) or Branches(builder.scopes, context.is_local) for name in common}
    for branch, holds in (node.then, condition), (node.otherwise, ~condition):
        with builder.within(When(holds)):
            run_body(branch, replace(context.nested(), shared=shared))
    for name, branches in shared.items():
        assert isinstance(branches.array, Array)
        context.names[name] = Definition(branches.array, branches.array.place)


def _always_defined(body: Sequence[nodes.Statement]) -> set[str]:
    """The names without an index that the body defines, whichever way its branches go."""
    names: set[str] = set()
    for node in body:
        if isinstance(node, nodes.Assign | nodes.Draw) and not node.target.indices:
            names.add(node.target.name.name)
        elif isinstance(node, nodes.If):
            names |= _always_defined(node.then) & _always_defined(node.otherwise)
    return names


def _returning_if(node: nodes.If, rest: Sequence[nodes.Statement], context: Context) -> Tensor | None:
    """What follows the `if` carries on each branch that has not returned."""
    builder, condition = context.builder, _fixed_condition(node, context)
    bodies = [
        body if body and isinstance(body[-1], nodes.Return) else (*body, *rest) for body in (node.then, node.otherwise)
    ]
    if isinstance(condition, Const):
        return run_body(bodies[not condition.value], context)
    results = []
    for body, holds in zip(bodies, (condition, ~condition), strict=True):
        with builder.within(When(holds)):
            builder.count_nodes(sum(1 for statement in body for _ in walk(statement)), node.place)
            results.append(run_body(body, replace(context, names=ChainMap(dict(context.names)), home=builder.scopes)))
    then, otherwise = results
    return either_of(Tensor(condition, "bool"), then, otherwise, node.place) if then and otherwise else None

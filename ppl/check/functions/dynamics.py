"""`ode` and `gillespie`, which take a function of the program and follow a state through time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Ints
from ppl.check.builder import Array, Builder
from ppl.check.context import Context, within_step_limit
from ppl.check.coverage import check_coverage
from ppl.check.functions.groups import Groups
from ppl.check.functions.sites import Site
from ppl.check.functions.switches import phase_and_level
from ppl.check.laws import Evaluate
from ppl.check.operators import listed
from ppl.check.tensors import Axis, Tensor, build, common_axes, loops_over, number, of_rank, same_axis, widest
from ppl.errors import ModelError, Place, did_you_mean
from ppl.evaluate.ode import procedure_of
from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Fault, Law, Read, as_expr, equal, select
from ppl.ir.mapping import map_equations
from ppl.ir.model import Equations, Kind
from ppl.ir.names import PATH, temporary_name
from ppl.ir.rewriting import substitute, table
from ppl.ir.statements import Draw, Let, Routine, When, While
from ppl.library import functions as f
from ppl.library.categorical import Categorical
from ppl.library.ode import LEVEL, PHASE, TOO_MANY_STEPS, System
from ppl.library.positive import Exponential
from ppl.syntax import nodes

Apply = Callable[[nodes.Name, Sequence[Tensor], Context], Tensor]
ODE_OPTIONS = {"rtol": 1e-6, "atol": 1e-8, "max_steps": 10_000}


@dataclass(frozen=True)
class _Arguments:
    function: nodes.Name
    own: list[Tensor]  # those of `ode` or `gillespie`, after the function
    passed: list[Tensor]  # and those that it hands on
    options: dict[str, float]
    first: Place  # of the first of its own


def _arguments(
    node: nodes.Call, names: Sequence[str], options: Mapping[str, float], context: Context, evaluate: Evaluate
) -> _Arguments:
    name, builder = node.function.name, context.builder
    signature = f"write `{name}({', '.join(names)}, arguments...)`"
    if len(node.arguments) < len(names):
        message = f"`{name}` needs `{names[len(node.arguments)]}`, by position"
        raise ModelError("wrong-arguments", message, node.place, signature)
    function, *rest = node.arguments
    allowed = [key for group in (context.functions, context.externs) for key in group if not group[key].is_simulator]
    if not isinstance(function, nodes.Name) or function.name not in allowed:
        hint = did_you_mean(function.place.text, allowed) or signature
        raise ModelError("wrong-arguments", f"`{name}` first takes the name of a `fn`", function.place, hint)
    chosen = dict(options)
    for keyword in node.keywords:
        key, place = keyword.name.name, keyword.value.place
        if key not in options:
            hint = did_you_mean(key, options) or signature
            raise ModelError("wrong-arguments", f"`{name}` has no option `{key}`", keyword.name.place, hint)
        value = of_rank(0, number(evaluate(keyword.value, context), place), place, f"`{key}`")
        chosen[key] = float(builder.values(value, place, f"`{key}`"))
        if not 0 < chosen[key] < math.inf:
            raise ModelError("outside-domain", f"`{key}` must be positive, and is {chosen[key]:g}", place)
    values = [evaluate(each, context) for each in rest]
    own = [number(value, each.place) for value, each in zip(values[: len(names) - 1], rest, strict=False)]
    return _Arguments(function, own, values[len(own) :], chosen, rest[0].place)


def _in_order(site: Site, begin: Tensor, times: Tensor) -> Tensor:
    def describe(found: float, before: float) -> str:
        return f"`times` must be finite and in order from `t0`, and {found:g} follows {before:g}"

    def element(row: Expr) -> Expr:
        time, last = times.at(row), select(row > 0, times.at(row - 1), begin.element)
        holds = (last <= time) & f.is_finite(time - last)
        return site.builder.require(Fault("outside-domain", describe, site.place), holds, time, time, last)

    of_rank(0, begin, site.place, "`t0`")
    return of_rank(1, times, site.place, "`times`").view(times.axes, element)


def ode(node: nodes.Call, context: Context, evaluate: Evaluate, apply: Apply) -> Tensor:
    site = Site(context.builder, "ode", node.place)
    by = next((each.value for each in node.keywords if each.name.name == "by"), None)
    node = replace(node, keywords=tuple(each for each in node.keywords if each.value is not by))

    def arguments(evaluate: Evaluate) -> _Arguments:
        return _arguments(node, ["f", "x0", "t0", "times"], ODE_OPTIONS, context, evaluate)

    if by is None or len(node.arguments) < 4:
        return _solved(site, arguments(evaluate), context, apply)
    written = node.arguments[3]
    times = of_rank(1, number(evaluate(written, context), written.place), written.place, "with `by`, `times`")
    groups = Groups(site, times, evaluate(by, context), within=times)

    def solved(group: Expr) -> Tensor:
        def share(each: nodes.Expression, context: Context) -> Tensor:
            if each is written:
                return times
            if isinstance(each, nodes.List):  # such as `[dose, 0]`, whose items agree only once they are shared
                return listed(context.builder, [share(item, context) for item in each.items], each)
            return groups.share(evaluate(each, context), group, each.place)

        given = arguments(share)
        x0, t0, _ = given.own
        own = [x0, t0, groups.padded(times, group, t0.element)]
        return _solved(site, replace(given, own=own), context, apply, is_grouped=True)

    return groups.by_row(solved)


def _solved(site: Site, given: _Arguments, context: Context, apply: Apply, is_grouped: bool = False) -> Tensor:
    builder, (start, begin, times) = site.builder, given.own
    if start.axes:
        of_rank(1, start, given.first, "unless it is a single value, `x0`")
    rows, order = times.axes, builder.extension.order_of(times, site.place) if builder.extension else None
    is_clock = bool(rows) and not is_grouped and _is_evenly_spaced(times, site)
    times = times if order is None else _permuted(site, times, order)
    times = _in_order(site, begin, times if rows else build(times.kind, [Axis(ONE)], times.at))
    outer, equations, names = builder.scopes, builder.equations, set(builder.arrays)
    builder.scopes, builder.equations = (), []

    def input_for(kind: Kind, axes: Sequence[Axis]) -> Array:
        return builder.array(
            temporary_name("input"), kind, "hidden", site.place, [builder.side(each, site.place) for each in axes]
        )

    # Data stay as they are, so that the function can use them for sizes and ranges.
    varying = {n: each for n, each in enumerate(given.passed) if not builder.is_known(each)}
    inputs = {n: input_for(each.kind, each.axes) for n, each in varying.items()}
    passed = [each.view(each.axes, inputs[n].element) if n in inputs else each for n, each in enumerate(given.passed)]
    vector = start.axes or (Axis(ONE),)
    time, state = input_for("real", []), input_for("real", vector)
    current = build("real", start.axes, lambda *index: state.element(*(index or [ZERO])))
    slope = number(apply(given.function, [time.tensor(), current, *passed], context), given.function.place)
    what = f"like `x0`, the result of `{given.function.name}`"
    common_axes([of_rank(start.rank, slope, given.function.place, what).axes, start.axes], given.function.place)
    output = builder.store(build("real", vector, slope.at), site.place, "slope")
    outputs = [output]
    if found := phase_and_level(builder.equations, time.element(), state.name):
        both = build("real", [Axis(as_expr(2))], lambda k: select(equal(k, PHASE), *found))
        outputs.append(builder.store(both, site.place, "switches"))
    routine, *others = _routines(builder, names, [time, state, *inputs.values()], outputs, context)
    builder.scopes, builder.equations = outer, equations

    def describe(status: float) -> str:
        if status == TOO_MANY_STEPS:
            return f"`ode` gave up after {system.max_steps:,} steps between two times"
        return "`ode` gave up, since the solution or its slope is not finite"

    rtol, atol, max_steps = (given.options[each] for each in ODE_OPTIONS)
    system = System(routine, rtol, atol, int(max_steps), is_grouped)
    if found:
        system = replace(system, switches=others[0], is_smooth=found[LEVEL] is ZERO)
    hint = "check the equations and tighten the priors, or raise `max_steps=`, `rtol=` or `atol=`"
    arguments = [build("real", vector, start.at), begin, times, *varying.values()]
    fault = Fault("ode-failed", describe, site.place, hint)
    axes = [replace(each, is_uniform=False) for each in (*rows, *start.axes)]
    path = site.invoke(procedure_of(system), arguments, axes, fault)
    if is_clock:
        builder.clocks |= dict.fromkeys(path.element.arrays, (-1, math.prod(site.shape(vector))))
    return path if order is None else _permuted(site, path, order.argsort())


def _is_evenly_spaced(times: Tensor, site: Site) -> bool:
    loops = loops_over(times.axes)
    if times.rank != 1 or not site.builder.known.knows(times.at(loops[0].symbol), loops):
        return False
    steps = np.diff(site.builder.values(times, site.place, "`times`"))
    return bool(np.allclose(steps, steps[:1], atol=0))


def _permuted(site: Site, value: Tensor, order: Ints) -> Tensor:
    name = site.builder.known.add("order", order)
    return value.view(value.axes, lambda row, *rest: value.at(Read(name, (row,)), *rest))


def _routines(
    builder: Builder, older: set[str], inputs: list[Array], outputs: list[Array], context: Context
) -> list[Routine]:
    """Of the builder's equations, which define the arrays that it has made since those."""
    sizes = builder.final_sizes()
    equations = map_equations(builder.equations, lambda expression, _: substitute(expression, sizes))
    arrays = [array for name, array in builder.arrays.items() if name not in older]
    check_coverage({each.name: each.variable() for each in arrays}, equations, builder)
    for array in arrays:
        array.by_index, array.role = False, "hidden"  # the model keeps its name alone
    model = Equations({each.name: each.variable() for each in arrays}, tuple(equations), builder.known.constants)
    return [context.host.routine_of(model, tuple(each.name for each in inputs), (output.name,)) for output in outputs]


def gillespie(node: nodes.Call, context: Context, evaluate: Evaluate, apply: Apply) -> Tensor:
    """The direct method (Gillespie 1977)."""
    builder, place = context.builder, node.place
    given = _arguments(node, ["rates", "changes", "x0", "t0", "times"], {}, context, evaluate)
    changes, start, begin, times = given.own
    of_rank(2, changes, node.arguments[1].place, "`changes`, with a row for each event,")
    species = same_axis(of_rank(1, start, node.arguments[2].place, "`x0`").axes[0], changes.axes[1], place)
    site = Site(builder, "gillespie", place)
    is_clock = times.rank == 1 and _is_evenly_spaced(times, site)
    times = builder.store(_in_order(site, begin, times), place, "times").tensor()
    kind = widest("int", start.kind, changes.kind)

    def variable(name: str, value: Tensor) -> Array:
        array = builder.store(value, place, name)
        array.mutable = array.is_var = True
        return array

    def starting(at: Expr, time: Expr) -> tuple[Array, Read, Read]:
        state = variable("state", Tensor(at, kind, (species,)))
        return state, variable("now", Tensor(time, "real")).element(), variable("steps", Tensor(ZERO, "int")).element()

    [rows] = loops_over(times.axes)
    until, before = times.at(rows.symbol), f.maximum(rows.symbol - 1, 0)
    if builder.extension:  # each row starts from the one before, so that a forecast can carry on from any
        path = builder.array(
            temporary_name(PATH), kind, "hidden", place, [builder.side(each, place) for each in (*times.axes, species)]
        )
        if along := times.axes[0].dimension:
            builder.loop_dimensions[rows.symbol] = builder.dimensions[along]
        with builder.within(rows):
            reached = build(kind, [species], lambda k: select(rows.symbol > 0, path.element(before, k), start.at(k)))
            state, now, steps = starting(reached.element, select(rows.symbol > 0, times.at(before), begin.element))
    else:
        state, now, steps = starting(start.element, begin.element)
        path = variable("path", Tensor(ZERO, kind, (*times.axes, species)))
    if is_clock:
        builder.clocks[path.name] = -2, 1
    # A wait has no memory, so one that passes a time is drawn afresh there. A particle filter can then stop at each.
    with builder.within(rows):
        with builder.within(While(within_step_limit("gillespie", now < until, steps, place))):
            rates = _rates(given.function, apply(given.function, [state.tensor(), *given.passed], context), builder)
            between = ", between the rates and `changes`"
            events = same_axis(rates.axes[0], changes.axes[0], given.function.place, between)
            total = builder.store(Tensor(f.total(events.size, rates.at), "real"), place, "total").element()
            wait = _drawn(Law(Exponential, (ONE,), (place, place)), "real", builder, place)
            builder.emit(Let(now, select(total > 0, f.minimum(now + wait / total, until), until)), place)
            with builder.within(When(now < until)):
                shares = table(events.size, lambda k: rates.at(k) / total)
                event = _drawn(Law(Categorical, (shares,), (place, place)), "int", builder, place)
                [loop] = loops_over([species])
                changed = state.element(loop.symbol)
                builder.emit(Let(changed, changed + changes.at(event, loop.symbol)), place, [loop])
            builder.emit(Let(steps, steps + 1), place)
        [loop] = loops_over([species])
        builder.emit(Let(path.element(rows.symbol, loop.symbol), state.element(loop.symbol)), place, [loop])
    return path.tensor()


def _rates(function: nodes.Name, rates: Tensor, builder: Builder) -> Tensor:
    def describe(rate: float) -> str:
        return f"`{function.name}` must give rates of zero or more, and gave {rate:g}"

    rate = of_rank(1, number(rates, function.place), function.place, f"the result of `{function.name}`").element
    fault = Fault("outside-domain", describe, function.place)
    checked = builder.require(fault, (rate >= 0) & (rate < INFINITY), rate, rate)
    return builder.store(replace(rates, element=checked), function.place, "rates").tensor()


def _drawn(law: Law, kind: Kind, builder: Builder, place: Place) -> Expr:
    element = builder.array(temporary_name("drawn"), kind, "hidden", place, []).element()
    builder.emit(Draw(element, law), place)
    return element

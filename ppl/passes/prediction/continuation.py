"""The routine that takes some elements as held, and draws or computes those that are wanted."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools, Ints
from ppl.errors import OptionError, Place, Unsuitable
from ppl.ir.expressions import ONE, Expr, Read
from ppl.ir.model import Equations, Variable
from ppl.ir.names import called, outermost
from ppl.ir.statements import Check, Draw, Equation, Factor, For, Let, Routine, Scope, When, loop_to
from ppl.passes.draft import Draft, draft_of
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Free, Layout, Slots
from ppl.passes.prediction.influence import Influence, event_rank
from ppl.passes.simulation import simulation


@dataclass(frozen=True)
class Continuation:
    """The routine's inputs are the elements `taken`, and its outputs are a 1 for success and then those `given`."""

    routine: Routine
    taken: dict[str, Ints]  # flat offsets
    given: dict[str, Ints]


def is_draw(equation: Equation) -> bool:
    return isinstance(equation.action, Draw)


def continuation(
    graph: Influence,
    held: Bools,
    wanted: Bools,
    holdable: Collection[str],
    place: Place,
    is_binding: Callable[[Equation], bool] = lambda _: True,
    is_probe: bool = False,
) -> Continuation:
    """An `observe` that `is_binding` is imposed on whatever is drawn. What a probe draws is thrown away."""
    needed = graph.ancestors(wanted, held)
    moving = graph.descendants(needed & graph.runs_of(is_draw), held)
    conditions = moving & graph.runs_of(lambda each: isinstance(each.action, Check) and is_binding(each))
    needed |= graph.ancestors(conditions, held)
    if not is_probe:
        _refuse_unsound(graph, held, needed, moving, holdable)

    draft = graph.draft.copy()
    taken, given = (_offsets(graph, each) for each in (needed & held, wanted))
    succeeded = Read(draft.temporary("succeeded", ()), ())
    masks = graph.masks(needed & held)
    slots = Slots(Layout({name: Free(masks[name], np.zeros(len(at), bool)) for name, at in taken.items()}), draft)
    outputs = [draft.temporary("packed", at.shape) for at in given.values()]
    equations = [
        Equation((), Let(succeeded, ONE), place),
        *(_unpacking(draft, name, masks[name], slots, place) for name in taken),
        *_guarded(graph, needed, draft),
        *(_packing(draft, name, given[name], packed, place) for name, packed in zip(given, outputs, strict=True)),
    ]
    variables = {
        name: Variable(name, "real", shape, (), "hidden", place, name in draft.mutable)
        for name, shape in draft.shapes.items()
    }
    drawing = simulation(draft_of(Equations(variables, tuple(equations), draft.known.constants)))
    routine = finish(replace(drawing, inputs=tuple(slots.arrays.values()), outputs=(succeeded.array, *outputs)))
    return Continuation(replace(routine, partial=routine.partial | (given.keys() & routine.shapes)), taken, given)


def _refuse_unsound(graph: Influence, held: Bools, needed: Bools, moving: Bools, holdable: Collection[str]) -> None:
    behind_held = graph.above(held)
    unrecorded = needed & graph.runs_of(lambda each: is_draw(each) and each.defines not in holdable)
    if unrecorded.any() and (tied := unrecorded & graph.ancestors(behind_held, held)).any():
        equation = graph.first(graph.descendants(tied, held) & behind_held)
        assert equation
        name = outermost(equation.defines or "")
        message = f"the fit does not hold the state of the simulator behind `{name}`, so it cannot carry it on"
        hint = (
            f'simulate it from its start, with `afresh="{name}"` or `--afresh {name}`; '
            "or keep its state in arrays, as in `x[t + 1] = x[t] + ...`, and fit with `abc` or `particle`"
        )
        raise OptionError("cannot-predict", message, equation.place, hint)
    if equation := graph.first(moving & graph.runs_of(lambda each: isinstance(each.action, Factor))):
        message = "this `factor` weighs values that would have to be drawn anew, and a weight cannot be drawn from"
        hint = "write it as a distribution, or fit the model with the new rows' cells left empty"
        raise OptionError("cannot-predict", message, equation.place, hint)
    if equation := graph.first(needed & behind_held & graph.runs_of(lambda each: bool(event_rank(each)))):
        assert isinstance(equation.action, Draw)
        law = equation.action.value.family.name
        reason = f"{called(equation.defines or '')} is one value of a `{law}`, so part of it cannot be drawn anew"
        raise Unsuitable(reason, equation.place)


def _offsets(graph: Influence, nodes: Bools) -> dict[str, Ints]:
    return {name: np.flatnonzero(mask) for name, mask in graph.masks(nodes).items() if mask.any()}


def _guarded(graph: Influence, needed: Bools, draft: Draft) -> Iterator[Equation]:
    """Each equation runs only where it is needed. A random branch or loop is entered only where one inside it is."""
    live = [(runs, mask) for runs in graph.runs if (mask := graph.part(needed, runs.name)).any()]
    entered: dict[Scope, tuple[Bools, tuple[Expr, ...]]] = {}
    for runs, mask in live:
        known, loops = draft.known.scopes(runs.equation.scopes), 0
        for scope in runs.equation.scopes[: runs.depth]:
            if scope in known:
                loops += isinstance(scope, For)
            else:
                own = np.asarray(mask.any(axis=tuple(range(loops, mask.ndim))))
                entered[scope] = np.asarray(own | entered.get(scope, (own,))[0]), runs.index
    guards = {scope: _guard(*each, draft) for scope, each in entered.items()}
    for runs, mask in live:
        outer, inner = runs.equation.scopes[: runs.depth], runs.equation.scopes[runs.depth :]
        around = (each for scope in outer for each in (*guards.get(scope, ()), scope))
        yield replace(runs.equation, scopes=(*around, *_guard(mask, runs.index, draft), *inner))


def _guard(mask: Bools, index: tuple[Expr, ...], draft: Draft) -> list[When]:
    return [] if mask.all() else [When(Read(draft.known.add("needed", mask), index[: mask.ndim]))]


def _unpacking(draft: Draft, name: str, mask: Bools, slots: Slots, place: Place) -> Equation:
    loops, element = draft.whole(name)
    return Equation((*loops, *_guard(mask, element.index, draft)), Let(element, slots.of(element)), place)


def _packing(draft: Draft, name: str, offsets: Ints, packed: str, place: Place) -> Equation:
    loop, shape = loop_to(len(offsets), "k"), draft.shapes[name]
    positions = np.unravel_index(offsets, shape) if shape else ()
    element = Read(name, tuple(Read(draft.known.add("at", each), (loop.symbol,)) for each in positions))
    return Equation((loop,), Let(Read(packed, (loop.symbol,)), element), place)

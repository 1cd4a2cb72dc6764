"""A change that starts part of the way along a dimension: what comes earlier reads the values from before it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from ppl.arrays import Bools
from ppl.errors import OptionError
from ppl.ir.expressions import Expr, Read, Table, either, select
from ppl.ir.mapping import map_action, map_equations, map_scope
from ppl.ir.names import BEFORE, called, part_name
from ppl.ir.procedures import shape_of
from ppl.ir.rewriting import item, rewrite, table
from ppl.ir.statements import Call, Equation, Let, Scope, loop_symbols, operands, target_of
from ppl.library.functions import maximum
from ppl.passes.draft import Draft
from ppl.passes.prediction.influence import event_rank


@dataclass(frozen=True)
class Onset:
    """An axis that is longer or shorter than its dimension, such as that of `x[t + 1]`, is lined up with its end."""

    starts: Mapping[str, int]  # the first position that the change reaches
    sizes: Mapping[str, int]
    axes: Mapping[str, Sequence[str | None]]  # of each array

    def firsts(self, array: str, shape: Sequence[int]) -> dict[int, int]:
        """For each of its axes that has a start, the first index that the change reaches."""
        along = enumerate(self.axes.get(array, ()))
        return {n: self.starts[name] + shape[n] - self.sizes[name] for n, name in along if name and name in self.starts}

    def past(self, array: str, shape: Sequence[int]) -> Bools:
        firsts, index = self.firsts(array, shape), np.indices(shape, sparse=True)
        earlier = (index[n] < first for n, first in firsts.items())
        return reduce(np.logical_and, earlier, np.full(shape, bool(firsts)))


def with_onset(draft: Draft, onset: Onset, changed: Iterable[str], holdable: Collection[str]) -> Draft:
    """A changed array with no such axis gets a twin, `name@before`. Nothing defines the twin of a holdable one."""
    draft = draft.copy()
    timeless = [each for each in draft.equations if _has_begun(each, onset, draft) is None]
    split = draft.with_equations(timeless).dependents(
        name for name in changed if not onset.firsts(name, draft.shapes[name])
    )
    for name in split:
        draft.shapes[part_name(name, BEFORE)] = draft.shapes[name]
    equations: list[Equation] = []
    for equation in draft.equations:
        if (name := equation.defines or "") not in split:
            equations.append(equation)
            continue
        if name in draft.mutable or (name not in changed and name in _downstream(name, draft)):
            raise _cannot_start(equation, f"{called(name)} is carried from step to step, but not along that dimension")
        if name not in holdable:
            if not isinstance(equation.action, Let):
                raise _cannot_start(equation, f"the fit does not hold {called(name)}")
            [earlier] = map_equations([equation], lambda each, _: rewrite(each, partial(_before, split)))
            assert isinstance(earlier.action, Let)
            equations.append(
                replace(
                    earlier,
                    action=Let(Read(part_name(name, BEFORE), earlier.action.target.index), earlier.action.value),
                )
            )
        equations += _resumed(equation, onset, draft)
    switched: dict[tuple[Scope, Expr], Scope] = {}
    return draft.with_equations(_switching(each, split, _has_begun(each, onset, draft), switched) for each in equations)


def _downstream(name: str, draft: Draft) -> set[str]:
    return draft.dependents(each.defines for each in draft.equations if each.defines and name in each.reads)


def _has_begun(equation: Equation, onset: Onset, draft: Draft) -> Expr | None:
    if (target := target_of(equation.action)) is None:
        return None
    firsts = onset.firsts(target.array, draft.shapes[target.array])
    own = [target.index[n] >= first for n, first in firsts.items() if n < len(target.index) - event_rank(equation)]
    return reduce(either, own) if own else None


def _before(split: Collection[str], node: Expr) -> Expr:
    return Read(part_name(node.array, BEFORE), node.index) if isinstance(node, Read) and node.array in split else node


def _switching(
    equation: Equation, split: set[str], has_begun: Expr | None, switched: dict[tuple[Scope, Expr], Scope]
) -> Equation:
    """Equations that shared a scope go on sharing it."""
    if equation.reads.isdisjoint(split) or has_begun is None:
        return equation

    def switch(node: Expr) -> Expr:
        return node if (earlier := _before(split, node)) is node else select(has_begun, node, earlier)

    scopes = list(equation.scopes)
    for depth, scope in enumerate(equation.scopes):
        if any(each.arrays & split for each in operands(scope)):
            if not has_begun.symbols <= {*loop_symbols(scopes[:depth])}:
                raise _cannot_start(equation, "a branch or a loop round this reads the changed value once for all time")
            scopes[depth] = switched.setdefault((scope, has_begun), map_scope(scope, partial(rewrite, rule=switch)))
    return Equation(tuple(scopes), map_action(equation.action, partial(rewrite, rule=switch)), equation.place)


def _resumed(equation: Equation, onset: Onset, draft: Draft) -> list[Equation]:
    """A differential equation starts again from the last time before the change, at the state that it had reached."""
    match equation:
        case Equation((*outer, Call() as call, copying), Let(target, value)) if call.procedure.name == "ode":
            state, _, times, *rest = call.arguments
        case _:
            return [equation]
    assert isinstance(times, Table)
    [width], [count] = shape_of(state), shape_of(times)
    starts = [
        start + count - size for name, start in onset.starts.items() if abs(count - (size := onset.sizes[name])) <= 1
    ]
    if len(starts) != 1 or call.procedure.subject.is_grouped:
        raise _cannot_start(equation, "the times of this `ode` do not run along that dimension")
    if (last := starts[0] - 1) < 0:
        return [equation]
    before = part_name(target.array, BEFORE)
    reached = table(width, lambda k: Read(before, (*target.index[:-1], last * width + k)))
    later = table(count, lambda k: maximum(item(times, k), item(times, last)))
    resumed = replace(call, arguments=(reached, item(times, last), later, *rest))
    own = Read(draft.temporary("resumed", draft.shapes[target.array]), target.index)
    whole_path = select(target.index[-1] < (last + 1) * width, Read(before, target.index), own)
    return [
        Equation((*outer, resumed, copying), Let(own, value), equation.place),
        Equation((*outer, copying), Let(target, whole_path), equation.place),
    ]


def _cannot_start(equation: Equation, reason: str) -> OptionError:
    hint = (
        "let it hold throughout, with `since` at the first position; or write the switch in the model, "
        "as in `rate * (cut if t >= 6 else 1)` with `cut = 1`, and change `cut`"
    )
    return OptionError("bad-change", f"the change cannot start part of the way: {reason}", equation.place, hint)

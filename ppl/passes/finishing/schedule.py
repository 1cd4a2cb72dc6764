"""Orders equations by what they depend on (Allen and Kennedy 1987).

Each gets loops of its own, a plate, unless it lies on a cycle. Those on a cycle share a loop, a scan. Sizes and data
are known, so dependences are found exactly, element by element.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error, ModelError
from ppl.evaluate.footprints import footprint
from ppl.ir.accesses import reads_of
from ppl.ir.dependence import components
from ppl.ir.expressions import Expr, Fault, Read, Require, as_expr, equal, fresh
from ppl.ir.faults import may_be_fatal
from ppl.ir.mapping import map_equations
from ppl.ir.rewriting import rewrite, substitute
from ppl.ir.statements import (
    UNDEFINED,
    Block,
    Draw,
    Equation,
    For,
    Statement,
    When,
    loop_symbols,
    nest,
    target_of,
    under,
)
from ppl.library.functions import maximum, minimum
from ppl.passes.draft import Draft


@dataclass(frozen=True)
class _Dependence:
    """Each row is one element, with the loop indices at which it is written and at which it is read."""

    writer: int
    reader: int
    array: str
    offsets: Ints
    written_at: tuple[Floats, ...]
    read_at: tuple[Floats, ...]

    def at(self, moments: Mapping[int, float]) -> "_Dependence":
        """With an outermost loop of one pass round each end that has a moment."""
        written, read = (
            [np.full(len(self.offsets), moments[n])] if n in moments else [] for n in (self.writer, self.reader)
        )
        return replace(self, written_at=(*written, *self.written_at), read_at=(*read, *self.read_at))

    def rows(self, keep: Bools) -> "_Dependence":
        written_at, read_at = (tuple(each[keep] for each in times[1:]) for times in (self.written_at, self.read_at))
        return replace(self, offsets=self.offsets[keep], written_at=written_at, read_at=read_at)


def schedule(draft: Draft) -> tuple[tuple[Statement, ...], set[str]]:
    """The statements, and the arrays whose reads can be checked only as they happen."""
    equations, needs = draft.equations, _array_dependences(draft)
    body: list[Statement] = []
    watched: set[str] = set()
    for component in components(needs):
        members = {number: equations[number] for number in component}
        if len(component) == 1 and component[0] not in needs[component[0]]:
            body += under(equations[component[0]].scopes, equations[component[0]].action)
        elif (dependences := _element_dependences(members, draft)) is not None:
            body += _order(members, dependences, draft)
        else:
            arrays = {each.defines for each in members.values() if each.defines} - draft.mutable
            watched |= arrays
            body += nest(_watching(list(members.values()), arrays))
    return tuple(body), watched


def _array_dependences(draft: Draft) -> dict[int, set[int]]:
    writers: dict[str | None, set[int]] = defaultdict(set)
    users: dict[str, set[int]] = defaultdict(set)
    for number, equation in enumerate(draft.equations):
        writers[equation.defines].add(number)
        for array in (equation.reads | {equation.defines or ""}) & draft.mutable:
            users[array].add(number)
    needs = {
        number: set().union(*(writers[array] for array in equation.reads), users.get(equation.defines or "", ()))
        for number, equation in enumerate(draft.equations)
    }
    # An `observe` in a loop may be what keeps a later index in range.
    for check in writers[None]:
        for number, equation in enumerate(draft.equations[check + 1 :], start=check + 1):
            if equation.scopes[:1] != draft.equations[check].scopes[:1] or not equation.scopes:
                break
            if may_be_fatal(equation.operands):
                needs[number].add(check)
    return needs


def _element_dependences(members: Mapping[int, Equation], draft: Draft) -> list[_Dependence] | None:
    """None where a `var`, an `observe` or a random index hides them, so that only the order of the text will do."""
    known, arrays = draft.known, {each.defines for each in members.values() if each.defines}
    if any(not each.defines or draft.mutable & {*each.reads, each.defines} for each in members.values()):
        return None
    writes = defaultdict(list)
    for number, equation in members.items():
        target = target_of(equation.action)
        assert target is not None
        offsets, points = footprint(target, equation.scopes, draft.shapes[target.array], known, every_pass=True)
        row_of = np.full(math.prod(draft.shapes[target.array]), -1)
        row_of[offsets] = np.arange(len(offsets))
        writes[target.array].append((number, row_of, [points[symbol] for symbol in loop_symbols(equation.scopes)]))
    dependences = []
    for reader, equation in members.items():
        for read, scopes in reads_of(equation, arrays):
            if not known.locates(read, scopes):
                return None
            # A condition is read afresh in each pass of the loops inside it.
            scopes += tuple(each for each in equation.scopes if isinstance(each, For) and each not in scopes)
            offsets, points = footprint(read, scopes, draft.shapes[read.array], known, every_pass=True)
            for writer, row_of, times in writes[read.array]:
                if (hit := row_of[offsets] >= 0).any():
                    written_at = tuple(each[row_of[offsets[hit]]] for each in times)
                    read_at = tuple(points[symbol][hit] for symbol in loop_symbols(equation.scopes))
                    dependences.append(_Dependence(writer, reader, read.array, offsets[hit], written_at, read_at))
    return dependences


def _order(members: Mapping[int, Equation], dependences: Sequence[_Dependence], draft: Draft) -> Iterator[Statement]:
    needs = {number: set[int]() for number in members}
    for each in dependences:
        needs[each.reader].add(each.writer)
    for component in components(needs):
        inside = [each for each in dependences if each.reader in component and each.writer in component]
        if not inside:
            yield from under(members[component[0]].scopes, members[component[0]].action)
            continue
        cycle = {number: members[number] for number in component}
        moments = _moments(cycle, inside, draft)
        inside = [each.at(moments) for each in inside]
        for each in inside:
            if (early := each.written_at[0] > each.read_at[0]).any():
                raise _disorder(each, int(early.argmax()), each.writer in moments, cycle, draft)
        for number, moment in moments.items():
            once = For(fresh("t"), as_expr(moment), as_expr(moment + 1))
            cycle[number] = replace(cycle[number], scopes=(once, *cycle[number].scopes))
        same_pass = [each.rows(each.written_at[0] == each.read_at[0]) for each in inside]
        loop, bodies = _share_loop(cycle)
        yield Block(loop, tuple(_order(bodies, [each for each in same_pass if len(each.offsets)], draft)))


def _moments(cycle: Mapping[int, Equation], dependences: Sequence[_Dependence], draft: Draft) -> dict[int, float]:
    """The pass in which to run each equation that has no loop over time, such as `error[0] = y[0] - mean[0]`."""
    targets = {number: target_of(each.action) for number, each in cycle.items()}
    time_axes = {
        (target.array, axis)
        for number, target in targets.items()
        if target is not None
        for axis, position in enumerate(target.index)
        if position.symbols & set(loop_symbols(cycle[number].scopes)[:1])
    }

    def is_timeless(number: int) -> bool:
        target, loops = targets[number], loop_symbols(cycle[number].scopes)
        assert target is not None
        first = min((axis for array, axis in time_axes if array == target.array), default=None)
        return not loops or (first is not None and not target.index[first].symbols)

    moments = dict.fromkeys(filter(is_timeless, cycle), -math.inf)
    if len(moments) == len(cycle):
        raise _disorder(dependences[0], 0, True, cycle, draft)
    for each in [each for each in dependences if each.reader in moments] * len(moments):
        written = moments[each.writer] if each.writer in moments else each.written_at[0].max()
        moments[each.reader] = max(moments[each.reader], written)
    return moments


def _share_loop(members: Mapping[int, Equation]) -> tuple[For, dict[int, Equation]]:
    """One loop in place of each equation's outermost, and what is left of the equations."""
    outermost = {number: next(s for s in each.scopes if isinstance(s, For)) for number, each in members.items()}
    first = next(iter(outermost.values()))
    start = reduce(minimum, dict.fromkeys(loop.start for loop in outermost.values()))
    stop = reduce(maximum, dict.fromkeys(loop.stop for loop in outermost.values()))
    shared = For(fresh(first.symbol.name), start, stop)
    return shared, {number: _inside(shared, outermost[number], equation) for number, equation in members.items()}


def _inside(shared: For, own: For, equation: Equation) -> Equation:
    guards = [When(own.symbol >= own.start)] * (own.start is not shared.start)
    guards += [When(own.symbol < own.stop)] * (own.stop is not shared.stop)
    scopes = tuple(inner for scope in equation.scopes for inner in (guards if scope is own else [scope]))
    renamed = {own.symbol: shared.symbol}
    return map_equations([replace(equation, scopes=scopes)], lambda each, _: substitute(each, renamed))[0]


def _disorder(each: _Dependence, row: int, circular: bool, members: Mapping[int, Equation], draft: Draft) -> Error:
    index = np.unravel_index(each.offsets[row], draft.shapes[each.array])
    element = each.array + (f"[{', '.join(map(str, index))}]" if index else "")
    message = f"`{element}` depends on itself" if circular else f"`{element}` is used here before it is defined"
    hint = "to use the given values of observed data as constants, derive them, as in `data centre = mean(y)`"
    is_drawn = any(isinstance(member.action, Draw) for member in members.values())
    return ModelError("used-before-defined", message, members[each.reader].place, hint if is_drawn else None)


def _watching(equations: list[Equation], arrays: set[str]) -> list[Equation]:
    """Makes each read of these arrays check that its element has been written."""
    place = equations[0].place

    def watch(node: Expr) -> Expr:
        if not isinstance(node, Read) or node.array not in arrays:
            return node
        array = node.array

        def describe(*index: float) -> str:
            return f"`{array}{[int(each) for each in index] or ''}` is used before it is defined"

        fault = Fault("used-before-defined", describe, place, fatal=True)
        return Require(fault, ~equal(node, as_expr(UNDEFINED)), node, node.index)

    return map_equations(equations, lambda expression, _: rewrite(expression, watch))

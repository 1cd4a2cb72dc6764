"""Every element of an array is defined exactly once, and no datum is ignored by a slip."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.check.branches import open_conditions, overlaps
from ppl.check.builder import Array, Builder
from ppl.errors import DataError, Error, ModelError
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.accesses import reads_of
from ppl.ir.expressions import ZERO
from ppl.ir.model import Variable
from ppl.ir.rewriting import unchecked
from ppl.ir.statements import Draw, Equation, For, Let, Scope, When


def check_coverage(variables: Mapping[str, Variable], model: Sequence[Equation], builder: Builder) -> None:
    whole = {name: values for name, values in builder.observed.items() if not np.isnan(values).any()}
    given, defining = Known(builder.known.constants | whole), defaultdict(list)
    for equation in model:
        defining[equation.defines].append(equation)
    for name, variable in variables.items():
        array, equations = builder.arrays.get(name), defining[name]
        if not array or not array.by_index or array.is_var:
            continue
        covered = _check_branches(array, variable, equations, builder, given)
        own_axes = tuple(range(len(array.leading), len(variable.shape)))
        if array.role == "observed":
            _check_undrawn(array, variable, equations, model, builder)
        elif (gaps := (covered == 0) & (covered > 0).any(axis=own_axes, keepdims=True)).any():
            raise _gap(array, gaps, "defined", equations[0])


def _check_branches(
    array: Array, variable: Variable, equations: Sequence[Equation], builder: Builder, given: Known
) -> Floats:
    """A definition under a random `if` covers half an element, and one that it excludes must cover the rest.

    That is counted twice: with observed data random, as in a simulation, and with them as they were given.
    """
    known, depth = builder.known, len(array.home)
    covered, as_given, by_chance = np.zeros(variable.shape), np.zeros(variable.shape), np.zeros(variable.shape, bool)
    for equation in equations:
        random, still_random = (open_conditions(equation, depth, each) for each in (known, given))
        count = _count(equation, equation.scopes, variable, known)
        covered += count * 0.5 ** len(random)
        if len(still_random) < len(random):
            count = _count(equation, equation.scopes, variable, given)
        as_given += count * 0.5 ** len(still_random)
        if (twice := (covered > 1) | (as_given > 1)).any():
            raise _twice(array, twice, equation, bool(random))
        if not all(name in known.constants or name in builder.observed for each in random for name in each.arrays):
            by_chance |= count > 0
    for equation, twice in overlaps(equations, depth, variable.shape, given):
        raise _twice(array, twice, equation, True)
    half = by_chance & (as_given < 1)
    if array.role != "observed":
        half |= (covered > 0) & (np.minimum(covered, as_given) < 1)
    if half.any():
        message = f"`{_element(array, half)}` is defined in only one branch of a random `if`"
        raise ModelError("undefined-element", message, equations[-1].place, "define it in the other branch too")
    return covered


def _twice(array: Array, where: Bools, equation: Equation, in_branch: bool) -> Error:
    assert isinstance(equation.action, Let | Draw)
    hint = "both conditions may hold at once: join the branches with `else`" if in_branch else None
    if not {scope.symbol for scope in equation.scopes if isinstance(scope, For)} <= equation.action.target.symbols:
        local = "" if array.role == "observed" else ", or no index at all to make it local"
        hint = f"inside a loop, give it the loop's index{local}"
    return ModelError("defined-twice", f"`{_element(array, where)}` is defined twice", equation.place, hint)


def _check_undrawn(
    array: Array, variable: Variable, equations: Sequence[Equation], model: Sequence[Equation], builder: Builder
) -> None:
    """Data may be left undrawn by an `if`, by a loop whose start is data, or at a start that something reads."""
    reached, skipped = np.zeros((2, *variable.shape), dtype=bool)
    for equation in equations:
        loops = [each for each in equation.scopes if not isinstance(each, When)]
        reached |= _count(equation, loops, variable, builder.known) > 0
        late = [each for each in loops if isinstance(each, For) and each.symbol in builder.started_by_data]
        if late:
            from_zero = [
                replace(each, start=ZERO) if isinstance(each, For) and each in late else each for each in loops
            ]
            skipped |= _count(equation, from_zero, variable, builder.known) > 0
    if reached.all() or not equations:
        return
    ignored, read = ~(reached | skipped), _read(variable, model, builder)
    for axis, positions in enumerate(np.nonzero(reached) if reached.any() else ()):
        for position in range(positions.min()):
            if np.moveaxis(read, axis, 0)[position].any():
                np.moveaxis(ignored, axis, 0)[position] = False
    if ignored.any():
        raise _gap(array, ignored, "drawn, so its value would be ignored", equations[-1])
    if (missing := np.isnan(builder.observed[array.name]) & ~reached & (read | ~skipped)).any():
        message = f"`{_element(array, missing)}` is missing, and has no `~` to infer it from"
        raise DataError("missing-value", message, equations[0].place, "give its value, or a distribution")


def _read(variable: Variable, model: Sequence[Equation], builder: Builder) -> Bools:
    """The elements that something may read."""
    name, known = variable.name, builder.known
    read = np.full(variable.shape, name in builder.copied)
    for element, scopes in (each for equation in model for each in reads_of(equation, {name})):
        if not all(known.knows(unchecked(position), scopes) for position in element.index):
            return np.ones_like(read)
        read.flat[footprint(element, scopes, variable.shape, known).offsets] = True
    return read


def _count(equation: Equation, scopes: Sequence[Scope], variable: Variable, known: Known) -> Floats:
    assert isinstance(equation.action, Let | Draw)
    offsets, _ = footprint(equation.action.target, scopes, variable.shape, known, every_pass=True)
    return np.bincount(offsets, minlength=int(np.prod(variable.shape))).reshape(variable.shape).astype(float)


def _element(array: Array, where: Bools) -> str:
    index = np.argwhere(where)[0][len(array.leading) :]
    return array.place.text + (f"[{', '.join(map(str, index))}]" if len(index) else "")


def _gap(array: Array, gaps: Bools, verb: str, equation: Equation) -> Error:
    hint = "positions count from 0, and `range(a, b)` stops before `b`"
    if array.role == "observed":
        hint += "; to leave data out on purpose, use an `if`"
    elif gaps.ndim == 1 and gaps.size > 2 and gaps[:-1].all():
        size, name = gaps.size - 1, array.place.text
        hint = f"`{name}[{size}]` is one element: for {size} of them, write `dim K = {size}` and `{name}[K]`"
    for name in filter(None, (side.named_position for side in array.sides)):
        hint = f"`{name}` is a value, so it picks one element: for a whole axis, declare `dim {name}`"
    return ModelError("undefined-element", f"`{_element(array, gaps)}` is never {verb}", equation.place, hint)

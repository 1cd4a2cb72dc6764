"""Whether observed data are a series: along which axis, and in what order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ppl.api.model import Model
from ppl.arrays import Ints
from ppl.check.intervals import limit_columns
from ppl.data.dataset import Dimension
from ppl.data.labels import sort_labels
from ppl.data.ordering import DATE, is_sequence
from ppl.ir.expressions import ZERO, Expr, Read
from ppl.ir.names import is_temporary
from ppl.ir.rewriting import rewrite, subexpressions, unchecked
from ppl.ir.statements import Call, Equation, When, target_of

SHORTEST = 10


@dataclass(frozen=True)
class Series:
    axis: int
    order: Ints
    is_certain: bool = True  # else only the file gives the order, which a model need not reproduce


def series_of(model: Model, name: str) -> Series | None:
    """By the strongest sign that there is."""
    return next(_candidates(model, name), None)


def _candidates(model: Model, name: str) -> Iterator[Series]:
    variable, known = model.variables[name], model.dataset.dimensions
    axes = {
        axis: known[along] if along and known[along].size == size else Dimension("", size)
        for axis, (along, size) in enumerate(zip(variable.dimensions, variable.shape, strict=True))
        if size >= SHORTEST
    }
    labelled = {axis: Series(axis, ranks.argsort()) for axis in axes if (ranks := _ranks(axes[axis])) is not None}
    yield from (labelled[axis] for axis in labelled if DATE.fullmatch(str((axes[axis].labels or "-")[0])))
    yield from (Series(axis, np.arange(axes[axis].size)) for axis in axes if _counts_steps(model, name, axis))
    yield from (Series(axis, order) for axis in axes for order in _clocks(model, axes[axis]))
    yield from reversed(labelled.values())  # in a panel, the first numbers are likelier those of its units
    yield from (Series(axis, np.arange(axes[axis].size), False) for axis in axes if not axes[axis].labels)


def _ranks(dimension: Dimension) -> Ints | None:
    """Of each label, if they are numbers, dates or numbered, as `week 1` is."""
    ordered = sort_labels(dimension.labels or ())
    if not ordered or not is_sequence([label for label in ordered if isinstance(label, str)]):
        return None
    ranks = {label: rank for rank, label in enumerate(ordered)}
    return np.array([ranks[label] for label in dimension.labels or ()])


def _clocks(model: Model, dimension: Dimension) -> Iterator[Ints]:
    """The orders given by inputs that rise or fall from each row to the next, or give each row a date of its own."""
    known, limits = model.dataset.dimensions, limit_columns(model.program.main)  # those are the outcome itself
    for name, each in model.variables.items():
        if each.role == "input" and each.dimensions == (dimension.name,) and each.labels_of != dimension.name:
            values = model.given_values[name]
            if not each.labels_of:
                if name not in limits and ((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()):
                    yield values.argsort()
            elif len(np.unique(values)) == len(values) and (ranks := _ranks(known[each.labels_of])) is not None:
                yield ranks[values.astype(int)].argsort()


def _counts_steps(model: Model, name: str, axis: int) -> bool:
    """Whether it, or an array that runs along with it, computes with the position: `x[t - 1]`, `b * t`, an `ode`."""
    equations = model.equations.equations
    calls = ((each.defines, scope) for each in equations for scope in each.scopes if isinstance(scope, Call))
    results = {array: call.procedure.name for array, call in calls if array and is_temporary(array)}
    pending, seen = [(name, axis)], set()
    while pending:
        seen.add(current := pending.pop())
        for equation in (each for each in equations if each.defines == current[0]):
            if (followed := _read_alongside(equation, current[1], results)) is None:
                return True
            pending += followed - seen
    return False


def _read_alongside(equation: Equation, axis: int, results: Mapping[str, str]) -> set[tuple[str, int]] | None:
    """The arrays, with their axes, that it reads at its own position. None if it does more with that position."""
    index = () if (target := target_of(equation.action)) is None else target.index
    own = {symbol for each in index[axis : axis + 1] for symbol in each.symbols}
    conditions = (each.condition for each in equation.scopes if isinstance(each, When))

    def without_matrices(node: Expr) -> Expr:
        """Where an element lies in the flat result of `cholesky` or the like says nothing."""
        return ZERO if isinstance(node, Read) and results.get(node.array, "ode") != "ode" else node

    found = set()
    for root in (*index, *conditions, equation.action.value):
        for node in subexpressions(rewrite(unchecked(root), without_matrices)):
            if isinstance(node, Read):
                found |= {(node.array, at) for at, each in enumerate(node.index) if each in own}
            elif not own.isdisjoint(node.children):
                return None
    return found

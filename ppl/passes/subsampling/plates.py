"""The axes of the data along which rows might be taken apart, and which unknowns belong to each row."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Ints
from ppl.ir.model import Equations, Variable
from ppl.ir.names import owner
from ppl.passes.plan import Plan


@dataclass(frozen=True)
class Rows:
    """An axis of the data."""

    dimension: str | None
    count: int
    data: str  # an array that lies along it

    @property
    def name(self) -> str:
        return self.dimension or self.data

    def axis_of(self, variable: Variable) -> int | None:
        axes = enumerate(zip(variable.dimensions, variable.shape, strict=True))
        return next(
            (axis for axis, (name, size) in axes if size == self.count and name in (None, self.dimension)), None
        )


def plates(model: Equations) -> list[Rows]:
    """The axes of the observed data, or else of the inputs, the leading one of the largest array first."""
    for role in "observed", "input":
        arrays = [each for each in model.variables.values() if each.role == role and each.shape]
        found: dict[tuple[str | None, int], Rows] = {}
        for variable in sorted(arrays, key=lambda each: -model.given[each.name].size):
            for dimension, count in zip(variable.dimensions, variable.shape, strict=True):
                found.setdefault((dimension, count), Rows(dimension, count, variable.name))
        if found:
            return list(found.values())
    return []


def entries(plan: Plan, rows: Rows) -> tuple[Ints, Ints]:
    """The positions in the vector that all the rows share, and each row's own."""
    shared, own = [np.zeros(0, dtype=int)], [np.zeros((rows.count, 0), dtype=int)]
    for name, free in plan.layout.arrays.items():
        positions = plan.layout.positions(name)
        if (axis := rows.axis_of(plan.model.variables[owner(name)])) is None:
            shared.append(positions[free.mask])
        else:
            own.append(np.moveaxis(positions, axis, 0).reshape(rows.count, -1))
    return np.concatenate(shared), np.hstack(own)

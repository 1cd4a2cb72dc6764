"""The named arrays of a fit: their shapes, their own types and the names of their elements."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.arrays import AnyArray, Floats
from ppl.data.dataset import Dimension, Label

if TYPE_CHECKING:
    from ppl.ir.model import Variable


@dataclass(frozen=True)
class Quantity:
    """A variable of the model, as far as its results need it."""

    name: str
    kind: str
    shape: tuple[int, ...]
    dimensions: tuple[str | None, ...]
    role: str
    labels_of: str | None = None  # the dimension along which its values are positions
    is_constant: bool = False  # derived from data alone

    @staticmethod
    def of(variable: "Variable", is_constant: bool = False) -> "Quantity":
        name, kind, shape, role = variable.name, variable.kind, variable.shape, variable.role
        return Quantity(name, kind, shape, variable.dimensions, role, variable.labels_of, is_constant)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def labels(self, dimensions: Mapping[str, Dimension]) -> list[Sequence[Label]]:
        """The labels along each axis, which are positions where it has none."""
        found = [dimensions.get(name or "") for name in self.dimensions]
        return [
            dimension.labels if dimension and dimension.labels and dimension.size == size else range(size)
            for dimension, size in zip(found, self.shape, strict=True)
        ]

    def categories(self, dimensions: Mapping[str, Dimension]) -> Sequence[Label]:
        """The labels for which its values stand, if they do."""
        return (dimensions[self.labels_of].labels or ()) if self.labels_of else ()

    def by_label(self, shares: Mapping[int, Any], dimensions: Mapping[str, Dimension]) -> dict[Label, Any]:
        """The probabilities of the values that it takes, or if they stand for labels, of every label."""
        labelled = {
            label: shares.get(at, np.zeros(self.shape)[()]) for at, label in enumerate(self.categories(dimensions))
        }
        return labelled or dict(shares.items())


def element_name(name: str, labels: Sequence[Sequence[Label]], position: int) -> str:
    """`theta[Choate]` or `move[1,0]`, from a position in the flattened array."""
    parts = []
    for axis in reversed(labels):
        position, along = divmod(position, len(axis))
        parts.append(_unambiguous(axis[along]))
    return f"{name}[{','.join(reversed(parts))}]" if labels else name


def in_own_type(values: Floats, kind: str) -> AnyArray:
    """A copy as ints or bools, unless some value is one that they cannot hold, such as NaN."""
    if kind == "real" or not (np.abs(values) < 2.0**63).all():
        return np.array(values, dtype=np.float64)
    typed = values.astype(np.bool_ if kind == "bool" else np.int64)
    return typed if (typed == values).all() else np.array(values, dtype=np.float64)


def _unambiguous(label: Label) -> str:
    text = str(label)
    return json.dumps(text, ensure_ascii=False) if "," in text or '"' in text else text

"""One number for each element of several arrays."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ppl.ir.expressions import Expr, Read
from ppl.ir.procedures import flat_position

Entry = TypeVar("Entry", bound=np.generic)


class Numbering:
    """The arrays are laid end to end."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        *starts, self.size = accumulate(map(math.prod, shapes.values()), initial=0)
        self.shapes, self.starts = shapes, dict(zip(shapes, starts, strict=True))

    def part(self, values: NDArray[Entry], array: str) -> NDArray[Entry]:
        """Of one value for each number, a view of those of one array."""
        start, shape = self.starts[array], self.shapes[array]
        return values[start : start + math.prod(shape)].reshape(shape)

    def position(self, element: Read) -> Expr:
        return flat_position(self.shapes[element.array], element.index) + self.starts[element.array]

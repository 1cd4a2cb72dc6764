"""What Gibbs sampling asks of a model, beyond its density."""

from collections.abc import Sequence
from typing import Protocol

from ppl.arrays import Bools, Floats
from ppl.inference.protocols import Density

FIRST_WIDTH = 16.0


class Update(Protocol):
    """Compiled code, for one thread, that redraws some coordinates and leaves the posterior unchanged.

    `address` is `void f(double *workspace, double *before, double *after, length, 1, seed, int64 *stream)`. Both
    vectors open with the point, whose discrete entries are whole. If they are longer, 1 or 0 follows for whether to
    tune, and then the widths that are tuned. After a fault, `after` is NaN.
    """

    address: int
    workspace: Floats
    length: int

    def check(self) -> None:
        """Raise the error of any call so far that met a fatal fault."""


class Conditionals(Density, Protocol):
    @property
    def redrawn(self) -> Bools:
        """The coordinates that updates see to: those that are discrete, and those that are conjugate."""

    @property
    def conjugates(self) -> list[str]: ...

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each finite coordinate, and NaN for the others."""

    @property
    def update_cost(self) -> float:
        """Of all the updates, in the units of `cost`."""

    @property
    def marginal(self) -> Density | None:
        """Of the continuous coordinates, in their order, if the discrete ones can be summed out."""

    def updates(self) -> Sequence[Update]:
        """Fresh ones, to be called in turn."""

    def swept(self, points: Floats, seed: int, sweeps: int) -> Floats:
        """(n, size) after that many updates of the discrete coordinates, which also mend an invalid point."""

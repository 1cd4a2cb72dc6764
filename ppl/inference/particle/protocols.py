"""What the method `particle` asks of a model."""

from dataclasses import dataclass
from typing import Protocol

from ppl.arrays import Floats, Ints
from ppl.errors import Error, Place
from ppl.inference.protocols import Unknowns


@dataclass(frozen=True)
class Estimates:
    """A row for each run of the filter. But for the first, they are NaN where the parameters met a fault."""

    log_density: Floats  # of the parameters and the data; its exponential is unbiased, and it is -inf after a collapse
    fewest: Floats  # the least effective number of particles in any stage
    hardest: Floats  # that stage
    faults: Floats  # how many particles were lost to a fault in the chain's own equations
    draws: Floats  # (n, width): the parameters on their natural scale and one path, as `Filter.arrays` reads them


class Filter(Unknowns, Protocol):
    """Its vector is the parameters alone, unconstrained, and may be empty."""

    @property
    def cost(self) -> float:
        """Roughly the arithmetic operations that each particle adds to a run."""

    @property
    def width(self) -> int: ...

    @property
    def filters(self) -> int:
        """How many independent chains a run filters, one after another."""

    def run(self, points: Floats, particles: int, seed: int, numbers: Ints) -> Estimates:
        """Row r draws from the stream keyed on `(seed, numbers[r])`. Threads may call at once, without the GIL."""

    def arrays(self, draws: Floats) -> dict[str, Floats]:
        """(..., width) -> the unknowns by name, (..., *shape)."""

    def constrain(self, points: Floats) -> dict[str, Floats]:
        """(n, size) -> the parameters by name."""

    def from_prior(self, count: int, seed: int) -> Floats | None:
        """(count, size), with NaN rows for failures. None if the prior is improper."""

    def stage(self, number: int) -> tuple[str, Place | None]:
        """A stage in words, and the line of its data."""

    def why_zero(self, points: Floats, particles: int, seed: int) -> Error:
        """Why the filter collapses at all these points."""

"""A model as the point estimates see it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, Protocol

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Error
from ppl.inference.protocols import Coordinate, Density
from ppl.results.posterior import Outcomes


class Objective(Protocol):
    """What is maximised, as a function of the unconstrained vector of the continuous unknowns that are optimised."""

    @property
    def size(self) -> int: ...

    @property
    def cost(self) -> float:
        """As `Density.cost`."""

    @property
    def noise(self) -> float:
        """The error of a value, beyond its last digits."""

    @property
    def picks_states(self) -> bool:
        """Whether each value is that of the best finite unknowns."""

    @property
    def guide(self) -> "Objective | None":
        """Where it picks states, the smoother objective that sums them out."""

    @property
    def drawn_afterwards(self) -> Sequence[str]: ...

    def coordinate(self, position: int) -> Coordinate: ...

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]: ...

    def from_prior(self, count: int, seed: int) -> Floats | None: ...

    def near_data(self, count: int, generator: np.random.Generator) -> Floats:
        """Guesses with locations among the data, and scales like their spread."""

    def why_zero(self, points: Floats) -> Error: ...

    def limits(self, point: Floats) -> Floats:
        """(2, size): past these, a value is as good as an end of its support. Infinite where it has no such end."""

    def constrain(self, points: Floats, shown: Floats | None = None) -> dict[str, Floats]:
        """(n, size) -> each unknown in the vector, (n, *shape). One that is integrated out is at its mean.

        Once those are found, `shown` takes the place of the points.
        """

    def derived(self, points: Floats) -> dict[str, Floats]:
        """The same, with the derived arrays of modest size."""

    def variances(self, point: Floats) -> Mapping[str, Floats]:
        """Given this point, of the arrays that depend on what is integrated out. NaN where it costs too much."""

    def scatter(self, point: Floats) -> Callable[[Iterable[np.random.Generator]], dict[str, Floats]]:
        """What draws the normal unknowns that are integrated out, given this point: once with each generator."""

    def further_means(self, means: Mapping[str, Floats], is_point: bool) -> Mapping[str, Floats]:
        """Of what is drawn afterwards, where they follow from these values or means of all the other unknowns."""

    def states(self, points: Floats) -> dict[str, Floats]:
        """The finite unknowns that are maximised over."""

    def probabilities(self, points: Floats) -> dict[str, Outcomes]:
        """Of those that are summed out, averaged over the points."""


class Estimable(Protocol):
    @property
    def is_normalised(self) -> bool:
        """Whether the priors integrate to 1, as the evidence needs."""

    def objective(self, estimator: Literal["map", "mle", "em"], point: Collection[str]) -> Objective:
        """Raises the error that says why, if the rest cannot be integrated out."""

    def finite_mode(self) -> dict[str, Floats] | None:
        """Each unknown, (1, *shape), if they are all finite."""

    def with_jacobian(self) -> tuple[Objective, Density]:
        """The posterior on the unconstrained scale, in both guises."""

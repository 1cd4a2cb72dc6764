"""A model as `exact` sees it: independent parts, each of a kind that has a closed form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Place
from ppl.results.posterior import Outcomes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from ppl.inference.exact.ordering import Plan


@dataclass(frozen=True)
class Readout:
    """An array as `matrix @ x + offset`, flattened."""

    matrix: "csr_array"
    offset: Floats  # of the array's own shape
    place: Place


@dataclass(frozen=True)
class LinearGaussian:
    """The log-joint at `x` is the standard normal log-density of `matrix @ x - response`, less `log_scale`.

    But the last rows, one for each of `derived`, are exactly zero. Each defines its entry, whose coefficient is 1.
    """

    matrix: "csr_array"
    response: Floats
    derived: Ints
    log_scale: float
    is_flat: Bools  # which entries of `x` have no proper prior
    plan: "Plan"
    arrays: Mapping[str, Readout]


@dataclass(frozen=True)
class Pair:
    """The posterior of one array, whose elements (or last axes, for a Dirichlet) are independent."""

    family: Literal["beta", "gamma", "dirichlet"]
    parameters: Floats  # (parameter, *shape): a and b, shape and rate, or alpha. Zero where nothing is drawn


@dataclass(frozen=True)
class Conjugates:
    """Conjugate pairs, with any terms of the log-joint that hold no unknown."""

    pairs: Callable[[], Mapping[str, Pair]]
    log_joint: Callable[[Mapping[str, Floats]], float]  # raises the error if the density is zero


@dataclass(frozen=True)
class Finite:
    """Finite unknowns, summed out by variable elimination. They are drawn only when they are asked for."""

    log_evidence: Callable[[], float]
    probabilities: Callable[[], Mapping[str, Outcomes]]
    means: Callable[[], Mapping[str, Floats]]


Part = LinearGaussian | Conjugates | Finite


class Solution(Protocol):
    @property
    def parts(self) -> Sequence[Part]:
        """The joint density is the product of theirs."""

    @property
    def size(self) -> int:
        """How many numbers one draw holds."""

    def further_means(self, means: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The means of other arrays, which follow from those of all the parts."""

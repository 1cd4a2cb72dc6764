"""What either optimiser hands back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ppl.arrays import Floats
from ppl.errors import InferenceError
from ppl.inference.shape import Shape
from ppl.inference.vi.approximation import Approximation

NEGLIGIBLE = 5.0  # nats of ELBO below the best

State = Literal["converged", "unconverged", "runaway", "overfitted", "creeping"]


@dataclass(frozen=True)
class Optimum:
    approximation: Approximation
    state: State = "converged"
    # (size,): how far each entry moved last, or has grown if it ran away. Without it, the checks ask the gradient.
    unrest: Floats | None = None
    rivals: Sequence[Approximation] = ()  # from other starts, and not negligible
    shape: Shape | None = None  # of the curvature, if that has been measured


class Optimiser(Protocol):
    @property
    def latest(self) -> Approximation | None:
        """What to draw from if the run is stopped."""

    @property
    def figures(self) -> dict[str, Any]:
        """Its part of the diagnostics: `elbo_trace`, `iterations`, and the `gradients` that `Joint` did not count."""

    def run(self) -> Optimum: ...


def no_room() -> InferenceError:
    message = "the density is zero almost everywhere around the best point found, so no Gaussian fits there"
    return InferenceError("no-room", message, hint="state hard limits as the bounds of priors, or use the method `mh`")

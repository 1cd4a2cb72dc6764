"""The method `map`: the most probable values of finite unknowns, taken together."""

from typing import Protocol

from ppl.arrays import Floats
from ppl.inference.protocols import Run
from ppl.results.posterior import Posterior


class Maximisable(Protocol):
    def mode(self) -> dict[str, Floats]:
        """Each unknown, (1, *shape)."""


def fit(view: Maximisable, run: Run) -> Posterior:
    return Posterior({name: values[None] for name, values in view.mode().items()}, {})

"""What an inference method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppl.arrays import AnyArray, Floats


@dataclass(frozen=True)
class Outcomes:
    """The probabilities of consecutive whole numbers, for each element of an array."""

    first: int
    table: Floats  # (outcome, *shape)

    @property
    def values(self) -> Floats:
        return self.first + np.arange(len(self.table), dtype=np.float64)


@dataclass(frozen=True)
class Posterior:
    draws: Mapping[str, Floats]  # the sampled unknowns, each (chain, draw, *shape)
    diagnostics: Mapping[str, Any]  # plain numbers, text and lists, as JSON holds them
    problems: tuple[str, ...] = ()  # why not to trust the draws, and what to try
    weights: Floats | None = None  # (draw,), summing to 1, where there is one chain of weighted draws
    is_markov_chain: bool = False  # so R-hat and autocorrelation mean something
    statistics: Mapping[str, AnyArray] = field(default_factory=dict)  # (chain, draw), under ArviZ's names
    log_evidence: float | None = None
    interrupted: bool = False
    means: Mapping[str, Floats] = field(default_factory=dict)  # exact, for some names, each of its own shape
    probabilities: Mapping[str, Outcomes] = field(default_factory=dict)  # exact, for some ints and bools
    standard_errors: Mapping[str, Floats] = field(default_factory=dict)  # of a point estimate, with NaN for none
    length: int = 1  # how many draws there are where `draws` is empty, since all is drawn when asked for
    state: Mapping[str, Any] | None = None  # from which an unfinished run can go on: as JSON holds it, but with arrays
    points: Floats | None = None  # (chain, draw, size), unconstrained: chains, thinned if large, or what `point=` found
    encoder: Mapping[str, Floats] = field(default_factory=dict)  # the arrays of an amortized fit's network

    @property
    def shape(self) -> tuple[int, ...]:
        """(chain, draw)."""
        return next((values.shape[:2] for values in self.draws.values()), (1, self.length))

    def exact_mean(self, name: str) -> Floats | None:
        if name in self.means or name not in self.probabilities:
            return self.means.get(name)
        outcomes = self.probabilities[name]
        return np.tensordot(outcomes.values, outcomes.table, 1)

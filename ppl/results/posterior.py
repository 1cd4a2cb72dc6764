"""What an inference method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ppl.arrays import AnyArray, Floats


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

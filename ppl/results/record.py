"""All that a saved fit holds, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dataset
from ppl.results.posterior import Posterior
from ppl.results.quantities import Quantity


@dataclass(frozen=True)
class Record:
    sources: Mapping[str, str]  # file name -> text, the main file first
    dataset: Dataset
    quantities: Mapping[str, Quantity]
    given: Mapping[str, Floats]  # inputs, derived data and observed data
    posterior: Posterior
    values: Mapping[str, Floats]  # the quantities that are kept, each (chain, draw, *shape), before any resampling
    picks: Ints | None  # the draws that resampling chose, where there are weights
    method: str
    reason: str
    seed: int
    options: Mapping[str, Any]

"""What either optimiser hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ppl.arrays import Floats

HURRIED_VALUES = 2**21  # an interrupted fit draws no more than this many
INTERRUPTED = "The fit was stopped early, so the approximation is unfinished and unchecked."


@dataclass(frozen=True)
class Outcome:
    points: Floats  # (count, size), unconstrained
    diagnostics: Mapping[str, Any]
    problems: tuple[str, ...]
    encoder: Mapping[str, Floats] = field(default_factory=dict)

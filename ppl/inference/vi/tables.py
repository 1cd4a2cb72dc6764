"""Independent distributions over discrete unknowns, moved by the score function (Ranganath, Gerrish and Blei 2014).

The gradient is Rao-Blackwellised twice: an entry sees only its Markov blanket, and its own value is summed over and
not drawn (Titsias and Lázaro-Gredilla 2015). The control variate is the score times the mean of the signal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import InferenceError
from ppl.inference.protocols import Coordinate
from ppl.inference.vi.protocols import Blankets
from ppl.memory import reserve

FEW_STATES, FEW_CELLS = 64, 2**16  # either way, a table holds every value
FIRST_WIDTH, MOST_WIDTH = 32, 4096  # of a window onto more values than that
NEGLIGIBLE = 12.0  # nats below the likeliest value
IMPOSSIBLE = 100.0  # what a value of zero density counts for
BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Table:
    positions: Ints
    first: Floats  # (entry,): the lowest value that each may take
    logits: Floats  # (value, entry)

    @cached_property
    def log_probabilities(self) -> Floats:
        lowered = self.logits - self.logits.max(axis=0)
        return np.asarray(lowered - np.log(np.exp(lowered).sum(axis=0)))

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.log_probabilities)

    @property
    def entropy(self) -> float:
        return float(-(self.probabilities * self.log_probabilities).sum())

    @property
    def moments(self) -> tuple[Floats, Floats]:
        """The means and the standard deviations."""
        steps = np.arange(len(self.logits))[:, None]
        mean = (steps * self.probabilities).sum(axis=0)
        return self.first + mean, np.sqrt(((steps - mean) ** 2 * self.probabilities).sum(axis=0))

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        uniforms, values = generator.random((count, len(self.first))), np.tile(self.first, (count, 1))
        for below in np.cumsum(self.probabilities[:-1], axis=0):
            values += uniforms >= below
        return values


class Tabled:
    """The table of one discrete unknown. Where it has too many values, each entry's window follows its mass."""

    def __init__(
        self, blankets: Blankets, unknown: Coordinate, bounds: tuple[float, float], start: Floats, is_vague: bool
    ) -> None:
        """It starts at that point, or, if `is_vague` and it can hold every value, uniform."""
        self._blankets, self._unknown, self.columns = blankets, unknown, blankets.positions
        values, count = np.floor(start[self.columns]), bounds[1] - bounds[0] + 1
        self._is_whole = count <= FEW_STATES or (count <= MOST_WIDTH and count * len(values) <= FEW_CELLS)
        self.first = np.full(len(values), bounds[0]) if self._is_whole else values - FIRST_WIDTH // 2
        is_start = np.arange(count if self._is_whole else FIRST_WIDTH)[:, None] == values - self.first
        self.parameters = np.where(is_start | (is_vague and self._is_whole), 0.0, -2 * NEGLIGIBLE)

    @property
    def cost(self) -> float:
        """Of the gradient at one point."""
        return len(self.parameters) * (self._blankets.cost + 50 * len(self.columns))

    def table(self, logits: Floats) -> Table:
        return Table(self.columns, self.first, logits)

    def natural_gradient(self, table: Table, points: Floats) -> Floats:
        """In the logits: the score-function gradient, over the Fisher information of each value."""
        width, block = len(table.logits), max(1, BLOCK_VALUES // points.shape[1])
        pairs = np.arange(len(points) * width)
        heights = np.concatenate(
            [
                self._blankets.heights(points[each // width], self.first + each[:, None] % width)
                for each in np.split(pairs, range(block, len(pairs), block))
            ]
        ).reshape(len(points), width, -1)
        heights = np.fmax(heights - heights.max(axis=1, keepdims=True), -IMPOSSIBLE).mean(axis=0)
        signal = heights - table.log_probabilities
        return np.asarray(signal - (table.probabilities * signal).sum(axis=0))

    def renew(self) -> bool:
        """Whether the windows had to move."""
        logits = self.parameters - self.parameters.max(axis=0)
        if self._is_whole or logits[[0, -1]].max() < -NEGLIGIBLE:
            return False
        weighty, before = logits >= -NEGLIGIBLE, len(logits)
        low, high = weighty.argmax(axis=0), before - weighty[::-1].argmax(axis=0)
        width = max(before, int(1.5 * (high - low).max()) + 4)
        if width > MOST_WIDTH:
            message = f"{self._unknown} is spread over more values than the {MOST_WIDTH:,} that a table may hold"
            raise InferenceError("too-many-values", message, hint="narrow its prior, or use the method `gibbs`")
        reserve(80.0 * width * len(low), f"the probabilities of `{self._unknown.variable}`")
        offsets = np.arange(width)[:, None] + (shift := (low + high - width) // 2)
        known = np.take_along_axis(logits, np.clip(offsets, 0, before - 1), axis=0)
        self.parameters = np.where((offsets >= 0) & (offsets < before), known, -1.5 * NEGLIGIBLE)
        self.first = self.first + shift
        return True

"""Unbiased estimates of the log-density and its gradient, from a batch of rows at a time."""

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.slices import finite
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.protocols import Plate


class Estimator:
    """A point is the shared entries, and then the batch's own. With no plate, all are shared and it is exact.

    About an anchor, only the departure from a straight line is estimated, and the line comes from all the rows
    (Johnson and Zhang 2013). Then the noise shrinks with the posterior, however many rows there are.
    """

    def __init__(self, joint: Joint, plate: Plate | None, generator: np.random.Generator) -> None:
        self._joint, self._plate, self._generator = joint, plate, generator
        self.shared: Ints = plate.shared if plate else np.arange(joint.density.size)
        self.own: Ints = plate.own if plate else np.zeros((1, 0), dtype=int)
        self.batch = plate.batch if plate else 1
        self.width = len(self.shared) + self.batch * self.own.shape[1]
        self.cost = plate.cost if plate else joint.density.cost
        self.gradients = 0
        self._queue: Ints = np.zeros(0, dtype=int)
        self._anchor: tuple[Floats, float, Floats] | None = None

    @property
    def epoch(self) -> float:
        """The batches in one pass over the rows."""
        return len(self.own) / self.batch

    def next_rows(self) -> Ints:
        """Every row comes once in each pass, so that over a pass the noise of the choice all but cancels."""
        if self.epoch == 1:
            return np.arange(self.batch)
        if len(self._queue) < self.batch:
            self._queue = np.concatenate([self._queue, self._generator.permutation(len(self.own))])
        rows, self._queue = self._queue[: self.batch], self._queue[self.batch :]
        return rows

    def anchor_at(self, point: Floats | None) -> None:
        """A row's own unknowns lie too far from any one point for the line to help."""
        self._anchor = None
        if point is not None and self.epoch > 1 and not self.own.size:
            [value], [gradient] = self._joint.value_and_gradient(point[None])
            self._anchor = (point, value, gradient) if np.isfinite(value) else None

    def __call__(self, points: Floats, rows: Ints) -> tuple[Floats, Floats]:
        if not self._plate:
            return self._joint.value_and_gradient(points)
        self.gradients += len(points) + bool(self._anchor)
        if not self._anchor:
            return finite(*self._plate.value_and_gradient(points, rows))
        anchor, height, slope = self._anchor
        values, gradients = self._plate.value_and_gradient(np.vstack([anchor, points]), rows)
        error = gradients[0] - slope
        return finite(values[1:] - (values[0] - height) - (points - anchor) @ error, gradients[1:] - error)

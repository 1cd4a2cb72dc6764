"""Adam (Kingma and Ba 2015), for gradients in the approximation's own units, and with a longer stride for long ways."""

import numpy as np

from ppl.arrays import Bools, Floats, Ints

MOMENTUM = 0.8
QUIET = 0.5  # a gradient below this gets a step in proportion, so that one with no noise comes to rest
OUTLYING = 30.0  # times the usual size. More would stall that parameter for as long as it was remembered
STEADY = 0.7  # a step of this share of the longest shows a gradient that is well above its noise
PATIENCE, GROWTH, LONGEST_STREAK = 6, 1.25, 200


class Adam:
    """A location may lie a million standard deviations away. So its stride grows while its gradient is steady."""

    def __init__(self, shape: tuple[int, ...], travels: Bools) -> None:
        self._first, self._second, self._streaks = np.zeros((3, *shape))
        self._counts = np.zeros((*shape[:-1], 1))
        self._travels = travels

    def step(self, gradient: Floats, at: Ints | slice, memory: float) -> Floats:
        """For a rate of 1. Only the rows `at` are touched."""
        counts = self._counts[at] = np.minimum(self._counts[at] + 1, memory)
        second = self._second[at]
        limit = np.where(counts > 1, OUTLYING, np.inf) * np.sqrt(second + QUIET**2)
        gradient = np.minimum(np.maximum(gradient, -limit), limit)
        second = self._second[at] = second + (gradient * gradient - second) / counts
        first = self._first[at] = MOMENTUM * self._first[at] + (1 - MOMENTUM) * gradient
        step: Floats = first / np.sqrt(second + QUIET**2)
        is_steady = (step * np.sign(gradient) > STEADY) & self._travels
        streaks = self._streaks[at] = (self._streaks[at] + 1) * is_steady
        if (long := streaks > PATIENCE).any():
            step[long] *= GROWTH ** np.minimum(streaks[long] - PATIENCE, LONGEST_STREAK)
        return step

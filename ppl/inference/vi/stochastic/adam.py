"""Adam (Kingma and Ba 2015), for gradients in the approximation's own units, and with a longer stride for long ways."""

import numpy as np

from ppl.arrays import Bools, Floats, Ints

MOMENTUM = 0.8
QUIET = 0.1  # a gradient below this gets a step in proportion, so that one with no noise comes to rest
PATIENCE, GROWTH, LONGEST_STREAK = 6, 1.25, 200


class Adam:
    """A location may lie a million standard deviations away. So its stride grows while its gradient keeps one sign."""

    def __init__(self, shape: tuple[int, ...], travels: Bools) -> None:
        self._first, self._second, self._streaks = np.zeros((3, *shape))
        self._counts = np.zeros((*shape[:-1], 1))
        self._travels = travels

    def step(self, gradient: Floats, at: Ints | slice, memory: float) -> Floats:
        """For a rate of 1. Only the rows `at` are touched."""
        counts = self._counts[at] = np.minimum(self._counts[at] + 1, memory)
        second = self._second[at]
        second = self._second[at] = second + (gradient * gradient - second) / counts
        first = self._first[at] = MOMENTUM * self._first[at] + (1 - MOMENTUM) * gradient
        signs = np.sign(gradient) * self._travels
        streaks = self._streaks[at]
        streaks = self._streaks[at] = streaks * (streaks * signs > 0) + signs
        step: Floats = first / np.sqrt(second + QUIET**2)
        if (long := np.abs(streaks) > PATIENCE).any():
            lengths = np.minimum(np.abs(streaks[long]) - PATIENCE, LONGEST_STREAK)
            step[long] *= np.where(step[long] * signs[long] > 0, GROWTH**lengths, 1)
        return step

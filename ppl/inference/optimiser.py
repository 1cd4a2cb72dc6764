"""L-BFGS (Liu and Nocedal 1989) for an objective that is scaled to about unit curvature, and may be -inf."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats

HISTORY = 10
BACKTRACKS = 15
SUFFICIENT_GAIN = 1e-4


@dataclass(frozen=True)
class Iterate:
    position: Floats
    value: float
    gradient: Floats


def ascend(objective: Callable[[Floats], tuple[float, Floats]], here: Iterate) -> Iterator[Iterate]:
    """Ever higher points, until no step gains anything."""
    history: deque[tuple[Floats, Floats]] = deque(maxlen=HISTORY)
    reach = 1 / max(1.0, float(np.abs(here.gradient).max()))
    while True:
        direction = _direction(here.gradient, history, reach)
        slope, length = float(here.gradient @ direction), 1.0
        if not slope > 0:
            return
        for _ in range(BACKTRACKS):
            position = here.position + length * direction
            there = Iterate(position, *objective(position))
            gain = there.value - here.value
            if gain > SUFFICIENT_GAIN * length * slope:
                break
            parabola_peak = length * slope / (2 * (length * slope - gain))
            length *= min(0.5, max(0.1, parabola_peak))
        else:
            return
        step, fall = there.position - here.position, here.gradient - there.gradient
        if step @ fall > 1e-8 * length * slope:
            history.append((step, fall))
            reach = float((step @ fall) / (fall @ fall))
        else:
            history.clear()
            reach *= 2
        here = there
        yield here


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats]], reach: float) -> Floats:
    direction, shares = gradient.copy(), []
    for step, fall in reversed(history):
        shares.append((step @ direction) / (step @ fall))
        direction -= shares[-1] * fall
    direction *= reach
    for (step, fall), share in zip(history, reversed(shares), strict=True):
        direction += (share - (fall @ direction) / (step @ fall)) * step
    return direction

"""Tells whether a program's Python functions still do what they did, by running a few recorded simulations again.

Their source would not tell: a comment changes it, and a change in a module or a file that they read does not.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ppl.arrays import Floats

KEPT_CALLS, KEPT_ROWS = 8, 8  # and of each call's results
ROUNDING = 1e-6  # relative, as between two machines

Call = tuple[Any, ...]  # the arguments of `Simulator.simulate`


class Witness:
    """The latest simulations, which lie nearest the posterior. Recording runs none of its own."""

    def __init__(self, block: int, earlier: Iterable[Sequence[Any]]) -> None:
        self._block, self._calls = block, deque(earlier, maxlen=KEPT_CALLS)

    def record(self, call: Call, rows: Floats) -> None:
        (points, seed, numbers, give_up), first = call, slice(self._block)
        kept = rows[: min(self._block, KEPT_ROWS)].copy()
        if not np.isnan(kept).any(axis=1).all():  # a failure may be chance, or Ctrl-C reaching a program that it ran
            self._calls.append([points[first].copy(), seed, numbers[first].copy(), float(give_up), kept])

    @property
    def state(self) -> list[Sequence[Any]]:
        return list(self._calls)

    def sees_a_change(self, simulate: Callable[[list[Call]], list[Floats]]) -> bool:
        calls, recorded = [tuple(each[:-1]) for each in self._calls], [each[-1] for each in self._calls]
        if all(map(_agree, recorded, again := simulate(calls))):
            return False
        if all(_agree(one, other) and _agree(other, one) for one, other in zip(again, simulate(calls), strict=True)):
            return True
        message = "the Python functions do not repeat themselves, so `resume` cannot tell whether they have changed"
        warnings.warn(f"{message}: take every random number from `rng`", stacklevel=2)
        return False


def _agree(before: Floats, now: Floats) -> bool:
    """In the rows that did not fail before."""
    now, floor = now[: len(before)], ROUNDING**2 * np.abs(before[np.isfinite(before)]).max(initial=0)
    if now.shape != before.shape:
        return False
    return bool((np.isclose(before, now, ROUNDING, floor).all(axis=1) | np.isnan(before).any(axis=1)).all())

"""The part of a prior that floating-point numbers cannot hold, such as half of `Gamma(0.001, 0.001)`.

Its draws are rounded to a limit, where they pile up. They and all beyond them get no weight, so that the draws and the
density agree on what is left. That is harmless unless the posterior comes near.
"""

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.protocols import Unknowns

RARE = 0.002  # a share of the draws that is too small to matter


class Edges:
    """Each array has a row for the lower ends, with their signs changed, and one for the upper."""

    def __init__(self, draws: Floats, unknowns: Unknowns) -> None:
        outward = np.stack([-draws, draws])
        self._reach = np.where(np.isfinite(outward), outward, -np.inf).max(axis=1)
        self._lost = ((outward >= self._reach[:, None]).sum(axis=1) - 1) / len(draws)
        self._ends, self._unknowns = np.argwhere(self._lost > RARE).tolist(), unknowns

    def is_beyond(self, points: Floats) -> Bools:
        found = np.zeros(len(points), dtype=bool)
        for side, position in self._ends:
            found |= (2 * side - 1) * points[:, position] >= self._reach[side, position]
        return found

    def problems(self, points: Floats, weights: Floats | None = None) -> list[str]:
        for side, position in self._ends:
            if (
                np.average((2 * side - 1) * points[:, position] > self._reach[side, position] / 2, weights=weights)
                > RARE
            ):
                return [
                    f"{self._lost[side, position]:.1%} of the prior of {self._unknowns.coordinate(position)} lies too "
                    "near a limit for floating-point numbers, and the data do not rule that part out. It is missing "
                    "from the draws and the evidence. Use a less extreme prior."
                ]
        return []

"""Points whose best value is an end of their support, such as a scale of 0, which steps in its log only approach."""

from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Density
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.joint import Joint

MOST_SINGLED_OUT = 32  # entries
NEAR_END = 30.0  # on the unconstrained scale
LEVEL, MOST_NOISE = 1e-3, 0.05  # nats


def ends(density: Density, result: Approximation) -> list[tuple[int, float]]:
    """The positions of points whose values come to rest at an end, each with a place that is as good as that end."""
    found = []
    for name, positions in density.positions.items():
        for position in np.intersect1d(positions, result.points).tolist() if positions.size <= MOST_SINGLED_OUT else ():
            far = np.tile(result.centre, (2, 2, 1))
            far[..., position] = np.outer([-1, 1], [NEAR_END, 2 * NEAR_END])
            for end, (near, further) in zip((-NEAR_END, NEAR_END), density.constrain(far)[name], strict=True):
                found += [(position, end)] * np.allclose(near, further, rtol=1e-9, atol=1e-6, equal_nan=True)
    return found


def at_ends(joint: Joint, result: Approximation, limits: list[tuple[int, float]], draws: Floats) -> Approximation:
    """Each point goes to an end where the ELBO is no lower, by these antithetic draws, unless that is so of both."""
    assert result.peak
    draws = draws.copy()

    def is_level(position: int, end: float) -> bool:
        there = np.where(np.arange(result.size) == position, end, draws)
        gains = (joint.log_density(there) - joint.log_density(draws)).reshape(-1, 2).mean(axis=1)
        return bool(gains.mean() > -LEVEL - min(MOST_NOISE, 2 * gains.std() / len(gains) ** 0.5))

    for position, end in limits:
        if is_level(position, end) and not is_level(position, -end):
            draws[:, position] = end
    return replace(result, peak=replace(result.peak, mean=draws[0, result.points]))

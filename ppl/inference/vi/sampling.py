"""Fresh draws from an approximation, with their importance ratios."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.joint import Joint

JUDGED = 4000  # draws, however many are kept, so that the verdict does not depend on `draws`
BLOCK_VALUES = 2**20
LEAST_VALID = 0.01


@dataclass(frozen=True)
class Sample:
    points: Floats  # (count, size)
    log_ratios: Floats  # of the joint density to the approximation's, -inf where the first is zero
    bias: Floats  # (size,): how far the ratios would move a mean, in standard deviations, or a log standard deviation
    dropped: float  # the share of all draws that had zero density
    dropped_offset: Floats  # (size,): their mean offset from the centre, in standard deviations

    @property
    def elbo(self) -> float:
        """Of the approximation without its part of zero density."""
        valid = np.isfinite(self.log_ratios)
        return float(self.log_ratios[valid].mean() + np.log(valid.mean()))


def sample(
    joint: Joint,
    result: Approximation,
    count: int,
    weighed: int,
    is_sifted: bool,
    generator: np.random.Generator,
) -> Sample:
    """So many draws, and so many ratios. If `is_sifted`, as ratios need, only draws of positive density are kept."""
    size = result.size
    rows = min(JUDGED, max(1, BLOCK_VALUES // size))
    points, offsets, log_ratios = np.empty((count, size)), np.zeros(size), []
    tried = found = 0
    log_total, moments = -np.inf, np.zeros((2, size))  # of the ratios so far, and of the draws weighted by them
    while tried < weighed or found < count:
        joint.run.check()
        block, heights = result.draw(rows, generator)
        log_ratios.append(joint.log_density(block) - heights if is_sifted else np.zeros(rows))
        valid = np.isfinite(log_ratios[-1])
        offsets += (block[~valid] - result.centre).sum(axis=0) / result.units
        if tried < weighed and valid.any():
            before, log_total = log_total, np.logaddexp.reduce(log_ratios[-1], initial=log_total)
            weights, scores = np.exp(log_ratios[-1] - log_total), (block - result.centre) / result.units
            moments = np.exp(before - log_total) * moments + [weights @ scores, weights @ scores**2]
        kept = block[valid][: max(0, count - found)]
        points[found : found + len(kept)] = kept
        tried, found = tried + rows, found + int(valid.sum())
        if tried >= JUDGED and found < LEAST_VALID * tried:
            raise joint.density.why_zero(block[~valid])
        joint.run.progress("drawing", min(found, count), count)
    first, second = moments
    bias = np.fmax(np.abs(first), np.abs(np.log(second - first**2)) / 2)
    bias[result.points], dropped = 0, tried - found
    return Sample(points, np.concatenate(log_ratios)[:weighed], bias, dropped / tried, offsets / max(1, dropped))

"""Fresh draws from an approximation, with their importance ratios."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.vi.families import Gaussian, log_density
from ppl.inference.vi.joint import Joint

JUDGED = 4000  # draws, however many are kept, so that the verdict does not depend on `draws`
BLOCK_VALUES = 2**20
LEAST_VALID = 0.01


@dataclass(frozen=True)
class Sample:
    points: Floats  # (count, size), each of positive density
    log_ratios: Floats  # (JUDGED,): of the joint density to the approximation's, -inf where the first is zero
    bias: Floats  # (size,): how far the ratios would move a mean, in standard deviations, or a log standard deviation
    dropped: float  # the share of all draws that had zero density
    dropped_offset: Floats  # (size,): their mean offset from the centre, in standard deviations

    @property
    def elbo(self) -> float:
        """Of the approximation without its part of zero density."""
        valid = np.isfinite(self.log_ratios)
        return float(self.log_ratios[valid].mean() + np.log(valid.mean()))


def sample(joint: Joint, gaussian: Gaussian, count: int, generator: np.random.Generator) -> Sample:
    size, sd = len(gaussian.mean), gaussian.sd
    rows = min(JUDGED, max(1, BLOCK_VALUES // size))
    points, offsets, log_ratios = np.empty((count, size)), np.zeros(size), []
    tried = found = 0
    log_total, moments = -np.inf, np.zeros((2, size))  # of the ratios so far, and of the draws weighted by them
    while tried < JUDGED or found < count:
        standard = generator.standard_normal((rows, size))
        block = gaussian.place(standard)
        values = joint.log_density(block)
        valid = np.isfinite(values)
        log_ratios.append(values - log_density(gaussian, standard))
        scores = (block - gaussian.mean) / sd
        offsets += scores[~valid].sum(axis=0)
        if tried < JUDGED and valid.any():
            before, log_total = log_total, np.logaddexp.reduce(log_ratios[-1], initial=log_total)
            weights = np.exp(log_ratios[-1] - log_total)
            moments = np.exp(before - log_total) * moments + [weights @ scores, weights @ scores**2]
        kept = block[valid][: max(0, count - found)]
        points[found : found + len(kept)] = kept
        tried, found = tried + rows, found + int(valid.sum())
        if tried >= JUDGED and found < LEAST_VALID * tried:
            raise joint.density.why_zero(block[~valid])
        joint.run.progress("drawing", min(found, count), count)
    first, second = moments
    bias = np.fmax(np.abs(first), np.abs(np.log(second - first**2)) / 2)
    dropped = tried - found
    return Sample(points, np.concatenate(log_ratios)[:JUDGED], bias, dropped / tried, offsets / max(1, dropped))

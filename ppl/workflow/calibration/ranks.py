"""Where true values lie among posterior draws, and tests of whether those ranks are uniform."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ppl.arrays import Floats

ROUNDING = 1e-11  # values that differ by a smaller share are tied
SWAMPING = 1.0  # a shift of so many standard deviations piles the ranks at one end, which hides their spread


def ranks_among(draws: Floats, truth: Floats, random: np.random.Generator) -> Floats:
    """From 0 to 1, for each element of (draw, *shape). Ties are broken at random, so a count's is uniform too.

    NaN stands for an unknown whose branch was not taken, and is a value like any other.
    """
    draws, truth = (np.where(np.isnan(each), -np.inf, each) for each in (draws, truth))
    is_tied = np.isclose(draws, truth, rtol=ROUNDING, atol=0)
    below, tied = ((draws < truth) & ~is_tied).sum(axis=0), is_tied.sum(axis=0)
    return np.asarray((below + random.random(truth.shape) * (tied + 1)) / (len(draws) + 1))


@dataclass(frozen=True)
class Uniformity:
    """Of each column of (round, element). The normal score of a uniform rank is standard normal."""

    bias: Floats  # of the posterior, in its own standard deviations
    spread: Floats  # of the scores, which is above 1 where the posterior is too narrow
    p_values: Floats  # (3, element): against a bias, a wrong spread, and any other shape

    @staticmethod
    def of(ranks: Floats) -> "Uniformity":
        count, scores = len(ranks), special.ndtri(np.clip(ranks, 1e-12, 1 - 1e-12))
        bias, spread = -scores.mean(axis=0), scores.std(axis=0, ddof=1)
        squares = (count - 1) * spread**2
        scatter = np.minimum(special.chdtr(count - 1, squares), special.chdtrc(count - 1, squares))
        gaps = np.abs(np.sort(ranks, axis=0) - (np.arange(count)[:, None] + 0.5) / count).max(axis=0) + 0.5 / count
        shape = np.exp(-2 * count * gaps**2)  # the bound of Dvoretzky, Kiefer, Wolfowitz and Massart
        shift = special.stdtr(count - 1, -np.abs(bias) / spread * count**0.5)  # so a wrong spread is not called a bias
        return Uniformity(bias, spread, 2 * np.stack([shift, scatter, shape]))

    @property
    def worst(self) -> int:
        return int(self.p_values.min(axis=0).argmin())

    @property
    def p_value(self) -> float:
        """Of all the tests together, by Bonferroni's rule, which holds however the elements depend on each other."""
        return float(min(1, self.p_values.min() * self.p_values.size))

    def fault(self, level: float) -> str | None:
        """What is wrong with the worst element, if the tests together fail at that level."""
        if self.p_value >= level:
            return None
        bias, spread = self.bias[self.worst], self.spread[self.worst]
        is_biased, is_misspread, _ = self.p_values[:, self.worst] * self.p_values.size < level
        faults = [f"biased {'high' if bias > 0 else 'low'}"] * bool(is_biased)
        if is_misspread and (spread > 1 or abs(bias) < SWAMPING):
            faults.append("too narrow" if spread > 1 else "too wide")
        return " and ".join(faults) or "the wrong shape"

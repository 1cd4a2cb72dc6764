"""The evidence lower bound on frozen base draws: deterministic ADVI (Giordano, Ingram and Broderick 2024)."""

import math

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.tracer import getval

from ppl.arrays import Floats
from ppl.inference.vi.families import Gaussian, log_density
from ppl.inference.vi.joint import Joint, Traced


def base_draws(pairs: int, size: int, generator: np.random.Generator) -> Floats:
    """Antithetic draws of unit variance, and uncorrelated if there are enough, which is exact for a Gaussian target."""
    half = generator.standard_normal((pairs, size))
    if pairs > size:
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / pairs)).T
    else:
        half /= np.sqrt((half**2).mean(axis=0))
    return np.vstack([half, -half])


class Objective:
    """The ELBO and its gradient, for moves away from `anchor`.

    One draw of zero density would make it -inf. For such a draw the anchor's own density stands in, at the height
    where the draw began, so that only the others shape the fit. Sampling drops such draws, and the checks report them.
    """

    def __init__(self, joint: Joint, anchor: Gaussian, base: Floats) -> None:
        self._joint, self._anchor, self._base = joint, anchor, base
        self._log_ratios: Floats | None = None
        self._least_valid = 0.5
        self.at_anchor = self(np.zeros(anchor.parameter_count))

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        self._joint.run.check()
        value, gradient = value_and_grad(self._elbo)(parameters)
        return float(value) if np.isfinite(value + gradient @ gradient) else -math.inf, gradient

    def _elbo(self, parameters: Traced) -> Traced:
        anchor, gaussian = self._anchor, self._anchor.moved(parameters)
        points = gaussian.place(self._base)
        values = self._joint(points)
        valid = np.isfinite(getval(values))
        if self._log_ratios is None:
            log_ratios = getval(values) - log_density(anchor, self._base)
            self._log_ratios = np.where(valid, log_ratios, log_ratios[valid].mean() if valid.any() else -math.inf)
            self._least_valid = min(self._least_valid, valid.mean())
        if not valid.all():
            stand_ins = log_density(anchor, anchor.standardise(points)) + self._log_ratios
            values = anp.where(valid, values, stand_ins if valid.mean() >= self._least_valid else -math.inf)
        entropy = gaussian.log_volume + len(anchor.mean) * math.log(2 * math.pi * math.e) / 2
        return anp.mean(values) + entropy

"""The evidence lower bound on frozen base draws: deterministic ADVI (Giordano, Ingram and Broderick 2024)."""

import math

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.tracer import getval

from ppl.arrays import Floats
from ppl.inference.shape import Traced
from ppl.inference.vi.families import Member
from ppl.inference.vi.joint import Joint, traced


class Objective:
    """The ELBO and its gradient, for moves away from `anchor`.

    One draw of zero density would make it -inf. For such a draw the anchor's own density stands in, at the height
    where the draw began, so that only the others shape the fit. Sampling drops such draws, and the checks report them.
    """

    def __init__(self, joint: Joint, anchor: Member, base: Floats) -> None:
        self._joint, self._anchor, self._base = joint, anchor, base
        self._log_ratios: Floats | None = None
        self._least_valid = 0.5
        self.at_anchor = self(np.zeros(len(anchor.paces)))

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        self._joint.run.check()
        value, gradient = value_and_grad(self._elbo)(parameters)
        return float(value) if np.isfinite(value + gradient @ gradient) else -math.inf, gradient

    def _elbo(self, parameters: Traced) -> Traced:
        anchor = self._anchor
        points = anchor.moved(parameters).place(self._base)
        values = traced(points, *self._joint.value_and_gradient(getval(points)))
        valid = np.isfinite(getval(values))
        if self._log_ratios is None:
            log_ratios = getval(values) - anchor.heights(self._base)
            self._log_ratios = np.where(valid, log_ratios, log_ratios[valid].mean() if valid.any() else -math.inf)
            self._least_valid = min(self._least_valid, valid.mean())
        if not valid.all():
            stand_ins = anchor.log_density(points) + self._log_ratios
            values = anp.where(valid, values, stand_ins if valid.mean() >= self._least_valid else -math.inf)
        return anp.mean(values) + anchor.entropy + anchor.log_growth(parameters)

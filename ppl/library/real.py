"""Distributions over real numbers."""

import math

from ppl.ir.expressions import Expr
from ppl.library.distribution import Distribution, Positive, Real
from ppl.library.functions import log, square
from ppl.library.noise import Randomness


class Normal(Distribution):
    mu: Real
    sigma: Positive

    def log_density(self, x: Expr) -> Expr:
        z = (x - self.mu) * (1 / self.sigma)
        return -0.5 * square(z) - (log(self.sigma) + 0.5 * math.log(2 * math.pi))

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.sigma * random.normal()

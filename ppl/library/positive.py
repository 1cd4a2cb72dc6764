"""Distributions over positive numbers."""

import math

from ppl.ir.expressions import INFINITY, ZERO, Expr, select
from ppl.library.distribution import Distribution, Interval, Positive, Real, between
from ppl.library.functions import absolute, atan, exp, log, log1m_exp, log1p, power, xlogy
from ppl.library.noise import Randomness, kept_positive
from ppl.library.real import Cauchy, Normal, StudentT, half_student_tails
from ppl.library.special import erf, lgamma, log_ndtr
from ppl.library.tails import Tails, from_smaller, gamma_tails, hazard_tails


class HalfNormal(Distribution):
    """The absolute value of a `Normal(0, sigma)`."""

    sigma: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return Normal(ZERO, self.sigma).log_density(x) + math.log(2)

    def sample(self, random: Randomness) -> Expr:
        return self.sigma * absolute(random.normal())

    def tails(self, x: Expr) -> Tails:
        z = x / self.sigma
        return from_smaller(log(erf(z * math.sqrt(0.5))), log_ndtr(-z) + math.log(2))


class HalfCauchy(Distribution):
    """The absolute value of a `Cauchy(0, sigma)`."""

    sigma: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return Cauchy(ZERO, self.sigma).log_density(x) + math.log(2)

    def sample(self, random: Randomness) -> Expr:
        return absolute(Cauchy(ZERO, self.sigma).sample(random))

    def tails(self, x: Expr) -> Tails:
        return from_smaller(log(2 / math.pi * atan(x / self.sigma)), log(2 / math.pi * atan(self.sigma / x)))


class HalfStudentT(Distribution):
    """The absolute value of a `StudentT(nu, 0, sigma)`."""

    nu: Positive
    sigma: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return StudentT(self.nu, ZERO, self.sigma).log_density(x) + math.log(2)

    def sample(self, random: Randomness) -> Expr:
        return absolute(StudentT(self.nu, ZERO, self.sigma).sample(random))

    def tails(self, x: Expr) -> Tails:
        return half_student_tails(self.nu, x / self.sigma)


class LogNormal(Distribution):
    """`mu` and `sigma` are the mean and standard deviation of the log."""

    mu: Real
    sigma: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        log_x = _log_or_zero(x)
        return Normal(self.mu, self.sigma).log_density(log_x) + (_excluding_zero(x) - log_x)

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(exp(Normal(self.mu, self.sigma).sample(random)))

    def tails(self, x: Expr) -> Tails:
        return Normal(self.mu, self.sigma).tails(log(x))


class Exponential(Distribution):
    """The mean is 1 / rate."""

    rate: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return log(self.rate) - self.rate * x

    def sample(self, random: Randomness) -> Expr:
        return random.exponential() / self.rate

    def tails(self, x: Expr) -> Tails:
        return Tails(log1m_exp(-self.rate * x), -self.rate * x)


class Gamma(Distribution):
    """The mean is shape / rate."""

    shape: Positive
    rate: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return xlogy(self.shape - 1, x) - self.rate * x + (self.shape * log(self.rate) - lgamma(self.shape))

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(random.gamma(self.shape) / self.rate)

    def tails(self, x: Expr) -> Tails:
        return gamma_tails(self.shape, self.rate * x)


class GammaByScale(Distribution, name="Gamma"):
    """The mean is shape × scale."""

    shape: Positive
    scale: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return Gamma(self.shape, 1 / self.scale).log_density(x)

    def sample(self, random: Randomness) -> Expr:
        return Gamma(self.shape, 1 / self.scale).sample(random)

    def tails(self, x: Expr) -> Tails:
        return gamma_tails(self.shape, x / self.scale)


class InverseGamma(Distribution):
    """The reciprocal of a `Gamma(shape, rate=scale)`."""

    shape: Positive
    scale: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        constant = self.shape * log(self.scale) - lgamma(self.shape)
        return constant - (self.shape + 1) * _log_or_zero(x) - self.scale * (1 / absolute(x))

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(self.scale / random.gamma(self.shape))

    def tails(self, x: Expr) -> Tails:
        return gamma_tails(self.shape, self.scale / x).mirrored()


class Weibull(Distribution):
    """The chance of exceeding x is exp(−(x / scale)^shape)."""

    shape: Positive
    scale: Positive

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        constant = log(self.shape) - self.shape * log(self.scale)
        return xlogy(self.shape - 1, x) - exp(self.shape * (log(x) - log(self.scale))) + constant

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(self.scale * power(random.exponential(), 1 / self.shape))

    def tails(self, x: Expr) -> Tails:
        return hazard_tails(self.shape * (log(x) - log(self.scale)))


class Pareto(Distribution):
    """The chance of exceeding x is (minimum / x)^alpha."""

    minimum: Positive
    alpha: Positive

    def support(self) -> Interval:
        return between(self.minimum)

    def log_density(self, x: Expr) -> Expr:
        return log(self.alpha) - log(x) - self.alpha * self._log_ratio(x)

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(self.minimum * exp(random.exponential() / self.alpha))

    def tails(self, x: Expr) -> Tails:
        return Exponential(self.alpha).tails(self._log_ratio(x))

    def _log_ratio(self, x: Expr) -> Expr:
        return log1p((x - self.minimum) * (1 / self.minimum))


def _log_or_zero(x: Expr) -> Expr:
    """Finite at 0, where the density vanishes and the infinities of its terms would make a NaN."""
    return select(x > 0, log(x), 0)


def _excluding_zero(x: Expr) -> Expr:
    return select(x > 0, 0, -INFINITY)

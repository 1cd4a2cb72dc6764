"""Distributions over counts and other whole numbers."""

from typing import Annotated

from ppl.ir.expressions import ZERO, Expr
from ppl.library.distribution import (
    Count,
    Distribution,
    Domain,
    Interval,
    NonNegative,
    Positive,
    Probability,
    Real,
    Whole,
    between,
)
from ppl.library.functions import (
    exp,
    floor,
    log,
    log1m_exp,
    log1p,
    maximum,
    minimum,
    sigmoid,
    softplus,
    xlog1py,
    xlogy,
)
from ppl.library.noise import Randomness
from ppl.library.special import lgamma, log_choose, log_rising_ratio
from ppl.library.tails import Tails, beta_tails, from_smaller, gamma_tails, logistic_tails, summed_tails

Chance = Annotated[Expr, Domain("above 0 and at most 1", lambda x: (x > 0) & (x <= 1))]


class Bernoulli(Distribution):
    """True with probability `p`."""

    p: Probability
    kind = "bool"

    def support(self) -> Interval:
        return between(0, 1)

    def log_density(self, x: Expr) -> Expr:
        return xlogy(x, self.p) + xlog1py(1 - x, -self.p)

    def sample(self, random: Randomness) -> Expr:
        return random.uniform() < self.p

    def tails(self, x: Expr) -> Tails:
        return Tails(log1p(-self.p), log(self.p))


class BernoulliByLogit(Distribution, name="Bernoulli"):
    """`p` is `sigmoid(logit)`."""

    logit: Real
    kind = "bool"

    def support(self) -> Interval:
        return between(0, 1)

    def log_density(self, x: Expr) -> Expr:
        return -softplus((1 - 2 * x) * self.logit)

    def sample(self, random: Randomness) -> Expr:
        return random.uniform() < sigmoid(self.logit)

    def tails(self, x: Expr) -> Tails:
        return logistic_tails(-self.logit)


class Binomial(Distribution):
    """The successes in `n` trials."""

    n: Count
    p: Probability
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.n)

    def log_density(self, x: Expr) -> Expr:
        return xlogy(x, self.p) + xlog1py(self.n - x, -self.p) + log_choose(self.n, x)

    def sample(self, random: Randomness) -> Expr:
        return random.binomial(self.n, self.p)

    def tails(self, x: Expr) -> Tails:
        return beta_tails(x + 1, self.n - x, self.p, 1 - self.p).mirrored()


class BinomialByLogit(Distribution, name="Binomial"):
    """`p` is `sigmoid(logit)`."""

    n: Count
    logit: Real
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.n)

    def log_density(self, x: Expr) -> Expr:
        return log_choose(self.n, x) - x * softplus(-self.logit) - (self.n - x) * softplus(self.logit)

    def sample(self, random: Randomness) -> Expr:
        return random.binomial(self.n, sigmoid(self.logit))

    def tails(self, x: Expr) -> Tails:
        return beta_tails(x + 1, self.n - x, sigmoid(self.logit), sigmoid(-self.logit)).mirrored()


class Poisson(Distribution):
    """`rate` is the mean."""

    rate: NonNegative
    kind = "int"

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return xlogy(x, self.rate) - self.rate - lgamma(x + 1)

    def sample(self, random: Randomness) -> Expr:
        return random.poisson(self.rate)

    def tails(self, x: Expr) -> Tails:
        return gamma_tails(x + 1, self.rate).mirrored()


class PoissonByLogRate(Distribution, name="Poisson"):
    """The mean is `exp(log_rate)`."""

    log_rate: Real
    kind = "int"

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return x * self.log_rate - exp(self.log_rate) - lgamma(x + 1)

    def sample(self, random: Randomness) -> Expr:
        return random.poisson(exp(self.log_rate))

    def tails(self, x: Expr) -> Tails:
        return Poisson(exp(self.log_rate)).tails(x)


class NegativeBinomial(Distribution):
    """The variance is mean + mean² / dispersion."""

    mean: NonNegative
    dispersion: Positive
    kind = "int"

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        # Each term tends to its Poisson limit as the dispersion grows.
        decay = (self.dispersion + x) * log1p(self.mean * (1 / self.dispersion))
        return xlogy(x, self.mean) - decay + (log_rising_ratio(self.dispersion, x) - lgamma(x + 1))

    def sample(self, random: Randomness) -> Expr:
        return random.poisson(self.mean * (random.gamma(self.dispersion) / self.dispersion))

    def tails(self, x: Expr) -> Tails:
        both = self.mean + self.dispersion
        return beta_tails(self.dispersion, x + 1, self.dispersion / both, self.mean / both)


class BetaBinomial(Distribution):
    """A `Binomial(n, p)` whose `p` is a `Beta(a, b)`."""

    n: Count
    a: Positive
    b: Positive
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.n)

    def log_density(self, x: Expr) -> Expr:
        n, a, b = self.n, self.a, self.b
        binomial = log_choose(n, x) - x * log1p(b / a) - (n - x) * log1p(a / b)
        return binomial + (log_rising_ratio(a, x) + log_rising_ratio(b, n - x) - log_rising_ratio(a + b, n))

    def sample(self, random: Randomness) -> Expr:
        return random.binomial(self.n, random.beta(self.a, self.b))

    def tails(self, x: Expr) -> Tails:
        return summed_tails(self.log_density, ZERO, x, self.n)


class Geometric(Distribution):
    """The failures before the first success, so it counts from 0."""

    p: Chance
    kind = "int"

    def support(self) -> Interval:
        return between(0)

    def log_density(self, x: Expr) -> Expr:
        return log(self.p) + xlog1py(x, -self.p)

    def sample(self, random: Randomness) -> Expr:
        return floor(random.exponential() / -log1p(-self.p))

    def tails(self, x: Expr) -> Tails:
        above = (x + 1) * log1p(-self.p)
        return Tails(log1m_exp(above), above)


class Hypergeometric(Distribution):
    """The good ones among `n` taken from `total` without replacement."""

    total: Count
    good: Count
    n: Count
    kind = "int"
    joint_rule = "neither `good` nor `n` may be above `total`"

    def consistent(self) -> Expr:
        return (self.good <= self.total) & (self.n <= self.total)

    def support(self) -> Interval:
        return between(maximum(0, self.n - (self.total - self.good)), minimum(self.n, self.good))

    def log_density(self, x: Expr) -> Expr:
        ways = log_choose(self.good, x) + log_choose(self.total - self.good, self.n - x)
        return ways - log_choose(self.total, self.n)

    def sample(self, random: Randomness) -> Expr:
        return random.hypergeometric(self.good, self.total - self.good, self.n)

    def tails(self, x: Expr) -> Tails:
        return summed_tails(self.log_density, self.support().lower, x, self.support().upper)


class DiscreteUniform(Distribution):
    """Both ends are included."""

    lower: Whole
    upper: Whole
    kind = "int"
    joint_rule = "`lower` must not be above `upper`"

    def consistent(self) -> Expr:
        return self.lower <= self.upper

    def support(self) -> Interval:
        return between(self.lower, self.upper)

    def log_density(self, x: Expr) -> Expr:
        return -log(self._count())

    def sample(self, random: Randomness) -> Expr:
        return self.lower + floor(random.uniform() * self._count())

    def tails(self, x: Expr) -> Tails:
        return from_smaller(log((x - self.lower + 1) / self._count()), log((self.upper - x) / self._count()))

    def _count(self) -> Expr:
        return self.upper - self.lower + 1

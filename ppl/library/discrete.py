"""Distributions over whole numbers."""

from functools import cached_property
from typing import Annotated

from ppl.ir.expressions import INFINITY, ZERO, Expr, Table, equal, select
from ppl.ir.rewriting import item, table
from ppl.library.distribution import (
    Count,
    Distribution,
    Domain,
    Interval,
    NonNegative,
    Positive,
    Probability,
    Real,
    Simplex,
    Whole,
    between,
)
from ppl.library.functions import (
    every,
    exp,
    floor,
    is_finite,
    log,
    log1m_exp,
    log1p,
    log_sum_exp,
    maximum,
    minimum,
    sigmoid,
    softplus,
    total,
    xlog1py,
    xlogy,
)
from ppl.library.noise import Randomness
from ppl.library.special import lgamma, log_choose, log_rising_ratio
from ppl.library.tails import Tails, beta_tails, from_smaller, gamma_tails, logistic_tails, summed_tails


def _are_logits(v: Table) -> Expr:
    return every(v.size, lambda k: item(v, k) < INFINITY) & (total(v.size, lambda k: is_finite(item(v, k))) > 0)


def _are_cutpoints(v: Table) -> Expr:
    in_order = every(v.size - 1, lambda k: item(v, k) <= item(v, k + 1))
    return (v.size > 0) & every(v.size, lambda k: is_finite(item(v, k))) & in_order


Chance = Annotated[Expr, Domain("above 0 and at most 1", lambda x: (x > 0) & (x <= 1))]
Logits = Annotated[Table, Domain("finite or -inf, and not all -inf", _are_logits, rank=1)]
Cutpoints = Annotated[Table, Domain("finite and in increasing order", _are_cutpoints, rank=1)]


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


class Categorical(Distribution):
    """Categories count from 0."""

    p: Simplex
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.p.size - 1)

    def log_density(self, x: Expr) -> Expr:
        return log(item(self.p, x))

    def sample(self, random: Randomness) -> Expr:
        return random.categorical(self.p)

    def tails(self, x: Expr) -> Tails:
        below = total(self.p.size, lambda k: (k <= x) * item(self.p, k))
        above = total(self.p.size, lambda k: (k > x) * item(self.p, k))
        return from_smaller(log(below), log(above))


class CategoricalByLogit(Distribution, name="Categorical"):
    """The probabilities are `softmax(logit)`."""

    logit: Logits
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.logit.size - 1)

    def log_density(self, x: Expr) -> Expr:
        return item(self.logit, x) - self._log_total

    def sample(self, random: Randomness) -> Expr:
        return random.categorical(table(self.logit.size, lambda k: exp(self.log_density(k))))

    def tails(self, x: Expr) -> Tails:
        return summed_tails(self.log_density, ZERO, x, self.logit.size - 1)

    @cached_property
    def _log_total(self) -> Expr:
        return log_sum_exp(self.logit.size, lambda k: item(self.logit, k))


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


class OrderedLogistic(Distribution):
    """The number of cutpoints below a `Logistic(eta, 1)`, so K cutpoints make the categories 0 to K."""

    eta: Real
    cutpoints: Cutpoints
    kind = "int"

    def support(self) -> Interval:
        return between(0, self.cutpoints.size)

    def log_density(self, x: Expr) -> Expr:
        first, last = equal(x, 0), equal(x, self.cutpoints.size)
        lower, upper = self._cutpoint(x - 1), self._cutpoint(x)
        # sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)), in which nothing cancels.
        outside = select(first, 0, softplus(lower - self.eta)) + select(last, 0, softplus(self.eta - upper))
        return select(first | last, 0, log1m_exp(lower - upper)) - outside

    def sample(self, random: Randomness) -> Expr:
        latent = self.eta + random.logistic()
        return total(self.cutpoints.size, lambda k: item(self.cutpoints, k) < latent)

    def tails(self, x: Expr) -> Tails:
        return logistic_tails(self._cutpoint(x) - self.eta)

    def _cutpoint(self, position: Expr) -> Expr:
        # Vector code reads in both branches of a `select`, so the position is kept in range.
        return item(self.cutpoints, minimum(maximum(position, 0), self.cutpoints.size - 1))

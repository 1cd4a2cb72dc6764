"""Distributions over the real line, an interval or the circle."""

import math

from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, as_expr, select
from ppl.library.distribution import Bound, Distribution, Interval, NonNegative, Positive, Real, between
from ppl.library.functions import absolute, atan, exp, log, log1p, sin, softplus, sqrt, square, tan, xlog1py, xlogy
from ppl.library.noise import Randomness, kept_positive
from ppl.library.special import LOG_ROOT_TWO_PI, inverse_mills, log_beta, log_i0e, log_ndtr, log_rising_ratio
from ppl.library.tails import (
    Tails,
    beta_tails,
    from_one,
    from_smaller,
    hazard_tails,
    log_outer_width,
    logistic_tails,
    normal_tails,
)


def standardised(x: Expr, location: Expr, scale: Expr) -> Expr:
    return (x - location) * (1 / scale)  # the division can then leave a loop


def half_student_tails(nu: Expr, z: Expr) -> Tails:
    radius = sqrt(nu + square(z))  # dividing by its square would make the gradient underflow
    return beta_tails(as_expr(0.5), 0.5 * nu, square(z / radius), square(sqrt(nu) / radius))


class Normal(Distribution):
    """`sigma` is the standard deviation."""

    mu: Real
    sigma: Positive

    def log_density(self, x: Expr) -> Expr:
        return -0.5 * square(standardised(x, self.mu, self.sigma)) - (log(self.sigma) + LOG_ROOT_TWO_PI)

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.sigma * random.normal()

    def tails(self, x: Expr) -> Tails:
        return normal_tails(standardised(x, self.mu, self.sigma))


class StudentT(Distribution):
    """`nu` is the degrees of freedom, and `sigma` a scale, not the standard deviation."""

    nu: Positive
    mu: Real
    sigma: Positive

    def log_density(self, x: Expr) -> Expr:
        z = standardised(x, self.mu, self.sigma)
        constant = log_rising_ratio(0.5 * self.nu, as_expr(0.5)) - LOG_ROOT_TWO_PI - log(self.sigma)
        return constant - (0.5 * (self.nu + 1)) * log1p(square(z) * (1 / self.nu))

    def sample(self, random: Randomness) -> Expr:
        precision = kept_positive(random.gamma(0.5 * self.nu) * (2 / self.nu))
        return self.mu + self.sigma * random.normal() / sqrt(precision)

    def tails(self, x: Expr) -> Tails:
        z = standardised(x, self.mu, self.sigma)
        distance = select(z < 0, -z, z)
        # Through the square of the distance, the gradient would be lost at the centre.
        linear = log1p(-2 * distance * exp(StudentT(self.nu, ZERO, ONE).log_density(ZERO)))
        is_central = square(z) * (1 + 1 / self.nu) < 1e-16
        # A sum, since quadrature under a `select` would be compiled several times over.
        beyond = (
            select(is_central, linear, 0) + ~is_central * half_student_tails(self.nu, select(is_central, 1, z)).above
        )
        return from_one(beyond - math.log(2), z < 0)


class Cauchy(Distribution):
    """`mu` is the median, and the quartiles are `sigma` either side of it."""

    mu: Real
    sigma: Positive

    def log_density(self, x: Expr) -> Expr:
        return -log1p(square(standardised(x, self.mu, self.sigma))) - (log(self.sigma) + math.log(math.pi))

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.sigma * tan(math.pi * (random.uniform() - 0.5))

    def tails(self, x: Expr) -> Tails:
        z = standardised(x, self.mu, self.sigma)
        angle = select(z < -1, atan(-1 / z), select(z > 1, atan(1 / z), math.pi / 2 + atan(z)))
        return from_one(log(angle / math.pi), z <= 1)


class Laplace(Distribution):
    """The standard deviation is √2 b."""

    mu: Real
    b: Positive

    def log_density(self, x: Expr) -> Expr:
        return -absolute(standardised(x, self.mu, self.b)) - (log(self.b) + math.log(2))

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.b * (random.exponential() - random.exponential())

    def tails(self, x: Expr) -> Tails:
        z = standardised(x, self.mu, self.b)
        return from_one(select(z < 0, z, -z) - math.log(2), z < 0)


class Logistic(Distribution):
    """The standard deviation is π s / √3."""

    mu: Real
    s: Positive

    def log_density(self, x: Expr) -> Expr:
        distance = absolute(standardised(x, self.mu, self.s))
        return -distance - 2 * softplus(-distance) - log(self.s)

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.s * random.logistic()

    def tails(self, x: Expr) -> Tails:
        return logistic_tails(standardised(x, self.mu, self.s))


class Gumbel(Distribution):
    """Of a maximum: the long tail is on the right."""

    mu: Real
    beta: Positive

    def log_density(self, x: Expr) -> Expr:
        z = standardised(x, self.mu, self.beta)
        return -z - exp(-z) - log(self.beta)

    def sample(self, random: Randomness) -> Expr:
        return self.mu + self.beta * random.gumbel()

    def tails(self, x: Expr) -> Tails:
        return hazard_tails(-standardised(x, self.mu, self.beta)).mirrored()


class SkewNormal(Distribution):
    """`mu` and `sigma` are a location and a scale. A positive `alpha` leans right."""

    mu: Real
    sigma: Positive
    alpha: Real

    def log_density(self, x: Expr) -> Expr:
        z = standardised(x, self.mu, self.sigma)
        return log_ndtr(self.alpha * z) - 0.5 * square(z) - (log(self.sigma) + (LOG_ROOT_TWO_PI - math.log(2)))

    def sample(self, random: Randomness) -> Expr:
        leaning = self.alpha * absolute(random.normal()) + random.normal()
        return self.mu + self.sigma / sqrt(1 + square(self.alpha)) * leaning

    def tails(self, x: Expr) -> Tails:
        z, alpha = standardised(x, self.mu, self.sigma), self.alpha
        log_density = SkewNormal(ZERO, ONE, alpha).log_density
        slope = alpha * inverse_mills(alpha * z) - z
        width = log_outer_width(lambda step: log_density(z + step) - log_density(z), slope, 1 + square(alpha))
        return from_one(log_density(z) + width, slope > 0)


class Uniform(Distribution):
    """The ends may depend on other unknowns."""

    lower: Real
    upper: Real
    joint_rule = "`lower` must be below `upper`"

    def consistent(self) -> Expr:
        return self.lower < self.upper

    def support(self) -> Interval:
        return between(self.lower, self.upper)

    def log_density(self, x: Expr) -> Expr:
        return -log(self.upper - self.lower)

    def sample(self, random: Randomness) -> Expr:
        return self.lower + (self.upper - self.lower) * random.uniform()

    def tails(self, x: Expr) -> Tails:
        width = self.upper - self.lower
        return from_smaller(log((x - self.lower) / width), log((self.upper - x) / width))


class Beta(Distribution):
    """The mean is a / (a + b)."""

    a: Positive
    b: Positive

    def support(self) -> Interval:
        return between(0, 1)

    def log_density(self, x: Expr) -> Expr:
        return xlogy(self.a - 1, x) + xlog1py(self.b - 1, -x) - log_beta(self.a, self.b)

    def sample(self, random: Randomness) -> Expr:
        return kept_positive(random.beta(self.a, self.b), largest=math.nextafter(1, 0))

    def tails(self, x: Expr) -> Tails:
        return beta_tails(self.a, self.b, x, 1 - x)


class VonMises(Distribution):
    """An angle in radians. Data may be on any turn of the circle; draws and unknowns lie within pi of `mu`."""

    mu: Real
    kappa: NonNegative

    def span(self) -> Interval:
        return between(self.mu - math.pi, self.mu + math.pi)

    def log_density(self, x: Expr) -> Expr:
        return (-2 * self.kappa) * square(sin(0.5 * (x - self.mu))) - (log_i0e(self.kappa) + 2 * LOG_ROOT_TWO_PI)

    def sample(self, random: Randomness) -> Expr:
        return self.mu + random.von_mises(0, self.kappa)


class Flat(Distribution):
    """Density 1. It is improper, so it cannot be simulated."""

    lower: Bound = -INFINITY
    upper: Bound = INFINITY
    proper = False
    joint_rule = "`lower` must be below `upper`"

    def consistent(self) -> Expr:
        return self.lower < self.upper

    def support(self) -> Interval:
        return between(self.lower, self.upper)

    def log_density(self, x: Expr) -> Expr:
        return ZERO


class FlatCount(Distribution, listed=False):
    """An element of a vector of counts, whose density a `Factor` gives."""

    kind = "int"
    proper = False

    def log_density(self, x: Expr) -> Expr:
        return ZERO

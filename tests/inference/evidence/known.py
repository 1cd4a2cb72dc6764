"""Models whose evidence is known, from closed forms, enumeration or quadrature. The data are simulated."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import integrate, special, stats

import ppl


@dataclass(frozen=True)
class Known:
    source: str
    log_evidence: float
    moments: dict = field(default_factory=dict)  # a scalar's name -> its mean and sd
    data: dict = field(default_factory=dict)

    def model(self):
        return ppl.parse(self.source).given(self.data)


def on_grid(name, grid, log_joint):
    """The evidence and the moments, from the log-joint on an even grid or on the integers."""
    shares = special.softmax(log_joint)
    mean = shares @ grid
    log_evidence = special.logsumexp(log_joint) + math.log(grid[1] - grid[0])
    return log_evidence, {name: (mean, math.sqrt(shares @ (grid - mean) ** 2))}


def chance(share):
    return share, math.sqrt(share * (1 - share))


def coin():
    source = "data k: int = 14\np ~ Beta(2, 3)\nk ~ Binomial(20, p)"
    return Known(source, stats.betabinom.logpmf(14, 20, 2, 3), {"p": (16 / 25, stats.beta.std(16, 9))})


def narrow_data():
    """The likelihood is far above 1."""
    y, grid = np.array([0.012, 0.031, 0.018]), np.linspace(-0.2, 0.2, 4001)
    log_joint = stats.norm.logpdf(grid, 0, 0.1) + stats.norm.logpdf(y[:, None], grid, 0.01).sum(axis=0)
    source = "data y: real[N]\nmu ~ Normal(0, 0.1)\ny ~ Normal(mu, 0.01)"
    return Known(source, *on_grid("mu", grid, log_joint), {"y": y})


def funnel():
    y, sigma = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
    grid = np.arange(0.025, 100, 0.05)
    likelihood = [stats.multivariate_normal.logpdf(y, cov=np.diag(sigma**2 + tau**2) + 25) for tau in grid]
    source = """data y: real[J]\ndata sigma: real[J]
    mu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)\ntheta[J] ~ Normal(mu, tau)\ny ~ Normal(theta, sigma)"""
    return Known(
        source, *on_grid("tau", grid, stats.halfcauchy.logpdf(grid, 0, 5) + likelihood), {"y": y, "sigma": sigma}
    )


def groups(count=40):
    """Written centred, with data that pin each group down far better than the prior does."""
    y, grid = np.random.default_rng(1).normal(1, 2, count), np.arange(0.5, 6, 0.02)
    likelihood = [stats.multivariate_normal.logpdf(y, cov=np.eye(count) * (0.25 + tau**2) + 25) for tau in grid]
    source = (
        "data y: real[J]\nmu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)\ntheta[J] ~ Normal(mu, tau)\ny ~ Normal(theta, 0.5)"
    )
    return Known(source, *on_grid("tau", grid, stats.halfcauchy.logpdf(grid, 0, 5) + likelihood), {"y": y})


def regression(columns=10):
    """Correlated columns, and a posterior far narrower than the prior."""
    random = np.random.default_rng(1)
    x = random.normal(size=(3 * columns, columns)) + 3 * random.normal(size=(3 * columns, 1))
    y = x @ random.normal(size=columns) + random.normal(0, 0.5, len(x))
    covariance = np.linalg.inv(np.eye(columns) / 4 + x.T @ x / 0.25)
    moments = {"first": ((covariance @ x.T @ y / 0.25)[0], covariance[0, 0] ** 0.5)}
    source = "data x: real[N, D]\ndata y: real[N]\nb[D] ~ Normal(0, 2)\ny ~ Normal(x @ b, 0.5)\nfirst = b[0]"
    log_evidence = stats.multivariate_normal.logpdf(y, cov=4 * x @ x.T + 0.25 * np.eye(len(x)))
    return Known(source, log_evidence, moments, {"x": x, "y": y})


def unknown_noise():
    """On the way from the prior, the coefficients and the noise shrink together, as in a funnel."""
    random, grid = np.random.default_rng(2), np.arange(0.05, 0.3, 0.002)
    x = random.normal(size=(40, 3))
    y = x @ np.ones(3) + random.normal(0, 0.1, 40)
    likelihood = [stats.multivariate_normal.logpdf(y, cov=100 * x @ x.T + each**2 * np.eye(40)) for each in grid]
    source = "data x: real[N, D]\ndata y: real[N]\nb[D] ~ Normal(0, 10)\ns ~ HalfNormal(10)\ny ~ Normal(x @ b, s)"
    return Known(source, *on_grid("s", grid, stats.halfnorm.logpdf(grid, 0, 10) + likelihood), {"x": x, "y": y})


def two_modes(size=4):
    """Hundreds of their widths apart, and the narrower holds less."""
    source = f"""dim D = {size}\nx[D] ~ Normal(0, 5)
    wide = sum(log_density(Normal(-4, 0.1), x))
    narrow = sum(log_density(Normal(4, 0.05), x))
    factor logsumexp([log(0.7) + wide, log(0.3) + narrow])
    is_narrow = x[0] > 0"""
    masses = np.log([0.7, 0.3]) + size * stats.norm.logpdf(4, 0, np.hypot(5, [0.1, 0.05]))
    return Known(source, special.logsumexp(masses), {"is_narrow": chance(special.softmax(masses)[1])})


def condition():
    source = "x ~ Normal(0, 1)\ny ~ Normal(0, 1)\ns = (x + y) / sqrt(2)\nobserve s > 2.5"
    return Known(source, stats.norm.logsf(2.5), {"s": (stats.truncnorm.mean(2.5, 99), stats.truncnorm.std(2.5, 99))})


def unbounded_count():
    seen = np.array([11, 14, 9])

    def likelihood(n):
        return integrate.quad(
            lambda p: stats.beta.pdf(p, 4, 4) * np.prod(special.binom(n, seen) * p**seen * (1 - p) ** (n - seen)),
            0,
            1,
            epsabs=0,
        )[0]

    grid = np.arange(14, 70)
    log_joint = stats.poisson.logpmf(grid, 25) + np.log([likelihood(n) for n in grid])
    source = "data seen: int[V]\nn ~ Poisson(25)\np ~ Beta(4, 4)\nseen ~ Binomial(n, p)"
    return Known(source, *on_grid("n", grid, log_joint), {"seen": seen})


def spins(size=12):
    """A ring with two opposite modes."""
    source = f"""dim N = {size}\ns[N] ~ Bernoulli(0.48)
    for i in N {{ factor 2.5 * (s[i] == s[(i + 1) % N]) }}\nup = sum(s)"""
    states = np.array(list(itertools.product([0, 1], repeat=size)))
    log_joint = stats.bernoulli.logpmf(states, 0.48).sum(axis=1) + 2.5 * (states == np.roll(states, 1, 1)).sum(axis=1)
    by_count = [special.logsumexp(log_joint[states.sum(axis=1) == up]) for up in range(size + 1)]
    return Known(source, *on_grid("up", np.arange(size + 1), np.array(by_count)))


def summed_out():
    y, grid = np.array([-1.9, 2.4, 1.6, 2.2, 0.1]), np.linspace(-8, 8, 3201)
    each = 0.3 * stats.norm.pdf(y[:, None], grid) + 0.7 * stats.norm.pdf(y[:, None], -grid)
    source = "data y: real[N]\nm ~ Normal(0, 2)\nz[N] ~ Bernoulli(0.3)\ny ~ Normal((2 * z - 1) * m, 1)"
    return Known(source, *on_grid("m", grid, stats.norm.logpdf(grid, 0, 2) + np.log(each).sum(axis=0)), {"y": y})


def one_branch():
    """`effect` exists only where the branch is taken."""
    source = """data y: real = 1.5\non ~ Bernoulli(0.4)
    if on { effect ~ Exponential(1); m = effect } else { m = 0.0 }\ny ~ Normal(m, 1)"""
    masses = np.array([0.6 * stats.norm.pdf(1.5), 0.4 * stats.exponnorm.pdf(1.5, 1)])
    return Known(source, math.log(masses.sum()), {"on": chance(masses[1] / masses.sum())})


def invalid_arguments():
    """Half of the prior fails, and one state fails for some of the rest."""
    source = """data y: real = 0.7\nr ~ Normal(0, 1)\nx ~ Exponential(r)\nz ~ Bernoulli(0.5)
    w ~ Bernoulli(z * r)\ny ~ Normal(w, 1)\nfactor -x"""
    grid = np.arange(0.0005, 8, 0.001)
    taken = (grid < 1) * (grid * stats.norm.pdf(0.7, 1) + (1 - grid) * stats.norm.pdf(0.7))
    joint = stats.norm.pdf(grid) * grid / (grid + 1) * (stats.norm.pdf(0.7) + taken) / 2
    return Known(source, *on_grid("r", grid, np.log(joint)))


def simplex():
    source = "data n: int[3] = [7, 2, 1]\np ~ Dirichlet([1.0, 2.0, 0.5])\nn ~ Multinomial(10, p)\nfirst = p[0]"
    log_evidence = stats.dirichlet_multinomial.logpmf([7, 2, 1], [1, 2, 0.5], 10)
    return Known(source, log_evidence, {"first": (8 / 13.5, stats.beta.std(8, 5.5))})


def ordered():
    source = "data y: real[2] = [0.5, -0.2]\nm ~ Ordered(Normal(zeros(2), 1))\ny ~ Normal(m, 1)"
    return Known(source, math.log(2) + stats.norm.logpdf([0.5, -0.2], 0, 2**0.5).sum() + stats.norm.logcdf(-0.35))


def vague():
    """Half of this prior is too small for a float."""
    y = np.array([0.3, -1.1, 0.8, 1.9])
    source = "data y: real[N]\nprecision ~ Gamma(0.001, 0.001)\ny ~ Normal(0, 1 / sqrt(precision))"
    shape, rate = 2.001, 0.001 + y @ y / 2
    log_evidence = stats.multivariate_t.logpdf(y, shape=np.eye(4), df=0.002)
    return Known(source, log_evidence, {"precision": (shape / rate, shape**0.5 / rate)}, {"y": y})


def assert_right(fit, known):
    found = ppl.evidence(fit)
    assert found.problems == ()
    assert found.error < 0.15
    assert abs(found.log_evidence - known.log_evidence) < 4 * found.error + 1e-5
    for name, (mean, sd) in known.moments.items():
        assert abs(fit.mean(name) - mean) < 4 * sd / math.sqrt(fit.diagnostics["ess"])
        assert abs(fit[name].std() / sd - 1) < 0.15


def assert_honest(fits, known):
    """The errors that are claimed are those that are seen."""
    scores = np.array([(each.log_evidence - known.log_evidence) / each.error for each in map(ppl.evidence, fits)])
    assert abs(scores.mean()) < 0.7
    assert 0.65 < scores.std() < 1.45


@cache
def prepared(case):
    known = case()
    return known, known.model()

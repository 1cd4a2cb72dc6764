"""The log-joint of a random program, by running its Python text. Nothing here comes from the compiler."""

import math

import numpy as np
from scipy import special


def kinked(a, b):
    return np.log(a) * b if a > 0.31 else np.sqrt(-a * b) if a * b < -0.23 else a * b + a


def mean(x, axis=None, by=None):
    return x.mean(axis) if by is None else np.bincount(by, x) / np.bincount(by)


def normal(mu, sigma):
    return -np.inf, np.inf, lambda x: -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))


NAMES = {
    **{each.__name__: each for each in (np.array, np.exp, np.log, np.log1p, np.sqrt, np.sin, np.cos, np.tanh)},
    **{each.__name__: each for each in (np.sum, np.cumsum, np.outer, np.transpose)},
    "min": lambda a, b=None: a.min() if b is None else min(a, b),
    "max": lambda a, b=None, axis=None: a.max(axis) if b is None else max(a, b),
    "logsumexp": lambda x, axis=0: np.logaddexp.reduce(x, axis),
    "softmax": special.softmax,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "erf": special.erf,
    "concat": lambda a, b: np.concatenate([a, b]),
    "mean": mean,
    "kinked": kinked,
    "at": np.s_,
    # A law is the ends of its support, and its log-density.
    "Normal": normal,
    "Exponential": lambda rate: (0, np.inf, lambda x: np.log(rate) - rate * x),
    "Uniform": lambda a, b: (a, b, lambda x: -np.log(b - a)),
    "Poisson": lambda rate: (0, np.inf, lambda x: x * np.log(rate) - rate - special.gammaln(x + 1)),
}


def constrain(free, lower, upper):
    """The value, and the log of its derivative."""
    if lower == -np.inf:
        return free, 0
    if upper == np.inf:
        return lower + np.exp(free), free
    share = special.expit(free)
    return lower + (upper - lower) * share, np.log((upper - lower) * share * (1 - share))


def run(program, point, unconstrained):
    """The log-density at a point, and every array. The point's entries for given elements are ignored."""
    terms = []
    arrays = {name: np.full(shape, np.nan) for name, shape in program.shapes.items()}

    def draw(name, index, law):
        lower, upper, log_density = law
        value = point[name][index] if name in point else np.nan
        if name in program.data:
            given = program.data[name][index]
            value = np.where(np.isnan(given), value, given)
        elif unconstrained:
            value, log_jacobian = constrain(value, lower, upper)
            terms.append(log_jacobian)
        arrays[name][index] = value
        terms.append(np.sum(log_density(arrays[name][index])))
        return arrays[name]

    scope = NAMES | program.sizes | program.data | arrays | {"draw": draw, "factor": terms.append}
    exec(program.python, scope)
    return math.fsum(terms), {name: np.asarray(scope[name]) for name in arrays}

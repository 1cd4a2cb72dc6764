"""How well draws from one distribution stand in for another, judged by their importance ratios."""

import math

import numpy as np

from ppl.arrays import Floats

LEAST_TAIL = 5
ROUNDING = 1e-9  # log-ratios that differ by less are equal


def effective_size(log_ratios: Floats) -> float:
    """Kish's effective number of draws. A log-ratio of -inf is a draw of no weight."""
    if not np.isfinite(log_ratios).any():
        return 0.0
    ratios = np.exp(log_ratios - log_ratios.max())
    return float(ratios.sum() ** 2 / (ratios**2).sum())


def pareto_k(log_ratios: Floats) -> float:
    """The shape of the upper tail of independent ratios (Vehtari and others 2024). They have 1/k moments.

    It is inf where too few draws have weight to tell, and -inf where the largest ratios are equal.
    """
    return smoothed_tail(np.sort(log_ratios)[-tail_length(len(log_ratios)) - 1 :])[0]


def tail_length(count: int) -> int:
    return int(min(count / 5, 3 * math.sqrt(count)))


def smoothed_tail(largest: Floats) -> tuple[float, Floats]:
    """From the sorted log-ratios of the tail, after the one below it: its shape, and its quantiles in their place."""
    length, tail = len(largest) - 1, largest[1:]
    if length < LEAST_TAIL or not np.isfinite(largest).all():
        return math.inf, tail
    relative = largest - largest[-1]
    if relative[0] > -ROUNDING:
        return -math.inf, tail
    excesses = np.exp(relative[1:]) - np.exp(relative[0])
    excesses = excesses[excesses > 0]
    if relative[length // 4 + 1] < math.log(np.finfo(float).tiny) / 2 or len(excesses) < LEAST_TAIL:
        return math.inf, tail
    shape, scale = _pareto(excesses)
    log_survivals = np.log1p(-(np.arange(len(excesses)) + 0.5) / len(excesses))
    with np.errstate(over="ignore"):
        quantiles = scale * np.expm1(-shape * log_survivals) / shape
    smoothed = np.minimum(np.log(quantiles + np.exp(relative[0])), 0) + largest[-1]
    return shape, np.concatenate([tail[: length - len(excesses)], smoothed])


def _pareto(excesses: Floats) -> tuple[float, float]:
    """A generalised Pareto's shape and scale for sorted values, by the method of Zhang and Stephens (2009)."""
    count = len(excesses)
    nodes = 30 + math.isqrt(count)
    quartile = excesses[int(count / 4 + 0.5) - 1]
    thetas = 1 / excesses[-1] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    thetas = thetas[thetas != 0]
    shapes = np.log1p(-np.outer(thetas, excesses)).mean(axis=1)
    profile = count * (np.log(-thetas / shapes) - shapes - 1)
    theta = np.average(thetas, weights=np.exp(profile - profile.max()))
    shape = np.log1p(-theta * excesses).mean()
    prior_count, prior_shape = 10, 0.5
    return float((count * shape + prior_count * prior_shape) / (count + prior_count)), float(-shape / theta)

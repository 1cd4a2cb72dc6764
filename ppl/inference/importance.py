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
    count = len(log_ratios)
    length = int(min(count / 5, 3 * math.sqrt(count)))
    if length < LEAST_TAIL or np.isfinite(log_ratios).sum() <= length:
        return math.inf
    largest = np.sort(log_ratios)[-length - 1 :] - log_ratios.max()
    if largest[0] > -ROUNDING:
        return -math.inf
    excesses = np.exp(largest[1:]) - np.exp(largest[0])
    if largest[length // 4 + 1] < math.log(np.finfo(float).tiny) / 2:
        return math.inf
    excesses = excesses[excesses > 0]
    return _tail_shape(excesses) if len(excesses) >= LEAST_TAIL else math.inf


def _tail_shape(excesses: Floats) -> float:
    """Fit a generalised Pareto distribution to sorted values, by the profile posterior of Zhang and Stephens (2009)."""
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
    return float((count * shape + prior_count * prior_shape) / (count + prior_count))

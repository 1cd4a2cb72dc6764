"""Draws, means and the evidence of conjugate pairs."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.exact.protocols import Conjugates, Pair
from ppl.results.posterior import Posterior

TINY, ALMOST_ONE = np.finfo(float).tiny, np.nextafter(1, 0)


def solve_conjugates(part: Conjugates, count: int, random: np.random.Generator) -> Posterior:
    """The evidence is the joint over the posterior, at any one point (Besag 1989)."""
    pairs = part.pairs()
    with np.errstate(all="ignore"):
        means = {name: _mean(pair) for name, pair in pairs.items()}
    point = {
        name: np.clip(means[name], TINY, None if pair.family == "gamma" else ALMOST_ONE) for name, pair in pairs.items()
    }
    log_evidence = part.log_joint(point) - sum(_log_density(pair, point[name]) for name, pair in pairs.items())
    draws = {name: sample(pair, count, random)[None] for name, pair in pairs.items()}
    return Posterior(draws, {}, log_evidence=log_evidence, means=means)


def sample(pair: Pair, count: int, random: np.random.Generator) -> Floats:
    """(count, *shape), with NaN where nothing is drawn."""
    parameters = np.where(pair.parameters > 0, pair.parameters, 1)
    size = (count, *parameters.shape[1:])
    match pair.family:
        case "beta":
            values = random.beta(parameters[0], parameters[1], size)
        case "gamma":
            values = random.standard_gamma(parameters[0], size) / parameters[1]
        case "dirichlet":
            # In logs, because a gamma of small shape is often too small for a float.
            logs = (
                np.log(random.standard_gamma(parameters[0] + 1, size)) - random.exponential(size=size) / parameters[0]
            )
            values = np.exp(logs - logs.max(axis=-1, keepdims=True))
            values /= values.sum(axis=-1, keepdims=True)
    return np.where(pair.parameters[0] > 0, values, np.nan)


def _mean(pair: Pair) -> Floats:
    first = pair.parameters[0]
    match pair.family:
        case "beta":
            return np.asarray(first / pair.parameters.sum(axis=0))
        case "gamma":
            return np.asarray(first / pair.parameters[1])
        case "dirichlet":
            return np.asarray(first / first.sum(axis=-1, keepdims=True))


def _log_density(pair: Pair, point: Floats) -> float:
    from scipy.special import betaln, gammaln

    drawn = pair.parameters[0] > 0
    first, x = pair.parameters[0][drawn], point[drawn]
    match pair.family:
        case "beta":
            second = pair.parameters[1][drawn]
            rest = ((second - 1) * np.log1p(-x) - betaln(first, second)).sum()
        case "gamma":
            rate = pair.parameters[1][drawn]
            rest = (first * np.log(rate) - rate * x - gammaln(first)).sum()
        case "dirichlet":
            totals = pair.parameters[0].sum(axis=-1)
            rest = gammaln(totals[totals > 0]).sum() - gammaln(first).sum()
    return float((first - 1) @ np.log(x) + rest)

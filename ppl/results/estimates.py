"""Means, spreads and quantiles of draws, weighted or not."""

import numpy as np

from ppl.arrays import Floats
from ppl.results.convergence import convergence
from ppl.results.posterior import Posterior

QUANTILES = {"q5": 0.05, "median": 0.5, "q95": 0.95}


def estimates(values: Floats, posterior: Posterior) -> dict[str, Floats]:
    """The figures that mean something for this posterior, of each column of (chain, draw, n)."""
    chains, length, columns = values.shape
    flat, weights = values.reshape(chains * length, columns), posterior.weights
    if len(flat) == 1:
        return {"mean": flat[0], "sd": np.full(columns, np.nan)}
    if weights is not None:
        flat, weights = flat[weights > 0], weights[weights > 0]
    with np.errstate(all="ignore"):
        figures = _moments(flat, np.full(len(flat), 1 / len(flat)) if weights is None else weights / weights.sum())
        quantiles = np.quantile(flat, list(QUANTILES.values()), axis=0, weights=weights, method="inverted_cdf")
    figures |= zip(QUANTILES, np.where(np.isnan(flat).any(axis=0), np.nan, quantiles), strict=True)
    if posterior.is_markov_chain:
        judged = convergence(values)
        figures |= {"mcse_mean": judged.mcse_mean, "ess_bulk": judged.ess_bulk, "ess_tail": judged.ess_tail}
        figures["r_hat"] = judged.rhat
    return figures


def from_probabilities(values: Floats, table: Floats) -> dict[str, Floats]:
    """The same figures, of each column of (outcome, n)."""
    mean, below = values @ table, np.cumsum(table, axis=0)
    figures = {"mean": mean, "sd": np.sqrt(((values[:, None] - mean) ** 2 * table).sum(axis=0))}
    return figures | {name: values[(below < share).sum(axis=0)] for name, share in QUANTILES.items()}


def _moments(flat: Floats, weights: Floats) -> dict[str, Floats]:
    # Measured from the first draw, a constant has exactly its own mean and no spread.
    origin = np.where(np.isfinite(flat[0]), flat[0], 0)
    shift = weights @ (flat - origin)
    deviation = flat - origin - shift
    scale = np.maximum(np.abs(deviation).max(axis=0), np.finfo(float).tiny)
    variance = weights @ (deviation / scale) ** 2 / (1 - weights @ weights)
    return {"mean": origin + shift, "sd": scale * np.sqrt(variance)}

"""Sums, sizes and picks of draws that have weights."""

import math

import numpy as np

from ppl.arrays import Floats, Ints

RESAMPLING_STREAM = 0x7265_7361  # keeps these random numbers apart from the method's own


def resample(weights: Floats, seed: int) -> Ints:
    """Systematic resampling: as many picks as weights, in order, and none of weight zero."""
    offset = np.random.default_rng([RESAMPLING_STREAM, seed]).random()
    cumulative = np.cumsum(weights)
    points = (np.arange(len(weights)) + offset) / len(weights) * cumulative[-1]
    return np.asarray(np.minimum(cumulative.searchsorted(points, "right"), np.flatnonzero(weights)[-1]), np.int64)


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """Sum (chain, draw, ...) by the weights of (draw,). A draw of weight zero may hold anything."""
    live = weights > 0
    with np.errstate(all="ignore"):
        return np.asarray(np.einsum("d,cd...->...", weights[live], values if live.all() else values[:, live]))


def effective_size(weights: Floats) -> float:
    """Kish's: how many equally weighted draws these are worth."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def log_mean(logs: Floats) -> float:
    """The log of the mean of these exponentials."""
    return float(np.logaddexp.reduce(logs) - math.log(len(logs)))


def log_sums(logs: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The log of a sum of exponentials. SciPy's is slow to import, and too slow for many small calls."""
    peaks = logs.max(axis=axis, keepdims=True, initial=-np.inf)
    peaks = np.where(np.isfinite(peaks), peaks, 0)
    return np.asarray(np.log(np.exp(logs - peaks).sum(axis=axis)) + peaks.squeeze(axis))

"""R-hat and effective sample sizes of Markov chains (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021)."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from ppl.arrays import Floats

BLOCK_VALUES = 2**17  # columns are taken in blocks of about this many values


@dataclass(frozen=True)
class Convergence:
    """One entry for each column. It is NaN where the column is constant or not finite, or has under four draws."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    mcse_mean: Floats


def convergence(draws: Floats) -> Convergence:
    """Judge each column of (chain, draw, n)."""
    chains, length, columns = draws.shape
    table = np.full((4, columns), np.nan)
    if length >= 4:
        width = max(1, BLOCK_VALUES // (chains * length))
        for first in range(0, columns, width):
            block = np.moveaxis(draws[:, :, first : first + width], 2, 0).astype(float, order="C")
            usable = np.isfinite(block).all(axis=(1, 2)) & (block.max(axis=(1, 2)) > block.min(axis=(1, 2)))
            if usable.any():
                with np.errstate(all="ignore"):
                    table[:, first + np.flatnonzero(usable)] = _judge(block[usable])
    return Convergence(*table)


def _judge(block: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    half = block.shape[2] // 2
    split = np.concatenate([block[:, :, :half], block[:, :, -half:]], axis=1)
    scores = _normal_scores(split)
    folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    low, high = np.quantile(block, [0.05, 0.95], axis=(1, 2), keepdims=True)
    tail = np.fmin(_ess((split <= low).astype(float)), _ess((split <= high).astype(float)))
    return (
        np.fmax(_rhat(scores), _rhat(folded)),
        _ess(scores),
        tail,
        block.std(axis=(1, 2), ddof=1) / _ess(split) ** 0.5,
    )


@lru_cache(maxsize=4)
def _score_table(count: int) -> Floats:
    """The normal score of each rank from 1 to `count`, in steps of a half."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((1 + step / 2 - 0.375) / (count + 0.25)) for step in range(2 * count - 1)])


def _normal_scores(split: Floats) -> Floats:
    flat = split.reshape(len(split), -1)
    scores = np.empty_like(flat)
    for values, out in zip(flat, scores, strict=True):
        order = values.argsort()
        ordered = values[order]
        twice_rank = ordered.searchsorted(ordered, "left") + ordered.searchsorted(ordered, "right") - 1
        out[order] = _score_table(len(values))[twice_rank]
    return scores.reshape(split.shape)


def _rhat(split: Floats) -> Floats:
    length = split.shape[2]
    within = split.var(axis=2, ddof=1).mean(axis=1)
    between = split.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(between / within + (length - 1) / length))


def _ess(split: Floats) -> Floats:
    _, chains, length = split.shape
    means = split.mean(axis=2, keepdims=True)
    power = (np.abs(np.fft.rfft(split - means, 2 * length)) ** 2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    count = max(1, (length - 1) // 2)
    pairs = correlation[:, 0 : 2 * count : 2] + correlation[:, 1 : 2 * count : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    last = np.maximum(correlation[np.arange(len(split)), 2 * kept.sum(axis=1)], 0)
    time = -1 + 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) + last
    return np.asarray(chains * length / np.maximum(time, 1 / np.log10(chains * length)))

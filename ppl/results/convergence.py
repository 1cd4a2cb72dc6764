"""R-hat and effective sample sizes of Markov chains (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021)."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from ppl.arrays import Floats, Ints

FEW_LAGS = 12
BLOCK_VALUES = 2**16  # columns are taken in blocks of about this many values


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
    count = split[0].size
    offsets = count * np.arange(len(split))[:, None]
    order = split.reshape(-1, count).argsort() + offsets
    ordered = split.take(order)
    scores = _normal_scores(ordered, order).reshape(split.shape)
    # The distances from the median fall and then rise, and a stable sort merges two such runs in one pass.
    distances = np.abs(ordered - ordered[:, count // 2 - 1 : count // 2 + 1].mean(axis=1, keepdims=True))
    nearest = distances.argsort(kind="stable") + offsets
    folded = _normal_scores(distances.take(nearest), order.take(nearest)).reshape(split.shape)
    whole = ordered if split.size == block.size else np.sort(block.reshape(len(block), -1))
    low, high = (whole[:, int(share * (whole.shape[1] - 1)), None, None] for share in (0.05, 0.95))
    tail = np.fmin(_ess((split <= low).astype(float)), _ess((split <= high).astype(float)))
    return (
        np.fmax(_rhat(scores), _rhat(folded)),
        _ess(scores),
        tail,
        block.std(axis=(1, 2), ddof=1) / _ess(split) ** 0.5,
    )


@lru_cache(maxsize=4)
def normal_scores_by_rank(count: int) -> Floats:
    """The normal score of each rank from 1 to `count`, in steps of a half."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((1 + step / 2 - 0.375) / (count + 0.25)) for step in range(2 * count - 1)])


def _normal_scores(ordered: Floats, order: Ints) -> Floats:
    """From each row's sorted values and the places that they came from. Tied values share their mean rank."""
    count = ordered.shape[1]
    begins = np.ones(ordered.shape, bool)
    begins[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(begins)
    ties = np.diff(firsts, append=ordered.size)
    scores = np.empty(ordered.size)
    scores[order.ravel()] = np.repeat(normal_scores_by_rank(count)[2 * (firsts % count) + ties - 1], ties)
    return scores


def _rhat(split: Floats) -> Floats:
    length = split.shape[2]
    within = split.var(axis=2, ddof=1).mean(axis=1)
    between = split.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(between / within + (length - 1) / length))


def _autocovariance(centred: Floats, lags: int) -> Floats:
    _, chains, length = centred.shape
    if lags < length:
        sums = [np.einsum("ncd,ncd->n", centred[:, :, lag:], centred[:, :, : length - lag]) for lag in range(lags)]
        return np.asarray(np.stack(sums, axis=1) / (chains * length))
    spectrum = np.fft.rfft(centred, 2 * length)
    return np.asarray(np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :length] / length)


def _ess(split: Floats, lags: int = FEW_LAGS) -> Floats:
    """By Geyer's initial monotone sequence, which most often ends within a few lags."""
    _, chains, length = split.shape
    lags = lags if lags < length - 2 else length
    means = split.mean(axis=2, keepdims=True)
    covariance = _autocovariance(split - means, lags)
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    count = max(1, min(lags, length - 1) // 2)
    pairs = correlation[:, 0 : 2 * count : 2] + correlation[:, 1 : 2 * count : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    unfinished = kept[:, -1] & (lags < length)
    kept[:, -1] = False
    last = np.maximum(correlation[np.arange(len(split)), 2 * kept.sum(axis=1)], 0)
    time = -1 + 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) + last
    sizes: Floats = chains * length / np.maximum(time, 1 / np.log10(chains * length))
    if unfinished.any():
        sizes[unfinished] = _ess(split[unfinished], length)
    return sizes

"""A density estimated from draws: a table over the whole-number columns, and a mixture of normals over the rest.

Each half of the draws gets an estimate. A half flatters its own by about as much as it falls short on the other's,
so the mean of the two is nearly unbiased for the true log-density, and their gap shows how far it can be trusted.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ppl.arrays import Bools, Floats, Ints

BLOCKS = 20  # runs of draws go to each half in turn, so that a chain's neighbours stay together
COMPONENTS = (1, 2, 4, 8, 16, 32)
DRAWS_FOR_EACH = 4  # parameter of a mixture, at the least
ROUNDS, SETTLED, WORTHWHILE = 200, 1e-4, 2e-3
THINNEST = 1e-6  # sds. A component so thin has collapsed onto a curve
STILL_GAINING = 0.1  # nats, from the last doubling of the components

Map = Callable[[Floats], tuple[Floats, Floats]]  # values -> their images, and the log of the slope at each


@dataclass(frozen=True)
class _Mixture:
    log_shares: Floats
    centres: Floats
    whiteners: Floats  # (component, size, size), triangular

    def parts(self, points: Floats) -> Floats:
        """(component, point): the log of each one's share of the density."""
        white = (points - self.centres[:, None]) @ self.whiteners
        logs = np.log(np.einsum("kii->ki", self.whiteners)).sum(axis=1) - points.shape[1] * math.log(2 * math.pi) / 2
        return np.asarray((self.log_shares + logs)[:, None] - np.einsum("kni,kni->kn", white, white) / 2)

    def __call__(self, points: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.parts(points), axis=0))


class Estimate:
    """`others` are points at which it will also be wanted."""

    def __init__(self, points: Floats, is_whole: Bools, others: Floats | None = None) -> None:
        self._is_whole, self.is_resolved = is_whole, True
        every = points if others is None else np.vstack([points, others])
        self._maps = [_best_map(*pair) for pair in zip(points.T[~is_whole], every.T[~is_whole], strict=True)]
        self.half = np.arange(len(points)) * BLOCKS // len(points) % 2
        images, _ = self._images(points)
        cells = _cells(points[:, is_whole])
        self._counts = {cell: np.bincount(self.half[rows], minlength=2) for cell, rows in cells.items()}
        self._pooled = self._mixtures(images, self.half) if self._maps and len(cells) > 1 else None
        self._own = {
            cell: self._mixtures(images[rows], self.half[rows])
            for cell, rows in cells.items()
            if self._maps and (len(cells) == 1 or self._counts[cell].min() >= DRAWS_FOR_EACH * _parameters(images))
        }

    def __call__(self, points: Floats) -> Floats:
        """(2, point): the log-density by each half."""
        images, slopes = self._images(points)
        logs, sizes = np.tile(slopes, (2, 1)), np.bincount(self.half)
        for cell, rows in _cells(points[:, self._is_whole]).items():
            logs[:, rows] += np.log(np.maximum(self._counts.get(cell, 0), 0.3) / sizes)[:, None]
            if mixtures := self._own.get(cell, self._pooled or next(iter(self._own.values()), None)):
                logs[:, rows] += [each(images[rows]) for each in mixtures]
        return logs

    def unseen(self, own: Floats, others: Floats) -> float:
        """The share of the other points that lie where its own hardly ever do."""
        levels = [self(each).mean(axis=0) - self._images(each)[1] for each in (own, others)]
        return float(np.mean(levels[1] < np.quantile(levels[0], 5 / len(own))))

    def _images(self, points: Floats) -> tuple[Floats, Floats]:
        mapped = [each(column) for each, column in zip(self._maps, points.T[~self._is_whole], strict=True)]
        images, slopes = np.reshape(mapped, (len(mapped), 2, len(points))).transpose(1, 2, 0)
        return images, slopes.sum(axis=1)

    def _mixtures(self, points: Floats, half: Ints) -> Sequence[_Mixture]:
        """One for each half, with as many components as predict the other half best."""
        halves, scores, fits = [points[half == 0], points[half == 1]], list[float](), []
        most = max(1, min(map(len, halves)) // (DRAWS_FOR_EACH * _parameters(points)))
        for count in (each for each in COMPONENTS if each <= most):
            fits.append([_fitted(each, count) for each in halves])
            held_out = np.concatenate([fit(other) for fit, other in zip(fits[-1], halves[::-1], strict=True)])
            scores.append(float(held_out.mean()) - WORTHWHILE * len(scores))
            if len(scores) - np.argmax(scores) > 2:
                break
        self.is_resolved &= len(scores) < 2 or scores[-1] - scores[-2] < STILL_GAINING * len(self.half) / len(points)
        best = fits[np.argmax(scores)]
        self.is_resolved &= all(np.abs(each.whiteners).max() < 1 / THINNEST for each in best)
        return best


def _parameters(points: Floats) -> int:
    return math.comb(points.shape[1] + 2, 2)


def _cells(values: Floats) -> dict[tuple[float, ...], Ints]:
    """The rows that have each combination of values."""
    found: dict[tuple[float, ...], list[int]] = {}
    for row, cell in enumerate(values.tolist()):
        found.setdefault(tuple(cell), []).append(row)
    return {cell: np.array(rows) for cell, rows in found.items()}


def _fitted(points: Floats, count: int) -> _Mixture:
    """By EM, from cuts along the widest directions. A small component leans on the others' mean covariance."""
    groups, (length, size) = [np.arange(len(points))], points.shape
    while len(groups) < count:
        centred = [points[rows] - points[rows].mean(axis=0) for rows in groups]
        orders = [np.argsort(each @ np.linalg.eigh(each.T @ each)[1][:, -1]) for each in centred]
        groups = [part for rows, order in zip(groups, orders, strict=True) for part in np.array_split(rows[order], 2)]
    shares, score = np.array([np.bincount(rows, minlength=length) for rows in groups], dtype=float), -math.inf
    for _ in range(ROUNDS):
        totals = shares.sum(axis=1) + 1e-6
        centres = shares @ points / totals[:, None]
        deviations = points - centres[:, None]
        scatters = (deviations * shares[:, :, None]).mT @ deviations
        covariances = (scatters + size * scatters.sum(axis=0) / length) / (totals + size)[:, None, None]
        roots = np.linalg.cholesky(covariances + THINNEST**2 / 10 * np.eye(size))
        mixture = _Mixture(np.log(totals / totals.sum()), centres, np.linalg.inv(roots).mT)
        parts = mixture.parts(points)
        peaks = parts.max(axis=0)
        shares = np.exp(np.maximum(parts - peaks, -200))
        sums = shares.sum(axis=0)
        shares /= sums
        if -score + (score := float((peaks + np.log(sums)).mean())) < SETTLED:
            break
    if count == 1:
        return mixture
    # One wide component bounds what a stray draw of the other half can cost.
    wide = _fitted(points, 1)
    log_shares = np.append(mixture.log_shares + math.log1p(-1 / length), -math.log(length))
    return _Mixture(log_shares, np.vstack([centres, wide.centres]), np.vstack([mixture.whiteners, wide.whiteners]))


def _best_map(values: Floats, every: Floats) -> Map:
    """Of a few that suit unbounded, heavy-tailed, one-sided and bounded values, that which makes them most normal."""
    lowest, highest = every.min(), every.max()
    quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    scale = quartiles[2] - quartiles[0]
    gaps = np.partition(every, [3, -4])
    low, high = (
        lowest - max((gaps[3] - lowest) / 3, 1e-12 * scale),
        highest + max((highest - gaps[-4]) / 3, 1e-12 * scale),
    )

    def heavy(x: Floats) -> tuple[Floats, Floats]:
        return np.arcsinh((x - quartiles[1]) / scale), -np.log(np.hypot(x - quartiles[1], scale))

    def bounded(x: Floats) -> tuple[Floats, Floats]:
        z = special.ndtri((x - low) / (high - low))
        return z, z * z / 2 + math.log(math.sqrt(2 * math.pi) / (high - low))

    def past(edge: float, side: int) -> Map:
        return lambda x: (np.log(side * (x - edge)), -np.log(side * (x - edge)))

    def standardised(candidate: Map) -> tuple[float, Map]:
        images, slopes = candidate(values)
        centre, spread = images.mean(), images.std()

        def mapped(x: Floats) -> tuple[Floats, Floats]:
            images, slopes = candidate(x)
            return (images - centre) / spread, slopes - np.log(spread)

        is_usable = np.isfinite(candidate(every)).all()
        return float(slopes.mean() - np.log(spread)) if is_usable else -math.inf, mapped

    with np.errstate(all="ignore"):
        plain = standardised(lambda x: (x, np.zeros(len(x))))
        curved = max(map(standardised, [heavy, bounded, past(0, 1), past(low, 1), past(high, -1)]), key=lambda e: e[0])
    # A curve bends straight ridges between columns, so it has to earn its place.
    return curved[1] if curved[0] > plain[0] + 5 * WORTHWHILE else plain[1]

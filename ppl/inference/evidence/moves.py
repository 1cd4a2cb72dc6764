"""Moves that keep a population of particles in a tempered posterior.

Each half of the population takes the shape of its moves from the other, which shares no ancestors with it. A move that
was fitted to the very particles that it moves would bias the evidence.
"""

import math
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.evidence.weigher import BLOCK_VALUES, Weigher

MOST_SWEEPS, MOST_LEAPS = 32, 16
MOST_WORK = 1e6  # on one particle at one power, beyond the first two sweeps
FORGOTTEN = 0.85  # 1 less the correlation with where the particles began
LEVELLED = 1.2  # that figure grew by less than this in the second half of the sweeps
TARGET_ACCEPT = 0.8
DENSE_LIMIT = 300
FEWEST_IN_HALF = 50  # particles of a block, from which the other half takes its scales


@dataclass(frozen=True)
class Particles:
    points: Floats
    log_priors: Floats
    log_likelihoods: Floats

    def __getitem__(self, rows: Ints) -> "Particles":
        return Particles(self.points[rows], self.log_priors[rows], self.log_likelihoods[rows])

    def __setitem__(self, rows: Ints, others: "Particles") -> None:
        self.points[rows], self.log_priors[rows] = others.points, others.log_priors
        self.log_likelihoods[rows] = others.log_likelihoods


class Mover:
    def __init__(self, weigher: Weigher) -> None:
        self._weigher, self._random, self._discrete = weigher, weigher.random, weigher.model.discrete
        self._continuous = np.flatnonzero(~self._discrete) if self._discrete.any() else slice(None)
        self._step = 1.5 * max(1, (~self._discrete).sum()) ** -0.25

    def move(self, particles: Particles, power: float) -> None:
        """In place. A vast population moves in blocks, each with a like share of every island."""
        halves = np.arange(len(particles.points)).reshape(2, -1)
        blocks = max(1, min(particles.points.size // BLOCK_VALUES, halves.shape[1] // FEWEST_IN_HALF))
        for first in range(blocks):
            self._weigher.run.check()
            self._sweep(block := particles[rows := halves[:, first::blocks].ravel()], power)
            particles[rows] = block

    def _sweep(self, particles: Particles, power: float) -> None:
        """Until they forget where they began, or stop forgetting, as they do within separate modes."""
        points, has_slopes = particles.points, not self._discrete.all()
        frame = _frame(self._features(particles))
        start = _squashed(self._features(particles), frame)
        spread, limit = 2 * start.var(axis=0) + 1e-12, self._weigher.work + MOST_WORK * len(points)
        moved = [np.zeros(len(spread))]
        if has_slopes:
            slopes = self._weigher.slopes(points, power)[2][:, self._continuous]
            roots = list(map(_metric, np.split(points[:, self._continuous], 2), np.split(slopes, 2)))[::-1]
        for sweep in range(1, MOST_SWEEPS + 1):
            self._by_differences(particles, power)
            for position in np.flatnonzero(self._discrete).tolist():
                self._one_integer(particles, power, position, frame[1][position])
            if has_slopes:
                self._hamiltonian(particles, power, roots)
            moved.append(np.square(_squashed(self._features(particles), frame) - start).mean(axis=0) / spread)
            has_levelled = (sweep >= 4) & (moved[-1] <= LEVELLED * moved[sweep // 2])
            is_done = (moved[-1] > FORGOTTEN) | has_levelled | (spread < 1e-9)
            if is_done.all() or (sweep >= 2 and self._weigher.work > limit):
                return

    def _features(self, particles: Particles) -> Floats:
        # A likelihood that is constant but for its rounding errors has nothing to forget.
        return np.column_stack([floored(particles.points, self._discrete), particles.log_likelihoods.round(6)])

    def _judge(self, particles: Particles, power: float, trials: Particles, bonus: Floats | float = 0.0) -> Floats:
        """Accept or reject each trial, and return the chance that it had."""
        gain = trials.log_priors - particles.log_priors + power * (trials.log_likelihoods - particles.log_likelihoods)
        chances: Floats = np.nan_to_num(np.exp(np.minimum(gain + bonus, 0)))
        taken = np.flatnonzero(self._random.random(len(chances)) < chances)
        particles[taken] = trials[taken]
        return chances

    def _by_differences(self, particles: Particles, power: float) -> None:
        """Steps along the difference of two others (ter Braak 2006). A whole difference leaps between modes."""
        count, size = particles.points.shape
        values = floored(particles.points, self._discrete)
        first, second = self._random.integers(count // 2, size=(2, count)) + np.repeat([count // 2, 0], count // 2)
        shares = np.where(self._random.random(count) < 0.5, 1, 2 * self._random.random(count) / math.sqrt(size))
        steps = shares[:, None] * (values[first] - values[second])
        trials = particles.points + np.where(self._discrete, steps.round(), steps)
        self._judge(particles, power, Particles(trials, *self._weigher.weigh(trials)))

    def _one_integer(self, particles: Particles, power: float, position: int, scale: float) -> None:
        """A whole jump always reaches another value. The part below 1 is redrawn."""
        trials, count = particles.points.copy(), len(particles.points)
        jumps = self._random.standard_normal(count) * scale * self._random.random(count)
        whole = np.floor(trials[:, position]) + np.copysign(1 + np.abs(jumps) // 1, jumps)
        trials[:, position] = whole + self._random.random(count)
        self._judge(particles, power, Particles(trials, *self._weigher.weigh(trials)))

    def _hamiltonian(self, particles: Particles, power: float, roots: list[Floats]) -> None:
        """Each particle has its own step. A few are far shorter than the rest, for narrow modes and necks."""
        count, moving = len(particles.points), self._continuous
        is_short = self._random.random(count) < 0.1
        shares = np.where(is_short, 10 ** self._random.uniform(-2.5, 0, count), self._random.uniform(0.4, 1, count))
        steps, leaps = self._step * shares[:, None], min(MOST_LEAPS, math.ceil(2 / self._step))
        is_leading = particles.log_likelihoods >= np.quantile(particles.log_likelihoods, 0.9)
        transposes = [root.T for root in roots]
        trials, momenta = particles.points.copy(), self._random.standard_normal((count, len(roots[0])))
        energies, slopes = np.square(momenta).sum(axis=1) / 2, self._weigher.slopes(trials, power)[2]
        for leap in range(leaps):
            momenta += (steps if leap else steps / 2) * _times(slopes[:, moving], roots)
            trials[:, moving] += steps * _times(momenta, transposes)
            priors, likelihoods, slopes = self._weigher.slopes(trials, power)
        momenta += steps / 2 * _times(slopes[:, moving], roots)
        bonus = energies - np.square(momenta).sum(axis=1) / 2
        chances = self._judge(particles, power, Particles(trials, priors, likelihoods), bonus)
        # The likeliest particles are the parents of the next population, and the first to meet a narrowing neck.
        rate = min(chances.mean(), chances[is_leading].mean())
        self._step = float(np.clip(self._step * math.exp(2 * (rate - TARGET_ACCEPT)), 1e-6, 4))


def _times(rows: Floats, roots: list[Floats]) -> Floats:
    halves = zip(np.split(rows, 2), roots, strict=True)
    return np.vstack([half * root if root.ndim == 1 else half @ root for half, root in halves])


def floored(points: Floats, discrete: Bools) -> Floats:
    return np.where(discrete, np.floor(points), points) if discrete.any() else points


def tamed(values: Floats) -> Floats:
    """Each column on a bounded scale, on which a heavy tail counts for no more than its share of the rows."""
    return _squashed(values, _frame(values))


def _frame(values: Floats) -> tuple[Floats, Floats]:
    """The middle and the width of each column."""
    low, middle, high = np.quantile(values[:: 1 + len(values) // 500], [0.1, 0.5, 0.9], axis=0)
    return middle, np.where(high > low, high - low, 1.0)


def _squashed(values: Floats, frame: tuple[Floats, Floats]) -> Floats:
    standard = (values - frame[0]) / frame[1]
    squashed: Floats = standard / (1 + np.abs(standard))
    return squashed


def _clipped(values: Floats) -> Floats:
    """Centred, with outliers drawn in."""
    middle, width = _frame(values)
    near = np.clip(values - middle, -2 * width, 2 * width)
    centred: Floats = near - near.mean(axis=0)
    return centred


def _metric(points: Floats, slopes: Floats) -> Floats:
    """A root of the covariance within a mode: a matrix, or a vector for a diagonal one.

    The covariance of the gradients is the mean curvature, however far apart the modes lie. That of the points takes
    over where the density is level. For a Gaussian the two give the same precision, and the metric is their mean.
    """
    (count, size), offsets, slopes = points.shape, _clipped(points), _clipped(slopes)
    widths = np.maximum(offsets.std(axis=0), 1e-14 * np.abs(points[0]) + 1e-100)
    offsets, slopes = offsets / widths, slopes * widths
    diagonal = (1 + slopes.var(axis=0)) / 2
    if 1 < size <= min(DENSE_LIMIT, count / 5):
        precision = (np.linalg.inv(offsets.T @ offsets / count + 1e-10 * np.eye(size)) + slopes.T @ slopes / count) / 2
        scales = np.sqrt(np.diag(precision))
        if np.isfinite(precision).all():
            values, vectors = np.linalg.eigh(precision / np.outer(scales, scales))
            if values[-1] > 5 * values[0]:
                return np.asarray((widths / scales)[:, None] * vectors / np.sqrt(np.maximum(values, 1e-12)))
    return np.asarray(widths / np.sqrt(diagonal))

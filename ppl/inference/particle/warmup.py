"""Warm-up: windows that shape the proposals and tune the particles, and then a few exact draws to settle in."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.particle.tuning import Noise, Tuner
from ppl.inference.particle.walkers import Proposals, Trace, Walkers

WINDOWS, LAST_WINDOW, SETTLING = (25, 50, 100), 50, 25
MOST_WINDOWS = 12
SETTLED = 2.0  # the proposals are settled once no scale changes by this factor
LEADERS = 8  # the best starts, whose spread is the first guess at the posterior's
HOPELESS = 20.0  # a chain this far below the best, in log-density, starts again from there


def warm_up(walkers: Walkers, tuner: Tuner, starts: Floats, length: int | None) -> tuple[Proposals, Noise, int]:
    """With no `length`, it goes on until the proposals have settled. The last result is the draws that it took."""
    size, usual = starts.shape[1], (*WINDOWS, LAST_WINDOW, SETTLING)
    *windows, last, settling = usual if length is None else [each * length // sum(usual) for each in usual]
    least = np.where(tuner.model.discrete, 1.0, 0.1)
    root = np.diag(np.maximum(starts[:LEADERS].std(axis=0), least))
    proposals, seen, taken = Proposals(root / size**0.5, starts[0], root), starts[: walkers.count], 0

    def advance(count: int, adapting: bool) -> Trace:
        nonlocal taken
        trace, taken = walkers.advance(count, proposals, tuner.particles, "warming up", adapting), taken + count
        walkers.run.check()
        return trace

    for number, window in enumerate(windows):
        if window < 4:
            continue
        trace = advance(window, adapting=True).part(slice(window // 4, None))
        live = _regroup(walkers, trace)
        step = float(np.median([each.length for each in walkers.members])) * proposals.steps
        before, proposals = proposals, _fitted(trace.points[live], step)
        seen = trace.points[live].reshape(-1, size)
        for walker in walkers.members:
            walker.length = 1.0
        tuner.adjust(seen, most_growth=2)
        if length is None and number == len(windows) - 1 < MOST_WINDOWS and _unsettled(trace, before, proposals):
            windows.append(window)
    advance(last, adapting=True)
    noise = tuner.settle(seen)
    advance(settling, adapting=False)
    for _ in range(100):
        if all(each.height > -np.inf for each in walkers.members):
            return proposals, noise, taken
        advance(1, adapting=True)
    raise tuner.model.why_zero(np.array([each.point for each in walkers.members]), tuner.particles, walkers.run.seed)


def _regroup(walkers: Walkers, trace: Trace) -> list[int]:
    """Moves the hopeless chains to the best one, and gives the others."""
    heights = trace.heights.max(axis=1)
    best, is_hopeless = walkers.members[heights.argmax()], heights < heights.max() - HOPELESS
    for chain in np.flatnonzero(is_hopeless):
        walker = walkers.members[chain]
        walker.point, walker.height, walker.draw, walker.length = best.point, best.height, best.draw, best.length
    return np.flatnonzero(~is_hopeless).tolist()


def _fitted(points: Floats, step: Floats) -> Proposals:
    """Steps suit each chain's own spread, and leaps that of them all. The last steps count as a few more draws."""
    size, rows = points.shape[2], points.reshape(-1, points.shape[2])
    best_length, doubt = 2.2 / size**0.5, 10 * size

    def root(offsets: Floats) -> Floats:
        covariance = (offsets.T @ offsets + doubt * step @ step.T / best_length**2) / (len(rows) + doubt)
        return np.asarray(np.linalg.cholesky(covariance + 1e-10 * np.diag(covariance.diagonal())))

    within = (points - points.mean(axis=1, keepdims=True)).reshape(-1, size)
    return Proposals(best_length * root(within), rows.mean(axis=0), root(rows - rows.mean(axis=0)))


def _unsettled(trace: Trace, before: Proposals, after: Proposals) -> bool:
    changes = np.linalg.svd(np.linalg.solve(before.steps, after.steps), compute_uv=False)
    early, late = (np.median(each) for each in np.array_split(trace.heights, 2, axis=1))
    return bool(max(changes.max(), 1 / changes.min()) > SETTLED or late > early + 3)

"""Finding points to start from: valid, near the posterior's mass, and far enough apart to disagree."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Error, ModelError
from ppl.inference.kernels.chains import Chains
from ppl.inference.protocols import Density, Run

if TYPE_CHECKING:
    from ppl.inference.symmetry import Symmetry

CLIMBERS, LEAST_CLIMBS = 4, 8
NEGLIGIBLE = 10.0  # a mode with so many nats less mass than the best is left out
WEIGHTY = 4.0  # and one with no more than so many less must be among the draws
TRIES = 256  # for each way of guessing after the first
MOST_SPLITS, PATIENCE = 48, 3  # in one round, and the most rounds in a row that may gain nothing
PROBES, PROBE_VALUES = 192, 2**19  # the most points, and the most of their entries, in the look for other modes
FURTHEST = 2.5  # of those points from the best end, in distances to a draw from the prior
SCOUTING = 1500  # gradients, past which no more climbs set out from those points

Ends = tuple[Floats, Floats, Floats]  # of some climbs: their points, the widths there, and their log masses


class Guessable(Protocol):
    """The part of a `Density` that guessing needs."""

    @property
    def size(self) -> int: ...

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]: ...

    def from_prior(self, count: int, seed: int) -> Floats | None: ...

    def why_zero(self, points: Floats) -> Error: ...


@dataclass(frozen=True)
class Peak:
    point: Floats
    widths: Floats


@dataclass(frozen=True)
class Starts:
    points: Floats  # (count, size), each of positive density, the best first
    scale: Floats  # (size,): roughly how far each coordinate can move while the others stay
    gradients: int  # the calls that the search took
    peaks: tuple[Peak, ...] = ()  # where the weightiest of the optimisations ended
    symmetries: Sequence["Symmetry"] = ()  # under which the points and the peaks are aligned


def find_starts(
    density: Density, run: Run, count: int, *, scatter: bool = True, guesses: Floats | None = None, align: bool = False
) -> Starts:
    """Without `scatter` the points are where the optimisations ended, so several may coincide. `guesses` are valid.

    With `align`, modes that are copies of each other count as one, and the caller must tell the user so.
    """
    generator = np.random.default_rng(run.seed)
    if density.discrete.any():
        return _best_guesses(density, run, count, generator)
    climbs = -(-max(LEAST_CLIMBS, 2 * count) // CLIMBERS)
    probes = min(PROBES, max(2 * LEAST_CLIMBS, PROBE_VALUES // density.size)) if count > 1 or align else 0
    prior = _from_prior(density, run, probes) if probes else np.empty((0, density.size))
    if guesses is None:
        guesses, calls = valid_guesses(density, run, CLIMBERS * climbs, generator)
        # A mode may lie far from the origin, and only the prior knows how far.
        if count > 1 and len(prior) and len(spread := _valid(density, prior[: 2 * LEAST_CLIMBS])[:LEAST_CLIMBS]):
            guesses = np.vstack([guesses, np.resize(spread, (LEAST_CLIMBS, density.size))])
            calls += 2 * LEAST_CLIMBS
    else:
        guesses, calls = np.resize(guesses, (CLIMBERS * climbs, density.size)), 0
    climbers = Chains("climb", density, run, CLIMBERS)
    points, widths, masses = ends = _climbed(climbers, guesses)
    symmetries = density.symmetries(np.vstack([points[np.argsort(-masses)[:4]], guesses[:4]])) if align else ()
    for symmetry in symmetries:
        points, widths, masses = _after_splits(climbers, symmetry, (points, widths, masses), generator)
    if probes and not symmetries:
        points, widths, masses = _beyond_valleys(climbers, _probes(prior, probes, ends, run), ends)
        calls += probes
    order = np.argsort(-masses, kind="stable")
    least_best = masses.max() - density.size**0.5  # the error of a mass grows with the number of widths in it
    good = order[masses[order] >= least_best - NEGLIGIBLE]
    if symmetries:
        from ppl.inference.symmetry import aligned_with_widths

        points[good], widths[good] = aligned_with_widths(symmetries, points[good], widths[good])
    scale = np.exp(np.log(widths[good]).mean(axis=0))
    chosen = good[far_apart(points[good] / scale, count)]
    starts = points[chosen]
    if scatter:
        moved = starts + widths[chosen] * generator.normal(0, 1.5, starts.shape)
        before, after = density.value_and_gradient(np.vstack([starts, moved]))[0].reshape(2, count)
        starts = np.where((after > before - 10 * (density.size + 2))[:, None], moved, starts)
        calls += 2 * count
    peaks: list[Peak] = []
    weighty = good[masses[good] >= least_best - WEIGHTY]
    while len(weighty):
        peaks.append(peak := Peak(points[weighty[0]], widths[weighty[0]]))
        weighty = weighty[1:][(np.abs(points[weighty[1:]] - peak.point) >= peak.widths).any(axis=1)]
    return Starts(starts, scale, calls + climbers.evaluations, tuple(peaks), symmetries)


def _climbed(climbers: Chains, guesses: Floats) -> Ends:
    by_climber = guesses.reshape(CLIMBERS, -1, guesses.shape[1])
    ends = climbers.advance(by_climber.shape[1], "finding a start", gradients=True, points=by_climber)
    climbers.run.check()
    assert ends.gradients is not None
    return np.concatenate(ends.points), np.concatenate(ends.gradients), ends.statistics["lp"].ravel()


def _probes(prior: Floats, count: int, ends: Ends, run: Run) -> Floats:
    """Points on lines from the best end to draws from the prior, and past them, the nearest first.

    Half move one coordinate only.
    """
    best, widths = ends[0][ends[2].argmax()], ends[1][ends[2].argmax()]
    moves = prior - best if len(prior) else np.random.default_rng(run.seed).normal(0, 100 * widths, (count, len(best)))
    rows = np.arange(len(moves))[:, None]
    moves *= FURTHEST * ((rows + 1) / len(moves)) ** 2
    moves[::2] *= (rows[::2] // 2 - np.arange(len(best))) % min(len(best), len(rows[::2])) == 0
    return np.asarray(best + moves)


@np.errstate(all="ignore")
def _beyond_valleys(climbers: Chains, probes: Floats, ends: Ends) -> Ends:
    """With the ends of more climbs, from probes that are lower than the nearest end and yet rise away from it.

    A valley lies between the two. A log-concave density has none, and pays only for a gradient at each probe.
    """
    density, limit, scale = climbers.density, climbers.evaluations + SCOUTING, ends[1][ends[2].argmax()]
    probes, heights, slopes = _within_reach(density, probes)
    tops, scaled = density.value_and_gradient(ends[0])[0], probes / scale
    while climbers.evaluations < limit:
        known = ends[0] / scale
        nearest = (np.square(known).sum(axis=1) - 2 * np.einsum("ik,jk->ij", scaled, known)).argmin(axis=1)
        rises = np.einsum("ik,ik->i", slopes, probes - ends[0][nearest])
        beyond = np.flatnonzero(np.isfinite(heights + rises) & (heights < tops[nearest] - 1) & (rises > 0))
        if not len(beyond):
            break
        beyond = beyond[np.argsort(-heights[beyond])]
        chosen = beyond[far_apart(scaled[beyond], CLIMBERS)]
        try:
            heights[chosen], (points, widths, masses) = np.nan, _climbed(climbers, probes[chosen])
        except ModelError:
            break
        is_new = (np.abs(ends[0][:, None] - points) > 3 * widths).any(axis=2).all(axis=0) & (masses > -np.inf)
        if not is_new.any():
            break
        ends = _joined(ends, (points[is_new], widths[is_new], masses[is_new]))
        tops = np.concatenate([tops, density.value_and_gradient(points[is_new])[0]])
    return ends


def _within_reach(density: Density, probes: Floats) -> tuple[Floats, Floats, Floats]:
    """The first probes, with their heights and slopes. A program need not work so far out as the last ones are."""
    while len(probes):
        with suppress(ModelError):
            return probes, *density.value_and_gradient(probes)
        probes = probes[: len(probes) * 3 // 4]
    return probes, np.empty(0), probes


def _joined(ends: Ends, more: Ends) -> Ends:
    return np.vstack([ends[0], more[0]]), np.vstack([ends[1], more[1]]), np.concatenate([ends[2], more[2]])


def _after_splits(climbers: Chains, symmetry: "Symmetry", ends: Ends, generator: np.random.Generator) -> Ends:
    """A poor mode of a mixture has two components where one would do, and one where two are needed.

    So one is moved onto another, and they climb apart (Ueda and others 2000), for as long as that gains.
    """
    count = min(MOST_SPLITS, -(-symmetry.size * (symmetry.size - 1) // CLIMBERS) * CLIMBERS)
    in_vain = 0
    for _ in range(2 * symmetry.size if symmetry.kind != "rotated" and count else 0):
        point, width, mass = (each[ends[2].argmax()] for each in ends)
        guesses = symmetry.splits(point, count, generator) + 3 * width * generator.standard_normal((count, len(point)))
        if not len(valid := _valid(climbers.density, guesses)):
            break
        ends = _joined(ends, more := _climbed(climbers, np.resize(valid, guesses.shape)))
        in_vain = in_vain + 1 if more[2].max() < mass + WEIGHTY else 0
        if in_vain > symmetry.size // 3 or in_vain == PATIENCE:
            break
    return ends


def valid_guesses(density: Guessable, run: Run, count: int, generator: np.random.Generator) -> tuple[Floats, int]:
    """Near the origin if that works, since a vague prior's draws take long to climb from."""
    tried, found = np.empty((0, density.size)), np.empty((0, density.size))
    for radius in (2.0, 2.0, 2.0, None, 0.1, 2.0, 10.0, 100.0, 1e4):
        run.check()
        if radius is None:
            guesses = _from_prior(density, run, TRIES)
        else:
            half = generator.uniform(-radius, radius, ((count if len(tried) < 3 * count else TRIES) // 2, density.size))
            # Of two modes that swap a sign or two labels, a guess and its opposite tend to find one each.
            guesses = np.vstack([half, -half])
        tried, found = np.vstack([tried, guesses]), np.vstack([found, _valid(density, guesses)])
        if len(found) >= count:
            break
    if not len(found):
        raise density.why_zero(tried)
    return found[np.arange(count) % len(found)], len(tried)


def prior_guesses(density: Guessable, run: Run, count: int) -> Floats:
    """Up to so many, all valid."""
    return _valid(density, _from_prior(density, run, 2 * count))[:count]


def _valid(density: Guessable, guesses: Floats) -> Floats:
    values, gradients = density.value_and_gradient(guesses)
    return np.asarray(guesses[np.isfinite(values) & np.isfinite(gradients).all(axis=1)])


def _from_prior(density: Guessable, run: Run, count: int) -> Floats:
    draws = density.from_prior(count, run.seed)
    return np.empty((0, density.size)) if draws is None else draws[np.isfinite(draws).all(axis=1)]


def _best_guesses(density: Density, run: Run, count: int, generator: np.random.Generator) -> Starts:
    """Gradients say nothing about discrete unknowns, so take the best of many draws from the prior."""
    for tries in (max(TRIES, 4 * count), 64 * TRIES):
        guesses = _from_prior(density, run, min(tries, max(TRIES, 2**24 // density.size)))
        values = density.log_density(guesses)
        if np.isfinite(values).sum() >= count:
            break
    if not np.isfinite(values).any():
        radii = np.repeat([1.0, 2.0, 10.0, 100.0], TRIES)[:, None]
        blind = radii * generator.uniform(-1, 1, (len(radii), density.size))
        guesses = np.vstack([guesses, np.where(density.discrete, np.abs(blind), blind)])
        values = density.log_density(guesses)
    valid = np.isfinite(values).sum()
    if not valid:
        raise density.why_zero(guesses)
    best = guesses[np.argsort(-values, kind="stable")[: min(valid, max(count, 16))]]
    scale = np.clip(best.std(axis=0), np.where(density.discrete, 1.0, 1e-3), 1e6)
    return Starts(best[np.arange(count) % len(best)], scale, 0)


def far_apart(points: Floats, count: int) -> list[int]:
    """The first point, and then each time the farthest from those chosen, so that distinct modes all get a chain."""
    chosen, nearest = [0], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        nearest = np.minimum(nearest, np.abs(points - points[chosen[-1]]).max(axis=1))
        chosen.append(int(nearest.argmax()))
    return [chosen[each % len(chosen)] for each in range(count)]


def described(symmetries: Sequence["Symmetry"]) -> dict[str, object]:
    """The diagnostics of draws that keep to one copy of the posterior."""
    changes = " and ".join(f"{each.kind} along `{each.dimension}`" for each in symmetries)
    note = f"The model is the same when {changes}. The draws are aligned, and show one of those equivalent answers."
    return {"aligned": [each.dimension for each in symmetries], "note": note} if symmetries else {}

"""One generation of ABC: learn a distance, keep the nearest simulations, and weigh them."""

from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.errors import InferenceError
from ppl.inference.abc import distance, tempering
from ppl.inference.abc.distance import Gap, Region
from ppl.inference.abc.kernel import Mixture
from ppl.inference.abc.particles import Generation, Particles, Sample
from ppl.inference.abc.sampler import Sampler, Search
from ppl.inference.abc.schedule import Step

BATCH_CELLS, FIRST_BATCH = 2**21, 2**10
TRAINING_ROWS, TRAINING_CELLS = 40_000, 2**22  # the noise of a regression biases the last generation
PROPOSALS_PER_SIMULATION = 50  # ends a generation whose proposals nearly all fall outside the prior
WEIGHED_AT_ONCE, HURRIED_CELLS = 2**8, 2**20


def generation(sampler: Sampler, mixture: Mixture | None, step: Step, at_least: int = 0, pool: int = 0) -> Generation:
    """The nearest of the step's simulations from the mixture, or else from the prior.

    It ends early once the step's count are within the tolerance. Failing that, if `at_least` are, it keeps those
    alone. It gives up where even that is out of the question.
    """
    sampler.reserve(room := max(step.count, min(pool, TRAINING_CELLS // sampler.width)))
    search = sampler.mark.search or Search(sampler.counts, None, sampler.nothing, sampler.nothing, np.empty(0))
    search = _train(sampler, search, mixture, step)
    gap = distance.chosen(sampler.simulator, search.training.points, search.training.features)
    search = _nearest(sampler, search, mixture, gap, step, room, at_least)
    particles, distances = _best(search.kept, search.distances, step.count)
    within = distances <= (sampler.tolerance or 0)
    if within.sum() >= at_least > 0:
        particles, distances = particles[within], distances[within]
    spent, rejected = sampler.simulations - search.began.simulations, sampler.rejected - search.began.rejected
    sampler.worst_rejected_share = max(sampler.worst_rejected_share, rejected / max(spent, 1))
    if not len(particles):
        raise sampler.all_rejected(spent)
    found = _weighed(sampler, mixture, particles, gap, float(distances.max()), spent)
    if len(search.kept) <= step.count or not found.tolerance:
        return found
    pooled = particles + search.kept[~np.isin(search.kept.numbers, particles.numbers)]
    weights = tempering.normalised(_log_ratios(sampler, mixture, pooled.points) + sampler.log_likelihoods(pooled))
    return replace(found, pool=Sample(pooled, weights, gap(pooled.features)))


def so_far(sampler: Sampler, count: int) -> Generation | None:
    """The nearest simulations of a first generation that is not finished, in haste. The mark holds them all."""
    if not (search := sampler.mark.search) or not (search.kept or search.training):
        return None
    particles, distances, most = search.kept, search.distances, max(2, HURRIED_CELLS // sampler.width)
    if not particles:
        particles = search.training[np.arange(min(most, len(search.training)))]
        gap = distance.chosen(sampler.simulator, particles.points, particles.features)
        distances = _distances(sampler, gap, particles)
    particles, distances = _best(particles, distances, min(count, most))
    spent = sampler.mark.counts.simulations
    return _weighed(sampler, None, particles, lambda _: distances[:, None], float(distances.max()), spent)


def _train(sampler: Sampler, search: Search, mixture: Mixture | None, step: Step) -> Search:
    """Training simulations never become particles: a regression flatters the rows that it was fitted to."""
    if search.trained:
        return search
    affordable = min(step.simulations // 3, step.simulations // 8 + 4000, step.simulations - step.count)
    rows = min(affordable, TRAINING_ROWS, max(FIRST_BATCH, TRAINING_CELLS // sampler.width)) * sampler.chooses_distance
    mixture = mixture and replace(mixture, prior_share=0)  # far draws would steer the fit
    while (left := search.began.proposals + rows - sampler.proposals) > 0:
        search = replace(search, training=search.training + sampler.batch(mixture, min(left, sampler.most_rows)))
        _reached(sampler, search)
    return replace(search, trained=sampler.counts)


def _nearest(
    sampler: Sampler, search: Search, mixture: Mixture | None, gap: Gap, step: Step, room: int, at_least: int
) -> Search:
    began, end = search.trained or search.began, search.began.simulations + step.simulations
    count, allowed = step.count, end - began.simulations
    last_proposal = began.proposals + PROPOSALS_PER_SIMULATION * allowed
    while sampler.simulations < end and sampler.proposals < last_proposal:
        kept, distances, spent = search.kept, search.distances, sampler.simulations - began.simulations
        hits, is_full = int(np.count_nonzero(distances <= (sampler.tolerance or 0))), len(kept) == room
        is_hopeless = sampler.tolerance is not None and _is_hopeless(hits, at_least, spent, allowed)
        if hits >= count or (is_full and is_hopeless):
            break
        cutoff = distances.max() if is_full else np.inf
        needed = (count - hits) * spent // (hits + 1) + FIRST_BATCH // 4 if spent else max(count, FIRST_BATCH)
        needed = min(needed, max(8 * FIRST_BATCH, 2 * spent)) if spent else needed  # while the cutoff is loose
        rows = min(needed, allowed - spent, sampler.most_rows, max(64, BATCH_CELLS // sampler.width))
        batch = sampler.batch(mixture, rows, Region(gap, cutoff))
        fresh = _distances(sampler, gap, batch)
        nearer = np.flatnonzero(fresh < cutoff if is_full else fresh <= cutoff)
        kept, distances = _best(kept + batch[nearer], np.concatenate([distances, fresh[nearer]]), room)
        _reached(sampler, search := replace(search, kept=kept, distances=distances))
    return search


def _is_hopeless(hits: int, wanted: int, spent: int, allowed: int) -> bool:
    """Even the highest likely rate of hits would fall short. A tenth is spent regardless, on a nearer answer."""
    return 10 * spent >= allowed and (hits + 4 * hits**0.5 + 8) * allowed < wanted * spent


def _distances(sampler: Sampler, gap: Gap, particles: Particles) -> Floats:
    """They count as no less than the tolerance and ties go to the earliest, so all within it fare alike."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.maximum(distance.norms(gap(particles.features)), sampler.tolerance or 0.0)


def _best(particles: Particles, distances: Floats, count: int) -> tuple[Particles, Floats]:
    if len(particles) <= count:
        return particles, distances
    best = np.sort(distances.argsort(kind="stable")[:count])
    return particles[best], distances[best]


def _reached(sampler: Sampler, search: Search) -> None:
    sampler.set_mark(search)
    sampler.run.progress("simulating", sampler.simulations, sampler.budget)


def _weighed(
    sampler: Sampler, mixture: Mixture | None, particles: Particles, gap: Gap, tolerance: float, spent: int
) -> Generation:
    log_ratios, log_likelihoods = _log_ratios(sampler, mixture, particles.points), sampler.log_likelihoods(particles)
    if not np.isfinite((log_ratios + log_likelihoods).max()):
        message = "the likelihood of the other data is zero in every simulation that came near"
        raise InferenceError("all-simulations-rejected", message, hint="widen the priors, or raise `simulations`")
    weights = tempering.normalised(log_ratios + log_likelihoods)
    guide, power = tempering.tempered(log_ratios, log_likelihoods)
    draws = sampler.draws_of(particles)
    with np.errstate(over="ignore", invalid="ignore"):
        return Generation(particles, weights, gap(particles.features), draws, tolerance, spent, guide, power)


def _log_ratios(sampler: Sampler, mixture: Mixture | None, points: Floats) -> Floats:
    """Of the prior to the proposal."""
    if mixture is None:
        return np.zeros(len(points))
    log_ratios = sampler.simulator.log_prior(points).copy()
    for start in range(0, len(points), WEIGHED_AT_ONCE):
        sampler.workers.check()
        rows = slice(start, start + WEIGHED_AT_ONCE)
        log_ratios[rows] -= mixture.log_density(points[rows], log_ratios[rows])
    return log_ratios

"""The normal density of the data's summaries, with moments estimated from a batch of simulations at each point."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.abc import linear, summaries
from ppl.inference.abc.distance import Gap
from ppl.inference.abc.particles import Particles
from ppl.inference.abc.sampler import Sampler
from ppl.inference.protocols import Simulator
from ppl.memory import reserve

THINNEST = 1e-14  # variance at one point, against that over the pilot's points
FURTHEST = 1e50  # so that squares are finite


@dataclass(frozen=True)
class Estimates:
    """One for each point. Coordinates are those in which the point's own simulations are white."""

    log_likelihoods: Floats  # (point,), up to a constant
    data: Floats  # (point, summary)
    simulations: Floats  # (point, batch, summary)
    weights: Floats  # (point, batch), by the ordinary likelihood. 0 for a simulation that was rejected.
    thinnest: Floats  # (point,), the least variance in any direction
    particles: Particles
    nearest: Ints  # (point,), the row of `particles` that is most like the data


def gap_for(simulator: Simulator, training: Particles) -> Gap:
    """The user's summaries, or few data as they are, or else learned ones. Those that repeat others are left out."""
    learned = None
    if not simulator.has_summary and simulator.observed.size > simulator.size + 1:
        learned = summaries.learn(simulator, training.points, training.features, one_each=True)
    summarise = learned or (lambda features: features)
    target, values = summarise(simulator.observed[None]), summarise(training.features)
    centres, scales = summaries.centres_and_scales(values)
    tamed = np.arcsinh(np.clip((values - centres) / scales, -FURTHEST, FURTHEST) / summaries.FURTHEST)
    to_white = linear.whitening(linear.covariance(tamed, tamed, np.full(len(tamed), 1 / len(tamed))))
    kept = [np.flatnonzero(column)[-1] for column in to_white.T]
    return lambda features: np.clip(((summarise(features) - target) / scales)[:, kept], -FURTHEST, FURTHEST)


def estimate(sampler: Sampler, gap: Gap, points: Floats, batch: int) -> Estimates:
    """Ordinary terms may depend on what a simulation drew, so they weigh the moments as well as the density."""
    count, first = len(points) * batch, sampler.simulations
    reserve(8 * 6 * count * sampler.simulator.observed.size, f"{count:,} simulations at once")
    particles = sampler.simulate(points.repeat(batch, axis=0))
    rows, found = particles.numbers - first, gap(particles.features)
    size = found.shape[1]
    gaps, log_weights = np.zeros((len(points), batch, size)), np.full((len(points), batch), -np.inf)
    gaps[divmod(rows, batch)], log_weights[divmod(rows, batch)] = found, sampler.log_likelihoods(particles)

    units = np.nan_to_num(log_weights.max(axis=1, keepdims=True), neginf=0)
    weights = np.exp(log_weights - units)
    totals = np.maximum(weights.sum(axis=1, keepdims=True), 1)
    weights /= totals
    overlap = np.square(weights).sum(axis=1)  # one over the effective size
    usable = (overlap > 0) & (overlap < 1 / (size + 2))
    means = np.einsum("pb,pbs->ps", weights, gaps)
    gaps -= means[:, None]
    covariances = (gaps.mT * weights[:, None]) @ gaps / np.where(usable, 1 - overlap, 1)[:, None, None]
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, THINNEST * np.maximum(variances[:, -1:], 1))
    to_white = axes / np.sqrt(variances)[:, None]
    data, simulations = -np.einsum("ps,pst->pt", means, to_white), gaps @ to_white
    log_densities = -(np.log(variances) + data**2).sum(axis=1) / 2 + (units + np.log(totals / batch))[:, 0]
    nearest = (log_weights - np.square(simulations - data[:, None]).sum(axis=2) / 2).argmax(axis=1)
    return Estimates(
        log_likelihoods=np.where(usable, log_densities, -np.inf),
        data=data,
        simulations=simulations,
        weights=weights,
        thinnest=variances[:, 0],
        particles=particles,
        nearest=np.searchsorted(rows, batch * np.arange(len(points)) + nearest),
    )

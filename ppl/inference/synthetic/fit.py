"""The method `synthetic`: a short ABC run finds the posterior, and chains on the synthetic likelihood sample it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import InferenceError, OptionError
from ppl.inference.abc import kernel, reach, sequential, verdict
from ppl.inference.abc.distance import Gap
from ppl.inference.abc.particles import Particles
from ppl.inference.abc.sampler import Sampler
from ppl.inference.abc.search import TRAINING_CELLS
from ppl.inference.abc.workers import Stopped, Workers
from ppl.inference.protocols import Run, Simulator
from ppl.inference.synthetic import checks, likelihood
from ppl.inference.synthetic.chains import Chains, points_of
from ppl.memory import reserve
from ppl.results.posterior import Posterior

BUDGET, PYTHON_BUDGET, LEAST_BUDGET_PER_CHAIN = 10_000_000, 1_000_000, 50_000
PILOT, TRAINING = 60_000, 20_000  # simulations, at most
WARMUP = (50, 100)  # sweeps, after each run of which the proposal is fitted afresh
FIRST_DRAWS, MORE_DRAWS, MOST_DRAWS = 500, 250, 5000
STAGES = 4  # estimates in a sweep of one chain
LEAST_BATCH, MOST_NOISE = 40, 1.0  # the noise is the sd of the log-likelihood (Doucet and others 2015)
PROBES, REPEATS, CHECKED_BATCH = 5, 12, 2000
GRACE_SECONDS = 0.5


def fit(
    simulator: Simulator, run: Run, *, chains: int = 4, draws: int | None = None, simulations: int | None = None
) -> Posterior:
    """`draws` from each chain, or with none as many as converge, within a budget of `simulations`."""
    budget = simulations or (PYTHON_BUDGET if simulator.external else BUDGET)
    _check_request(simulator, chains, budget)
    reserve(8 * 3 * chains * (draws or MOST_DRAWS) * (simulator.size + simulator.observed.size), "the chains' draws")
    with Workers(run) as workers, OneThread():
        sampler = Sampler(simulator, run, workers, budget, None)
        try:
            pilot, gap, particles, unreached = _explore(sampler, chains)
            most = 0 if unreached else budget // (STAGES * chains * (sum(WARMUP) + (draws or 2 * FIRST_DRAWS)))
            batch, noise = _tune(sampler, gap, particles.points[chains:], most)
            group = Chains(sampler, gap, batch, particles[:chains])
            fitted = _warm_up(group, pilot)
        except Stopped:
            raise InferenceError("interrupted", "the fit was stopped before it had any draws") from None
        kept, problems, interrupted = [group.current], [], True
        with suppress(Stopped):
            for sweep in _sweeps(group, [fitted, fitted, pilot], draws or (FIRST_DRAWS if unreached else None)):
                kept.append(sweep)
            problems, interrupted = list(_examine(group, kept, unreached)), False
        with workers.allowing(GRACE_SECONDS):
            return _posterior(group, kept[1:] or kept, problems, noise, interrupted)


def _check_request(simulator: Simulator, chains: int, budget: int) -> None:
    if simulator.reduced.any():
        message = "`synthetic` needs the data or their summaries, and the program reduces them to a distance"
        raise OptionError("no-synthetic-likelihood", message, hint="remove `distance=`, or use the method `abc`")
    if budget < (least := LEAST_BUDGET_PER_CHAIN * chains):
        message = f"`synthetic` needs at least {least:,} simulations for {chains} chains"
        raise OptionError("too-few-simulations", message, hint="raise `simulations`, or use the method `abc`")


def _explore(sampler: Sampler, chains: int) -> tuple[kernel.Mixture, Gap, Particles, bool]:
    """A proposal, the summaries, starts and then probes, and whether the data are out of reach."""
    simulator, generator = sampler.simulator, np.random.default_rng(sampler.run.seed)
    last = sequential.pilot(sampler, min(PILOT, sampler.budget // 8))
    mixture = sequential.proposal(simulator, last)
    if mixture is None:
        raise _no_likelihood("too few simulations came near the data to start from")
    proposed = mixture.draw(min(TRAINING, sampler.budget // 16, TRAINING_CELLS // simulator.observed.size), generator)
    training = last.particles + sampler.simulate(proposed[np.isfinite(simulator.log_prior(proposed))])
    with np.errstate(over="ignore", invalid="ignore"):
        gap = likelihood.gap_for(simulator, training)
    chosen = generator.choice(len(last.weights), chains + PROBES, p=last.weights)
    return mixture, gap, last.particles[chosen], reach.misses_data(sampler, last)


def _tune(sampler: Sampler, gap: Gap, probes: Floats, most: int) -> tuple[int, float]:
    """The least batch whose estimates are steady enough at the best probe, and their noise."""
    size = gap(sampler.simulator.observed[None]).shape[1]
    if size == 0:
        raise _no_likelihood("the simulations do not vary")
    batch = max(LEAST_BATCH, 4 * size)
    while True:
        estimates = likelihood.estimate(sampler, gap, probes.repeat(REPEATS, axis=0), batch)
        heights = estimates.log_likelihoods.reshape(len(probes), REPEATS)
        possible = np.isfinite(heights).all(axis=1)
        # Where the data are unlikely the estimates are noisy, but the chains do not stay there.
        best = heights[possible][np.argsort(-heights[possible].mean(axis=1))[:3]]
        noise = float(np.median(best.std(axis=1, ddof=1))) if len(best) else np.inf
        if len(best) and estimates.thinnest.max() < 100 * likelihood.THINNEST:
            raise _no_likelihood("a summary, or a combination of them, has no noise")
        if noise <= MOST_NOISE or batch >= most:
            if not len(best):
                raise _no_likelihood("too few of the simulations at one point count, to estimate their covariance")
            return batch, noise
        batch = min(2 * batch, most)


def _warm_up(group: Chains, pilot: kernel.Mixture) -> kernel.Mixture:
    fitted = pilot
    for length in WARMUP:
        sweeps = list(_sweeps(group, [fitted, fitted, pilot], length)) or [group.current]
        points = points_of(sweeps[len(sweeps) // 5 :]).reshape(-1, group.sampler.simulator.size)
        points = points[:: -(-len(points) // sequential.MOST_SHAPING)]
        even = np.full(len(points), 1 / len(points))
        found = kernel.mixture_round(points, even, group.sampler.simulator.log_prior(points))
        if found is not None and found.to_white.shape == pilot.to_white.shape:  # else the chains hardly moved
            fitted = found
    group.moves = group.proposals = 0
    return fitted


def _sweeps(group: Chains, mixtures: Sequence[kernel.Mixture], count: int | None) -> Iterator[Particles]:
    """So many, or with no count until the chains converge. Either way the budget may end them."""
    sampler = group.sampler
    done: list[Particles] = []
    end = sampler.budget - PROBES * CHECKED_BATCH - STAGES * len(group.current) * group.batch
    while len(done) < (count or MOST_DRAWS) and sampler.simulations <= end:
        sampler.workers.check()
        done.append(group.sweep(mixtures))
        yield done[-1]
        is_due = count is None and len(done) >= FIRST_DRAWS and len(done) % MORE_DRAWS == 0
        if is_due and checks.mixing(sampler.simulator, points_of(done)).converged:
            return


def _examine(group: Chains, kept: Sequence[Particles], unreached: bool) -> Iterator[str]:
    points = points_of(kept).reshape(-1, group.sampler.simulator.size)
    probes = points[(2 * np.arange(PROBES) + 1) * len(points) // (2 * PROBES)]
    estimates = likelihood.estimate(group.sampler, group.gap, probes, CHECKED_BATCH)
    if unreached or checks.misses_data(estimates):
        yield checks.UNREACHED
    yield from checks.of_shape(estimates)


def _posterior(
    group: Chains, kept: Sequence[Particles], problems: list[str], noise: float, interrupted: bool
) -> Posterior:
    sampler, chains = group.sampler, len(group.current)
    mixing = checks.mixing(sampler.simulator, points_of(kept))
    if interrupted:
        problems = ["The fit was interrupted, so its summaries were not checked. Run it to its end."]
    try:
        draws = sampler.draws_of(kept[0].followed_by(kept[1:]))
    except Stopped:
        raise InferenceError("interrupted", "the fit was stopped before its draws could be replayed") from None
    sampler.worst_rejected_share = max(sampler.worst_rejected_share, sampler.rejected / sampler.simulations)
    figures = {"rhat": mixing.rhat, "ess_bulk": mixing.ess_bulk, "ess_tail": mixing.ess_tail}
    return Posterior(
        draws={name: each.reshape(len(kept), chains, *each.shape[1:]).swapaxes(0, 1) for name, each in draws.items()},
        diagnostics={
            **{name: value for name, value in figures.items() if np.isfinite(value)},
            "simulations": sampler.simulations,
            "summaries": group.gap(sampler.simulator.observed[None]).shape[1],
            "batch": group.batch,
            "noise": noise,
            "acceptance_rate": group.moves / max(group.proposals, 1),
        },
        problems=(*problems, *checks.of_chains(sampler.simulator, mixing), *verdict.rejections(sampler)),
        is_markov_chain=True,
        interrupted=interrupted,
    )


def _no_likelihood(cause: str) -> InferenceError:
    hint = "use the method `abc`, which needs no density"
    return InferenceError("no-synthetic-likelihood", f"there is no synthetic likelihood: {cause}", hint=hint)

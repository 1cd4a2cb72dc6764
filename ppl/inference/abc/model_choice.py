"""The chance that each of several simulators comes within one tolerance of the data, by importance sampling.

Summaries that suffice for each model's unknowns need not tell the models apart (Robert, Cornuet, Marin and Pillai
2011). So the distance also has summaries that are learned to do that (Prangle, Fearnhead and others 2014).
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import InferenceError
from ppl.inference.abc import distance, odds, summaries, tempering
from ppl.inference.abc.kernel import Mixture, mixture_round
from ppl.inference.protocols import Run, Simulator

BUDGET, PYTHON_BUDGET, LEAST_BUDGET = 200_000, 20_000, 2000  # simulations of each model
PILOTS, PILOT_SHARE, PILOT_CELLS = 4, 0.04, 2**21
BATCH_ROWS, BATCH_CELLS = 2**12, 2**20
PARENTS, MOST_PARENTS = 1 / 12, 1000  # of a pilot's simulations
MODEL_SCALE = 4  # brings the summaries that tell models apart to about the units of a log Bayes factor
POOLED_SHARE, POOLED_CELLS = 1 / 8, 2**22  # of a model's simulations, for the checks
HITS_FOR_ROOT = 3  # so many times the root of the last round's simulations fall within the tolerance


@dataclass(frozen=True)
class Candidate:
    simulator: Simulator
    columns: Ints  # its features, in the order of the first candidate's
    start: Floats | None  # draws from its posterior, if they are at hand


@dataclass(frozen=True)
class Chance:
    log: float
    error: float  # of the log
    hits: int


@dataclass(frozen=True)
class Choice:
    tolerance: float
    simulations: int  # of each model
    chances: list[Chance]
    nearer: list[Chance]  # within the tolerance that a quarter of the hits meet
    regressed: list[odds.Odds | None]  # a second opinion on each against the best
    is_atypical: bool  # the data are unlike the best one's near simulations


@dataclass(frozen=True)
class _Batch:
    points: Floats
    features: Floats
    log_weights: Floats

    def __getitem__(self, rows: Bools) -> "_Batch":
        return _Batch(*(values[rows] for values in vars(self).values()))


def choose(candidates: Sequence[Candidate], run: Run, simulations: int | None, tolerance: float | None) -> Choice:
    """A given tolerance is on the plain Euclidean distance between features."""
    is_external = any(each.simulator.external for each in candidates)
    budget = max(simulations or (PYTHON_BUDGET if is_external else BUDGET), LEAST_BUDGET)
    observed = candidates[0].simulator.observed
    pilot = min(int(PILOT_SHARE * budget), max(1000, PILOT_CELLS // observed.size))
    seeds = np.random.SeedSequence(run.seed).generate_state(len(candidates)).tolist()
    mixtures = [
        None if each.start is None else _round(each, each.start, np.zeros(len(each.start))) for each in candidates
    ]
    gap = distance.plain(observed)
    with np.errstate(over="ignore", invalid="ignore"):
        for first in range(0, PILOTS * pilot, pilot):
            numbers = np.arange(first, first + pilot)
            batches = [_simulate(*each, numbers) for each in zip(candidates, mixtures, seeds, strict=True)]
            for each, batch in zip(candidates, batches, strict=True):
                if not len(batch.points):
                    message = f"none of {pilot:,} simulations of one of the models gave finite values"
                    raise each.simulator.why_rejected() or InferenceError("all-simulations-rejected", message)
            gap = gap if tolerance is not None else _shared_gap(candidates[0].simulator, batches)
            moved = (_nearer(*each, gap, tolerance or 0) for each in zip(candidates, batches, strict=True))
            mixtures = [new or old for new, old in zip(moved, mixtures, strict=True)]
        share = min(POOLED_SHARE, POOLED_CELLS / (budget * observed.size))
        radius = min(float(np.quantile(distance.norms(gap(each.features)), share, method="lower")) for each in batches)
    radius = radius if tolerance is None else -math.inf
    step = max(256, min(BATCH_ROWS, BATCH_CELLS // observed.size))
    pieces = [np.arange(first, min(first + step, budget)) for first in range(PILOTS * pilot, budget, step)]
    # A user's function need not be safe to call from two threads.
    with ThreadPoolExecutor(1 if is_external else run.cores) as pool:
        found = [
            list(pool.map(partial(_measured, partial(_simulate, *each), gap, radius), pieces))
            for each in zip(candidates, mixtures, seeds, strict=True)
        ]
    results = [np.hstack([figures for figures, _ in each]) for each in found]
    count, pooled = budget - PILOTS * pilot, np.sort(np.concatenate([distances for distances, _ in results]))
    if tolerance is None:
        tolerance = float(pooled[: int(HITS_FOR_ROOT * math.sqrt(count))][-1])
    nearer = float(pooled[pooled.searchsorted(tolerance, "right") // 4])
    chances, closer = ([_chance(logs[gaps <= limit], count) for gaps, logs in results] for limit in (tolerance, nearer))
    if not tolerance:
        return Choice(tolerance, budget, chances, closer, [None] * len(chances), is_atypical=False)
    pools = [_pool([near for _, near in each], gap) for each in found]
    simulator, best = candidates[0].simulator, pools[int(np.argmax([each.log for each in chances]))]
    regressed = [None if each is best else odds.at_the_data(simulator, each, best) for each in pools]
    return Choice(tolerance, budget, chances, closer, regressed, odds.is_atypical(simulator, best))


def _pool(batches: Sequence[_Batch], gap: distance.Gap) -> odds.Pool | None:
    points, features, log_weights = map(np.concatenate, zip(*(vars(each).values() for each in batches), strict=True))
    if not len(points):
        return None
    return odds.Pool(features, gap(features), tempering.normalised(log_weights), np.logaddexp.reduce(log_weights))


def _simulate(candidate: Candidate, mixture: Mixture | None, seed: int, numbers: Ints) -> _Batch:
    """One proposal for each number. Those outside the prior, and those rejected, have no weight and are left out."""
    simulator, generator = candidate.simulator, np.random.default_rng([seed, int(numbers[0])])
    points = simulator.from_prior(seed, numbers)
    cells = np.floor(points[:, simulator.discrete])
    points[:, simulator.discrete] = cells + generator.random(cells.shape)
    if mixture:
        is_near = generator.random(len(points)) >= mixture.prior_share
        points[is_near] = mixture.draw(int(is_near.sum()), generator)
    log_priors = simulator.log_prior(points)
    inside = np.isfinite(log_priors)
    points, numbers, log_priors = points[inside], numbers[inside], log_priors[inside]
    log_weights = log_priors - mixture.log_density(points, log_priors) if mixture else np.zeros(len(points))
    rows, width = simulator.simulate(points, seed, numbers), simulator.observed.size
    if simulator.external:
        log_weights += simulator.external.unpack(rows[:, width:])[0]
    elif simulator.has_likelihood:
        log_weights += simulator.log_likelihood(points, seed, numbers)
    features = rows[:, candidate.columns]
    live = np.isfinite(features).all(axis=1) & np.isfinite(log_weights)
    return _Batch(points[live], features[live], log_weights[live])


def _measured(
    simulate: Callable[[Ints], _Batch], gap: distance.Gap, radius: float, numbers: Ints
) -> tuple[Floats, _Batch]:
    """The distances over the log-weights, and the simulations within the radius."""
    with np.errstate(over="ignore", invalid="ignore"):
        batch = simulate(numbers)
        distances = distance.norms(gap(batch.features)) if len(batch.points) else np.empty(0)
    return np.stack([np.nan_to_num(distances, nan=np.inf), batch.log_weights]), batch[distances <= radius]


def _shared_gap(first: Simulator, batches: Sequence[_Batch]) -> distance.Gap:
    """Few features are matched as they are, which loses nothing."""
    features = np.concatenate([each.features for each in batches])
    if first.observed.size <= max(each.points.shape[1] for each in batches) + len(batches):
        return distance.rescaled(first.observed, features)
    labels = np.eye(len(batches)).repeat([len(each.points) for each in batches], axis=0)[:, 1:]
    tasks = [(labels, features), *((each.points, each.features) for each in batches)]
    scales = [MODEL_SCALE, *[1] * len(batches)]
    found = [summaries.learn(first, *task, one_each=True) for task in tasks]
    learned = [(scale, each) for scale, each in zip(scales, found, strict=True) if each]
    if not learned:
        return distance.rescaled(first.observed, features)

    def summarise(features: Floats) -> Floats:
        return np.hstack([scale * each(features) for scale, each in learned])

    target = summarise(first.observed[None])
    return lambda features: summarise(features) - target


def _nearer(candidate: Candidate, batch: _Batch, gap: distance.Gap, tolerance: float) -> Mixture | None:
    distances = np.maximum(distance.norms(gap(batch.features)), tolerance)
    best = distances.argsort(kind="stable")[: min(MOST_PARENTS, math.ceil(PARENTS * len(distances)))]
    return _round(candidate, batch.points[best], batch.log_weights[best])


def _round(candidate: Candidate, points: Floats, log_weights: Floats) -> Mixture | None:
    weights = np.exp(log_weights - log_weights.max())
    return mixture_round(points, weights / weights.sum(), candidate.simulator.log_prior(points))


def _chance(log_weights: Floats, count: int) -> Chance:
    if not len(log_weights):
        return Chance(-math.inf, math.nan, 0)
    weights = np.exp(log_weights - log_weights.max())
    variance = np.square(weights / weights.sum()).sum() - 1 / count
    return Chance(float(log_weights.max() + math.log(weights.sum() / count)), math.sqrt(max(variance, 0)), len(weights))

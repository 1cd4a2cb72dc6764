"""The method `gibbs`: discrete and conjugate unknowns are redrawn from their conditionals, and NUTS moves the rest."""

from dataclasses import replace
from functools import partial

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.conditionals import Conditionals
from ppl.inference.kernels.alternation import Alternation
from ppl.inference.kernels.chains import Draws, Metric
from ppl.inference.mcmc import driver, nuts
from ppl.inference.mcmc.warmup import warm_up
from ppl.inference.protocols import Run
from ppl.inference.start import NEGLIGIBLE, Starts, far_apart, find_starts
from ppl.inference.symmetry import aligned
from ppl.results.posterior import Posterior

FEWEST_SCOUTS, MOST_SCOUTS = 16, 64
SCOUTING_WORK = 2e8  # more than the fewest are sent only if they cost less than this
SCOUT_WARMUP, SCOUT_DRAWS, SCOUT_DEPTH = 50, 20, 6
REPAIRS = (0, 2, 20, 200)  # sweeps, between looks at which guesses are valid
RESIDUES = 60  # values are told apart by their remainder


def fit(
    model: Conditionals,
    run: Run,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    target_accept: float = 0.8,
    max_depth: int = 10,
) -> Posterior:
    driver.reserve_draws(model, chains, draws, warmup)
    group = Alternation(model, run, chains, thin)
    nuts.configure(group, target_accept, max_depth)
    if model.discrete.any():
        starts, scouted = _scout(model, run, chains, group.work_per_draw / chains)
    else:
        starts, scouted = find_starts(model, run, chains, align=True), None
        starts = replace(starts, scale=starts.scale[group.moving])
    outcome = driver.sample(group, partial(_estimate, group), draws, warmup, gradients=True, starts=starts)
    posterior = driver.to_posterior(
        group,
        outcome,
        nuts.STATISTICS if group.size else ("lp",),
        gradients=group.gradients + outcome.start_gradients,
        sweeps=group.sweeps,
        thin=int(group.records["thinning"][0]),
    )
    diagnostics = {**posterior.diagnostics, "conjugate": model.conjugates}
    if not group.size:
        diagnostics |= dict.fromkeys(("step_size", "acceptance_rate", "metric"))
    if outcome.aligned and scouted is not None:
        scouted = aligned(outcome.aligned, scouted, like=outcome.draws.points)
    trap = None if scouted is None or outcome.interrupted else _trap(outcome.draws.points, scouted, model)
    return replace(posterior, diagnostics=diagnostics, problems=(trap,) if trap else posterior.problems)


def _estimate(chains: Alternation, window: Draws) -> Metric:
    return nuts.estimate_metric(chains, "auto", window) if chains.size else chains.metric


def _scout(model: Conditionals, run: Run, count: int, draw_work: float) -> tuple[Starts, Floats]:
    """Many short chains from scattered guesses. Of those that end near the best, the farthest apart are the starts.

    It also gives the last draws of all those, to be compared with what the real chains find.
    """
    affordable = SCOUTING_WORK / (draw_work * (SCOUT_WARMUP + SCOUT_DRAWS))
    scouts = Alternation(model, run, int(np.clip(affordable, FEWEST_SCOUTS, MOST_SCOUTS)), 1)
    nuts.configure(scouts, 0.8, SCOUT_DEPTH)
    guesses = _valid_guesses(model, run, scouts.count)
    points, scale = _near_peaks(model, run, guesses) if scouts.size else (guesses, np.ones(model.size))
    scouts.move_to(points)
    scouts.use(Metric(scale[scouts.moving]))
    warm_up(scouts, partial(_estimate, scouts), SCOUT_WARMUP, 0, gradients=True)
    last = scouts.advance(SCOUT_DRAWS, "finding a start")
    run.check()
    symmetries = model.symmetries(np.vstack([last.points[:4, -1], guesses[:4]]))
    good = aligned(symmetries, last.points[_near_best(last, model)])
    spread = good.std(axis=(0, 1))
    chosen = far_apart(good.mean(axis=1) / np.where(spread > 0, spread, 1), count)
    return Starts(good[chosen, -1], scouts.metric.scale, scouts.gradients, symmetries=symmetries), good


def _near_peaks(model: Conditionals, run: Run, guesses: Floats) -> tuple[Floats, Floats]:
    """Points and their scale. Steps that alternate with the states climb slowly, and stall in poor modes."""
    points, scale = guesses.copy(), np.ones(model.size)
    if model.marginal:
        starts = find_starts(model.marginal, run, 4, align=True)
        points[:, ~model.discrete] = np.resize(starts.points, (len(points), model.marginal.size))
        points, scale[~model.discrete] = model.swept(points, run.seed, REPAIRS[1]), starts.scale
    return np.where(np.isfinite(model.log_density(points))[:, None], points, guesses), scale


def _near_best(last: Draws, model: Conditionals) -> Ints:
    """The scouts that stand nearly as high as any, or in a region with nearly as much mass, from the highest down."""
    heights = last.statistics["lp"]
    levels, margin = heights.mean(axis=1), NEGLIGIBLE + 3 * np.median(heights.std(axis=1))
    masses = levels + np.log(np.maximum(last.points[:, :, ~model.discrete].std(axis=1), 1e-30)).sum(axis=1)
    order = np.argsort(-levels, kind="stable")
    is_near: Bools = (levels >= levels.max() - margin) | (masses >= masses.max() - margin)
    return order[is_near[order]]


def _valid_guesses(model: Conditionals, run: Run, count: int) -> Floats:
    generator = np.random.default_rng(run.seed)
    tried, found = np.empty((0, model.size)), np.empty((0, model.size))
    for radius in (2.0, 0.1, 10.0, 100.0):
        guesses = _guesses(model, 2 * count, radius, generator)
        tried = np.vstack([tried, guesses])
        for sweeps in REPAIRS:
            run.check()
            guesses = model.swept(guesses, int(generator.integers(2**63)), sweeps)
            valid = np.isfinite(model.log_density(guesses))
            if valid.mean() > 0.9 or (sweeps >= 20 and valid.any()):
                break
        found = np.vstack([found, guesses[valid]])
        if len(found) >= count:
            break
    if not len(found):
        raise model.why_zero(tried)
    return found[np.arange(count) % len(found)]


def _guesses(model: Conditionals, count: int, radius: float, generator: np.random.Generator) -> Floats:
    """Every other one is from the prior. The rest pay it no heed, since the data may favour what it makes rare."""
    (lowest, highest), shape = model.bounds, (count, model.size)
    guesses = generator.uniform(-radius, radius, shape)
    guesses = np.where(model.discrete, np.abs(guesses), guesses)
    if (prior := model.from_prior(count, int(generator.integers(2**63)))) is not None:
        prior = np.where((np.abs(prior) < 1e15).all(axis=1, keepdims=True), prior, guesses)
        guesses = np.where(model.discrete, prior, guesses)
    guesses = np.where(np.isnan(lowest), guesses, lowest + (highest + 1 - lowest) * generator.random(shape))
    if prior is not None:
        guesses[::2] = prior[::2]
    return np.where(model.discrete, np.floor(guesses), guesses)


def _trap(kept: Floats, scouted: Floats, model: Conditionals) -> str | None:
    """Two chains with no value of a discrete unknown in common, or a scout that had none in common with any."""
    if kept.shape[1] < driver.FEWEST_DRAWS or max(kept.max(), scouted.max(), -kept.min(), -scouted.min()) > 2**53:
        return None  # there are too few draws to tell, or the chains have run away, which the other checks report
    positions = np.flatnonzero(model.discrete)
    seen, by_scouts = (np.array([_values_seen(each[:, positions]) for each in group]) for group in (kept, scouted))
    apart = ((by_scouts & np.bitwise_or.reduce(seen)) == 0).any(axis=0)
    for own in seen:
        apart |= ((seen & own) == 0).any(axis=0)
    if not apart.any():
        return None
    coordinate = model.coordinate(int(positions[apart.argmax()]))
    return (
        f"The chains are trapped: those that started apart never share a value of {coordinate}, "
        "so the weight of each is unknown. Changing one unknown at a time cannot cross a hard "
        "constraint, or pass between distant modes. Define one unknown from the others in place of a constraint, "
        "order any labels that can be swapped, or use a method that sums the discrete unknowns out."
    )


def _values_seen(draws: Floats) -> Ints:
    """A set of bits for each column."""
    bits: Ints = np.bitwise_or.reduce(1 << draws.astype(np.int64) % RESIDUES)
    return bits

"""The method `smc`: particles go from the prior to the posterior as the likelihood's power rises from 0 to 1.

It is the sampler of Del Moral, Doucet and Jasra (2006). The particles live on islands, which share their powers and
their tuning, but no ancestors. So each island gives an estimate of its own, and their scatter gives the errors.
Where the posterior is near enough to a Gaussian, bridge sampling from the last particles gives a far better evidence,
which no lag along the way can bias.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.errors import InferenceError
from ppl.inference.evidence import bridge
from ppl.inference.evidence.modes import missed_mode
from ppl.inference.evidence.moves import Mover, Particles, floored, tamed
from ppl.inference.evidence.weigher import BLOCK_VALUES, BUDGET, LEAST_ESS, FromPrior, Weigher, log_sum, weighing
from ppl.inference.importance import effective_size
from ppl.inference.protocols import Halted, Run
from ppl.memory import reserve
from ppl.results.posterior import Posterior

ISLANDS = 20
FEWEST, FIRST, MOST = 500, 4000, 128_000  # particles
DEAR = 1000  # the work in one evaluation, past which the first run has half as many
MOST_VALUES, COPIES = 2**23, 16  # growth stops before the particles hold more, and moves hold so many times as much
KEPT_SHARE = 0.7  # of the effective size, at each rise of the power
WANTED_ERROR, WORST_ERROR, WANTED_ESS = 0.1, 0.25, 1000


@dataclass(frozen=True)
class Population:
    points: Floats  # (island, particle, size)
    log_evidences: Floats  # (island,)
    powers: int
    start_error: float  # of the share of the prior that is possible
    sizes: Floats | None = None  # `effective_sizes`, once the power has reached 1
    bridged: tuple[float, float] | None = None  # a log evidence and its error, if they are the better

    @property
    def is_finished(self) -> bool:
        return self.sizes is not None

    @property
    def ess(self) -> float:
        return 0.0 if self.sizes is None else float(self.sizes.min())

    @property
    def shares(self) -> Floats:
        return np.exp(self.log_evidences - log_sum(self.log_evidences))

    @property
    def log_evidence(self) -> float:
        return self.bridged[0] if self.bridged else log_sum(self.log_evidences) - math.log(ISLANDS)

    @property
    def error(self) -> float:
        """The islands' is by the jackknife, which grows as it should when one outweighs the rest."""
        if self.bridged:
            return self.bridged[1]
        without = np.log1p(-np.minimum(self.shares, 1 - 1e-15))
        return math.sqrt(round((ISLANDS - 1) * without.var() + self.start_error**2, 16))

    def in_turns(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Points and weights. The islands take turns in no fixed order, so any first few or every nth is fair."""
        length = self.points.shape[1]
        islands = random.permuted(np.tile(np.arange(ISLANDS), (length, 1)), axis=1).ravel()
        return self.points[islands, np.arange(length).repeat(ISLANDS)], np.maximum(self.shares, 1e-300)[islands]

    def effective_sizes(self, discrete: Bools, run: Run) -> Floats:
        """For each coordinate, how many independent draws would pin it down as well as the islands do."""
        sizes, width = np.empty(len(discrete)), 1 + BLOCK_VALUES // self.points[:, :, 0].size
        for first in range(0, len(discrete), width):
            run.check()
            some = slice(first, first + width)
            sizes[some] = self._effective_sizes(self.points[:, :, some], discrete[some])
        return sizes

    def _effective_sizes(self, points: Floats, discrete: Bools) -> Floats:
        rows = points.reshape(-1, len(discrete))
        values, shares = tamed(floored(rows, discrete)).reshape(points.shape), self.shares
        values -= shares @ values.mean(axis=1)
        noise = shares**2 / np.maximum(1 - shares, 1e-15) @ values.mean(axis=1) ** 2
        sizes = np.where(noise > 1e-20, shares @ np.square(values).mean(axis=1) / noise, np.inf)
        return np.asarray(np.minimum(sizes, len(rows) / ISLANDS / (shares @ shares)))


def fit(model: FromPrior, run: Run, *, draws: int | None = None) -> Posterior:
    with weighing(model, run) as weigher:
        count = max(FEWEST, draws or (FIRST if weigher.row_work < DEAR else FIRST // 2))
        population = _temper(weigher, count)
        while not draws and population.is_finished and (count := _more(population, weigher)):
            try:
                larger = _temper(weigher, count)
            except Halted:
                break
            if not larger.is_finished:
                break
            population = larger
        points, weights = (each[:draws] for each in population.in_turns(weigher.random))
        problems = _problems(population, weigher, "Leave `draws` unset" if draws else "Set more `draws`")
    diagnostics = {
        "log_evidence_error": population.error if population.is_finished else None,
        "ess": min(population.ess, len(points)) if population.is_finished else None,
        "evidence_by": "bridge" if population.bridged else "tempering",
        "temperatures": population.powers,
        "evaluations": weigher.evaluations,
        "gradients": weigher.gradients,
    }
    return Posterior(
        model.constrain(points[None]),
        diagnostics,
        tuple(problems),
        weights / weights.sum(),
        log_evidence=population.log_evidence if population.is_finished else None,
        interrupted=run.stop.is_set(),
    )


def _temper(weigher: Weigher, count: int) -> Population:
    length, size = -(-count // ISLANDS), weigher.model.size
    reserve(8.0 * COPIES * ISLANDS * length * (size + 2), f"{count:,} particles")
    particles, log_share, start_error = _possible(weigher, length)
    mover, log_evidences, power, powers = Mover(weigher), np.full(ISLANDS, log_share), 0.0, 0
    try:
        while power < 1:
            if (powers := powers + 1) > 200 + 100 * math.sqrt(size):
                raise _stalled(weigher, particles, power)
            rise = _next_rise(particles.log_likelihoods, 1 - power)
            power = 1.0 if rise == 1 - power else power + rise
            log_weights = rise * particles.log_likelihoods.reshape(ISLANDS, length)
            totals = np.array([log_sum(island) for island in log_weights])
            log_evidences += totals - math.log(length)
            ladder = (np.arange(length) + weigher.random.random((ISLANDS, 1))) / length
            cumulative = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
            picks = [sums.searchsorted(rungs * sums[-1]) for sums, rungs in zip(cumulative, ladder, strict=True)]
            picks = weigher.random.permuted(picks, axis=1) + length * np.arange(ISLANDS)[:, None]
            weigher.run.check()
            particles = particles[picks.ravel()]
            weigher.run.progress(f"tempering {ISLANDS * length:,} particles, at power {power:.2g}", powers, None)
            mover.move(particles, power)
        last = Population(particles.points.reshape(ISLANDS, length, size), log_evidences, powers, start_error)
        return _bridged(replace(last, sizes=last.effective_sizes(weigher.model.discrete, weigher.run)), weigher)
    except Halted:
        some = particles.points.reshape(ISLANDS, length, size)[:, : 1 + BLOCK_VALUES // (ISLANDS * size)]
        return Population(some, log_evidences, powers, start_error)


def _bridged(population: Population, weigher: Weigher) -> Population:
    """Half of the islands shape the Gaussian, and the others cross."""
    if weigher.model.discrete.any():
        return population
    try:
        found = bridge.estimate(weigher.model, np.hstack(np.split(population.points, 2)), weigher.run)
    except Halted:
        return population
    return replace(population, bridged=found) if found[1] < min(population.error / 3, WANTED_ERROR / 2) else population


def _possible(weigher: Weigher, length: int) -> tuple[Particles, float, float]:
    """Prior draws that the data allow, the log of their share, and its error. An island with too few repeats them."""
    parts, tried, found, wanted = [], 0, 0, ISLANDS * length
    while found < wanted and (tried < wanted or tried * weigher.row_work < BUDGET * (0.5 if found else 0.1)):
        batch = Particles(*weigher.draw(min(weigher.batch, max(wanted, tried))))
        parts.append(batch[np.flatnonzero(np.isfinite(batch.log_likelihoods))])
        tried, found = tried + len(batch.points), found + len(parts[-1].points)
        weigher.run.progress("drawing from the prior", found, wanted)
    if not found:
        raise weigher.why_zero()
    if found < ISLANDS:
        message = f"only {found} of {tried:,} draws from the prior meet the data and the conditions"
        hint = "build a rare condition into a distribution, with `Truncated`, or fit with `nuts` and use `ppl.evidence`"
        raise InferenceError("too-few-accepted", message, hint=hint)
    whole = Particles(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    weigher.run.check()
    rows = [np.resize(island, length) for island in np.array_split(np.arange(found), ISLANDS)]
    return whole[np.concatenate(rows)], math.log(found / tried), math.sqrt(1 / found - 1 / tried)


def _next_rise(log_likelihoods: Floats, most: float) -> float:
    """By bisection on its log, since a vague prior's likelihoods may span hundreds of orders of magnitude."""

    def is_gentle(rise: float) -> bool:
        return effective_size(rise * log_likelihoods) >= KEPT_SHARE * len(log_likelihoods)

    if is_gentle(most):
        return most
    low, high = -740.0, math.log(most)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if is_gentle(math.exp(middle)) else (low, middle)
    return math.exp(low)


def _more(population: Population, weigher: Weigher) -> int:
    """The particles for a larger run, or 0 if the checks pass or it would cost too much."""
    count, ess = ISLANDS * population.points.shape[1], population.ess
    if (shortfall := max((population.error / WANTED_ERROR) ** 2, WANTED_ESS / ess)) <= 1:
        return 0
    is_nearly_sound = population.error < 2 * WORST_ERROR and ess > LEAST_ESS / 4 and count <= FIRST
    affordable = max(BUDGET / weigher.work - 1, 4 * (is_nearly_sound and _is_rough(population.error, ess)))
    larger = min(count * min(max(1.5 * shortfall, 2), 8, affordable), MOST, MOST_VALUES / weigher.model.size)
    return int(larger) if larger >= 2 * count else 0


def _is_rough(error: float, ess: float) -> bool:
    return error > WORST_ERROR or ess < LEAST_ESS


def _problems(population: Population, weigher: Weigher, more: str) -> list[str]:
    model, rows, sizes = weigher.model, population.points.reshape(-1, weigher.model.size), population.sizes
    if sizes is None:
        return ["The fit was interrupted, with the particles only part of the way from the prior to the posterior."]
    if not weigher.run.stop.is_set() and _is_rough(population.error, sizes.min()):
        return [
            f"Separate groups of particles disagree, most of all on {model.coordinate(int(sizes.argmin()))}: the "
            f"effective sample size is {sizes.min():.0f} (at least {LEAST_ESS} is wanted) and the error of the log "
            f"evidence is {population.error:.2f} (at most {WORST_ERROR} is wanted). {more}, or fit with `nuts` and "
            "use `ppl.evidence`."
        ]
    try:
        weigher.run.check()
        missed = missed_mode(model, rows, weigher.run)
    except Halted:
        return ["The fit was interrupted before it was checked."]
    if missed:
        return [
            f"The posterior has a mode in {missed} that may hold real weight, and no particle "
            f"found it, so the evidence may be too low. {more}, or use priors that favour that region more."
        ]
    return weigher.edges.problems(rows)


def _stalled(weigher: Weigher, particles: Particles, power: float) -> InferenceError:
    farthest = weigher.model.coordinate(int(np.median(np.abs(particles.points), axis=0).argmax()))
    message = f"the likelihood's power stalled at {power:.2g}, with `{farthest.element}` far out in its prior"
    hint = "check that the likelihood, with any `factor`, cannot grow faster than the prior falls"
    return InferenceError("improper-posterior", message, farthest.place, hint)

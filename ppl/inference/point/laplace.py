"""The method `laplace`: the Gaussian that matches the posterior's mode and curvature on the unconstrained scale."""

import math
from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.errors import ModelError
from ppl.inference.gaussian import Dense
from ppl.inference.importance import effective_size
from ppl.inference.point import verdict
from ppl.inference.point.estimate import so_far
from ppl.inference.point.protocols import Estimable, Objective
from ppl.inference.point.search import searching
from ppl.inference.point.summit import Peak
from ppl.inference.protocols import Density, Halted, Run
from ppl.inference.shape import MOST_DENSE
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.checks import Verdict, judge, other_modes
from ppl.inference.vi.curvature import measure_shape
from ppl.inference.vi.families import FullRank, LowRank, Member
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.optimum import NEGLIGIBLE, Optimum
from ppl.inference.vi.sampling import JUDGED
from ppl.memory import reserve
from ppl.results.posterior import Posterior
from ppl.results.weights import log_mean

MOST_DRAWS, FEWEST_DRAWS, AMPLE_VALUES = 4000, 100, 2**24
AFFORDABLE = 2e10  # for the full checks, in the units of `Density.cost`
SCREENED, CLEAR_SHARE = 100, 0.8  # past that, so few draws will do if their effective size is this share of them
PROBES, MIRRORED = 64, 8


def fit(view: Estimable, run: Run, *, draws: int | None = None, starts: int | None = None) -> Posterior:
    objective, density = view.with_jacobian()
    count = draws or min(MOST_DRAWS, max(FEWEST_DRAWS, AMPLE_VALUES // objective.size))
    reserve(24.0 * count * objective.size, "the draws")
    generator = np.random.default_rng(run.seed)
    with searching(objective, run) as search:
        joint = Joint(density, run, search.threads)
        try:
            search.explore(starts)
            found = verdict.outcome(search, "posterior")
            gaussian = _gaussian(objective, joint, peak := found.peaks[0], generator)
            judged = _judged(joint, gaussian, count, generator)
        except Halted:
            return so_far(search, ensemble=False)
        gaps, points, log_ratios = verdict.rivals(search, peak, NEGLIGIBLE), judged.points, judged.log_ratios
    modes = [other_modes(objective.coordinate(int(gaps.argmax())), gaps.max())] if gaps.max() >= verdict.APART else []
    problems = [*verdict.unfinished(objective, peak), *modes, *judged.problems]
    by_weights = log_mean(log_ratios)
    log_evidence: float | None = peak.here.value + objective.size * math.log(2 * math.pi) / 2 + gaussian.root.log_volume
    if objective.size > MOST_DENSE:  # where the Gaussian has only part of the curvature
        log_evidence = None if problems else by_weights
    means = {} if judged.problems else _symmetric_means(density, gaussian.mean, points[:MIRRORED])
    figures = {name: value for name, value in judged.figures.items() if name != "elbo"}
    posterior = Posterior(
        {name: values[None] for name, values in density.constrain(points).items()},
        figures | {"starts": len(search.climbs), "gradients": search.gradients + joint.gradients},
        (*problems, *verdict.passed_over(objective, found, len(search.climbs), "posterior")),
        means={**means, **objective.further_means(means, is_point=False)},
    )
    if log_evidence is None or not view.is_normalised:
        return posterior
    noise = math.sqrt(max(0, 1 / effective_size(log_ratios) - 1 / len(log_ratios)))
    error = round(math.hypot(log_evidence - by_weights, noise), 6)
    return replace(
        posterior, log_evidence=log_evidence, diagnostics={**posterior.diagnostics, "log_evidence_error": error}
    )


def _symmetric_means(density: Density, centre: Floats, points: Floats) -> dict[str, Floats]:
    """Where each draw and its mirror image average to the centre, as on the real line, that is the exact mean."""
    means = {}
    for name, values in density.constrain(np.vstack([centre, points, 2 * centre - points])).items():
        one, other = np.split(values[1:] - values[0], 2)
        if (np.abs(one + other) <= 1e-7 * np.abs(one).max(axis=0)).all():
            means[name] = np.asarray(values[0])
    return means


def _gaussian(objective: Objective, joint: Joint, peak: Peak, generator: np.random.Generator) -> Member:
    _demand_curvature(objective, peak)
    mean, widths = peak.here.position, peak.widths
    if objective.size <= MOST_DENSE:
        assert peak.curvature
        return FullRank(mean, Dense(peak.curvature.root))
    moves = 1e-3 * widths * generator.choice([-1.0, 1.0], (PROBES, len(mean)))
    below, above = np.split(joint.value_and_gradient(np.vstack([mean - moves, mean + moves]))[1], 2)
    diagonal = ((below - above) / (2 * moves)).mean(axis=0)
    scale = np.where(diagonal * widths**2 > 0.05, diagonal**-0.5, widths)
    return LowRank.near(mean, measure_shape(joint, mean[None], scale, 1e-3, generator))


def _demand_curvature(objective: Objective, peak: Peak) -> None:
    if peak.curvature and len(peak.curvature.flat):
        which, fault = verdict.involved(peak.curvature), "is flat along"
        hint = "drop a term that repeats the others, or give it a prior with a peak, or use `nuts`"
    elif not peak.widths.all():
        which, fault = peak.widths == 0, "peaks on the boundary for"
        hint = "state a hard limit as the bound of a prior, or use `nuts`"
    elif peak.shape in ("creased", "blocked") or (objective.size <= MOST_DENSE and not peak.curvature):
        steepness = np.abs(peak.here.gradient * peak.widths)
        which, fault, hint = steepness == steepness.max(), "has no smooth peak in", "use `nuts`"
    else:
        return
    message = f"no Gaussian matches the posterior, which {fault} {verdict.named(objective, which)}"
    raise ModelError("no-curvature", message, objective.coordinate(int(which.argmax())).place, hint)


def _judged(joint: Joint, gaussian: Member, count: int, generator: np.random.Generator) -> Verdict:
    if JUDGED * joint.density.cost > AFFORDABLE:
        points = gaussian.draw(SCREENED, generator)
        log_ratios = joint.log_density(points) - gaussian.log_density(points)
        if np.isfinite(log_ratios).all() and (share := effective_size(log_ratios) / SCREENED) > CLEAR_SHARE:
            return Verdict(gaussian.draw(count, generator), (), {"ess": share * JUDGED}, log_ratios)
    return judge(joint, Optimum(Approximation.of(gaussian), unrest=gaussian.sd), count, True, generator)

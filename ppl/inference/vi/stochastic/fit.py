"""A stochastic fit from end to end: divide the unknowns, climb, draw from the result and judge it."""

import math
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Halted
from ppl.inference.vi.checks import improper, judge, other_modes, too_narrow
from ppl.inference.vi.families import FAMILIES, FamilyName, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.outcome import HURRIED_VALUES, INTERRUPTED, Outcome
from ppl.inference.vi.sampling import BLOCK_VALUES, JUDGED, LEAST_VALID, sample
from ppl.inference.vi.search import Optimum
from ppl.inference.vi.stochastic.approximation import Approximation
from ppl.inference.vi.stochastic.ascent import MOST_FULL_RANK, Ascent, Course, extents
from ppl.inference.vi.stochastic.audit import audit, overconfident, rough, unsettled, without_maximum
from ppl.inference.vi.stochastic.starts import Division

JUDGING_WORK = 1e10  # in the units of `Density.cost`: the most for the checks by importance ratios


def fit(joint: Joint, division: Division, asked: FamilyName | None, count: int) -> Outcome:
    size = len(division.spread)
    beyond: FamilyName = "mean-field" if division.is_amortized else "low-rank"
    family = choose_family(size, 0, asked or ("full-rank" if size <= MOST_FULL_RANK else beyond))
    climbing, drawing = np.random.default_rng(joint.run.seed).spawn(2)
    ascent = Ascent(joint, division, FAMILIES[family], climbing)
    figures: dict[str, Any] = {}
    try:
        course = ascent.run()
        points, problems = _judged(joint, division, ascent, course, count, figures, drawing)
    except Halted:
        if not ascent.best:
            raise
        course, problems = ascent.best, [INTERRUPTED]
        points = course.latest.draw(min(count, 1 + HURRIED_VALUES // course.latest.size), drawing)
    diagnostics = {
        "family": "amortized" if division.is_amortized else family if size else "mean-field",
        **figures,
        "elbo_trace": [each if math.isfinite(each) else None for each in course.trace],
        "gradients": joint.gradients + ascent.estimator.gradients,
        "iterations": ascent.steps,
    }
    if plate := division.plate:
        diagnostics |= {"plate": plate.name, "batch": plate.batch}
    encoder = {**course.latest.encoder, "shared": course.latest.centre[ascent.estimator.shared]}
    return Outcome(points, diagnostics, tuple(problems), encoder if division.is_amortized else {})


def _judged(
    joint: Joint,
    division: Division,
    ascent: Ascent,
    course: Course,
    count: int,
    figures: dict[str, Any],
    generator: np.random.Generator,
) -> tuple[Floats, list[str]]:
    """The draws and their problems. It adds to the figures as it finds them."""
    view, result, gaussian = division.view, course.latest, course.latest.gaussian
    if course.state == "runaway":
        worst = np.nan_to_num(extents(result), nan=np.inf).argmax()
        return result.draw(count, generator), [improper(view.coordinate(int(worst)))]
    found = audit(joint, result, generator)
    figures.update(elbo=found.elbo, misfit=float(found.misfits.max()))
    problems = without_maximum(joint, result) if len(result.points) else []
    problems = problems or unsettled(view, found, course.state == "unconverged")
    held = joint.holding(result.centre, result.spread)
    is_gaussian = len(result.spread) + len(result.points) == view.size
    if gaussian and is_gaussian and JUDGED * (view.cost + 100 * view.size) < JUDGING_WORK:
        optimum = Optimum(gaussian, found.elbo, "converged", found.residuals[result.spread], 0, tuple(ascent.rivals))
        drawn = sample(held, gaussian, count, generator)
        verdict = judge(held, optimum, drawn, generator)
        figures.update(elbo=drawn.elbo, pareto_k=verdict.pareto_k, ess=verdict.ess, misfit=verdict.misfit)
        points = np.tile(result.centre, (count, 1))
        points[:, result.spread] = drawn.points
        return points, [*problems, *verdict.problems]
    if gaussian:
        problems += other_modes(held.density, gaussian, ascent.rivals)
        problems += too_narrow(held.density, gaussian, ascent.shape) if ascent.shape else []
    problems += rough(view, found)
    is_checked = bool(found.dropped or result.tables)
    if result.tables:
        draws = _drawn(joint, result, max(100, min(2000, 8 * BLOCK_VALUES // view.size)), is_checked, generator)
        problems += overconfident(view, joint, draws, int(generator.integers(2**62)))
    return _drawn(joint, result, count, is_checked, generator), problems


def _drawn(joint: Joint, result: Approximation, count: int, is_checked: bool, generator: np.random.Generator) -> Floats:
    """If `is_checked`, only draws of positive density."""
    points, rows = np.empty((count, result.size)), min(JUDGED, max(1, BLOCK_VALUES // result.size))
    tried = found = 0
    while found < count:
        joint.run.check()
        block = result.draw(rows, generator)
        kept = (block[np.isfinite(joint.log_density(block))] if is_checked else block)[: count - found]
        points[found : found + len(kept)] = kept
        tried, found = tried + rows, found + len(kept)
        if found < min(count, LEAST_VALID * (tried - JUDGED)):
            raise joint.density.why_zero(block)
        joint.run.progress("drawing", found, count)
    return points

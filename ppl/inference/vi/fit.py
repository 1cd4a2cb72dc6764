"""The method `vi`: optimise a family, by exact steps or by noisy ones, draw from the result and judge it."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ppl.blas import OneThread
from ppl.errors import InferenceError
from ppl.inference.options import Names, check_names
from ppl.inference.protocols import Halted, Run
from ppl.inference.start import find_starts
from ppl.inference.vi.checks import Verdict, judge
from ppl.inference.vi.families import LEAST_PAIRS, FamilyName, FullRank, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.optimum import Optimiser
from ppl.inference.vi.protocols import Variational
from ppl.inference.vi.sampling import JUDGED
from ppl.inference.vi.search import Search
from ppl.memory import reserve
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.inference.vi.stochastic.ascent import Ascent

DRAWS, FEWEST_DRAWS, DRAWN_VALUES = 4000, 100, 2**23  # by default
HURRIED_VALUES = 2**21  # an interrupted fit draws no more than this many
STARTS = 8
LONGEST_TRACE = 2000
BATCH = 128  # by default, for an encoder
MANY, MOST_FROZEN_WORK = 200, 1.5e8  # unknowns, and for one value of the objective in the units of `Density.cost`
WEIGHING_WORK = 1e10  # the most for importance ratios after noisy steps
SURVEY_WORK = 3e9  # for the choice of a form
FIGURES = ("elbo", "pareto_k", "ess", "misfit")
INTERRUPTED = "The fit was stopped early, so the approximation is unfinished and unchecked."

Family = Literal[FamilyName, "amortized"]


def fit(
    view: Variational,
    run: Run,
    *,
    family: Family | None = None,
    batch: int | None = None,
    point: Names | None = None,
    draws: int | None = None,
) -> Posterior:
    if point:
        check_names("point", point, view.positions, "a continuous unknown that the data bear on")
        view = view.with_terms(no_jacobian=point)
    elif not batch and family != "amortized":
        view = view.integrated()
    count, size = draws or min(DRAWS, max(FEWEST_DRAWS, DRAWN_VALUES // view.size)), view.size
    reserve(2 * 8 * count * size, f"{count:,} draws of {size:,} unknowns")
    # Trial steps overflow as a matter of course, and the search treats what is not finite as a step too far.
    with ThreadPoolExecutor(run.cores) as threads, OneThread(), np.errstate(all="ignore"):
        joint = Joint(view, run, threads)
        optimiser: Optimiser
        if family == "amortized" or batch or point or view.discrete.any() or _is_too_dear_to_freeze(view, family):
            optimiser = ascent = _noisy(joint, view, family, batch, point or [])
            if point and family != "amortized" and not view.discrete.any() and (form := _loosened(view, ascent, point)):
                joint = Joint(form, run, threads)
                optimiser = _noisy(joint, form, family, batch, point)
            verdict, _ = _concluded(joint, optimiser, count)
        else:
            chosen = choose_family(size, view.cost, family)
            optimiser = Search(joint, chosen, find_starts(view, run, STARTS, scatter=False, align=True))
            verdict, has_settled = _concluded(joint, optimiser, count)
            # Frozen draws can be overfitted, most of all by a network. Fresh ones cannot.
            with suppress(InferenceError):
                if not has_settled:
                    second, _ = _concluded(joint, _noisy(joint, view, chosen.name, None, []), count)
                    verdict = max(verdict, second, key=_height)
        constrained = joint.density.constrain(verdict.points[None])
        is_inside = not (verdict.problems or "boundary" in verdict.figures)
        if point and not batch and family in (None, "full-rank") and is_inside and not view.discrete.any():
            from ppl.inference.vi.finish import finished

            constrained, verdict = finished(view, run, point, verdict) or (constrained, verdict)
    encoder, interrupted = optimiser.latest.encoder if optimiser.latest else {}, INTERRUPTED in verdict.problems
    return Posterior(constrained, _diagnostics(verdict), verdict.problems, interrupted=interrupted, encoder=encoder)


def _is_too_dear_to_freeze(view: Variational, family: FamilyName | None) -> bool:
    is_dear = view.size > MANY and 2 * LEAST_PAIRS * (view.cost + 100 * view.size) > MOST_FROZEN_WORK
    return is_dear and choose_family(view.size, view.cost, family) is not FullRank


def _noisy(joint: Joint, view: Variational, family: Family | None, batch: int | None, point: Names) -> "Ascent":
    from ppl.inference.vi.stochastic.ascent import Ascent
    from ppl.inference.vi.stochastic.starts import Division

    if family == "amortized":
        return Ascent(joint, Division.of(view, batch or BATCH, point, is_amortized=True), None)
    return Ascent(joint, Division.of(view, batch, point, is_amortized=False), family)


def _loosened(view: Variational, ascent: "Ascent", point: Names) -> Variational | None:
    """A scale and its group shrink together or not at all, so steps crawl unless the group is written as offsets."""
    generator = np.random.default_rng(0)
    with suppress(Halted):
        rough = ascent.first_look()
        draws, _ = rough.draw(int(np.clip(SURVEY_WORK / (view.cost + 1e4 * view.size), 20, 400)), generator)
        moved = draws.copy()
        moved[:, rough.points] += generator.standard_normal((len(draws), len(rough.points)))
        return view.loosened(draws, moved, point)
    return None


def _concluded(joint: Joint, optimiser: Optimiser, count: int) -> tuple[Verdict, bool]:
    """And whether there is no more to be had from optimising."""
    generator, density = np.random.default_rng(joint.run.seed), joint.density
    try:
        optimum = optimiser.run()
        result, has_settled = optimum.approximation, optimum.state in ("converged", "runaway")
        is_gaussian = result.gaussian is not None and len(result.spread) + len(result.points) == result.size
        is_cheap = isinstance(optimiser, Search) or JUDGED * (density.cost + 100 * density.size) < WEIGHING_WORK
        verdict = judge(joint, optimum, count, is_gaussian and is_cheap, generator)
    except Halted:
        if not (latest := optimiser.latest):
            raise
        points, _ = latest.draw(min(count, 1 + HURRIED_VALUES // latest.size), generator)
        verdict, has_settled = Verdict(points, (INTERRUPTED,)), True
    figures = optimiser.figures | verdict.figures
    figures["gradients"] += joint.gradients
    return replace(verdict, figures=figures), has_settled


def _height(verdict: Verdict) -> float:
    return float(np.nan_to_num(verdict.figures.get("elbo", math.nan), nan=-math.inf))


def _diagnostics(verdict: Verdict) -> dict[str, Any]:
    def shown(figure: float) -> float | None:
        return figure if math.isfinite(figure) else None

    figures, trace = verdict.figures, verdict.figures["elbo_trace"]
    thinned = [shown(each) for each in trace[:: -1 - len(trace) // LONGEST_TRACE][::-1]]
    return figures | {name: shown(figures.get(name, math.nan)) for name in FIGURES} | {"elbo_trace": thinned}

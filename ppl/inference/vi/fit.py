"""The method `vi`: optimise a family, by exact steps or by noisy ones, draw from the result and judge it."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from ppl.blas import OneThread
from ppl.errors import InferenceError
from ppl.inference.options import Names, check_names
from ppl.inference.protocols import Halted, Run
from ppl.inference.start import described, find_starts
from ppl.inference.vi.checks import judge
from ppl.inference.vi.families import FAMILIES, LEAST_PAIRS, FamilyName, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.outcome import HURRIED_VALUES, INTERRUPTED, Outcome
from ppl.inference.vi.protocols import Variational
from ppl.inference.vi.sampling import sample
from ppl.inference.vi.search import Search
from ppl.memory import reserve
from ppl.results.posterior import Posterior

DRAWS, FEWEST_DRAWS, DRAWN_VALUES = 4000, 100, 2**23  # by default
STARTS = 8
LONGEST_TRACE = 2000
BATCH = 128  # by default, for an encoder
MANY, MOST_FROZEN_WORK = 200, 1.5e8  # unknowns, and for one value of the objective in the units of `Density.cost`
FIGURES = ("elbo", "pareto_k", "ess", "misfit")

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
        if family == "amortized" or batch or point or view.discrete.any() or _is_too_dear_to_freeze(view, family):
            outcome = _on_fresh_draws(joint, view, family, batch, point or [], count)
        else:
            chosen = choose_family(size, view.cost, family)
            outcome, has_settled = _on_frozen_draws(joint, chosen, count)
            # Frozen draws can be overfitted, most of all by a network. Fresh ones cannot.
            with suppress(InferenceError):
                if not has_settled:
                    outcome = max(outcome, _on_fresh_draws(joint, view, chosen, None, [], count), key=_height)
        constrained = view.constrain(outcome.points[None])
        if point and not batch and family in (None, "full-rank") and not (outcome.problems or view.discrete.any()):
            from ppl.inference.vi.finish import finished

            constrained, outcome = finished(view, run, point, outcome) or (constrained, outcome)
    figures = {name: outcome.diagnostics.get(name, math.nan) for name in FIGURES}
    diagnostics = {**outcome.diagnostics, **{name: x if math.isfinite(x) else None for name, x in figures.items()}}
    trace = diagnostics["elbo_trace"]
    diagnostics["elbo_trace"] = trace[:: -1 - len(trace) // LONGEST_TRACE][::-1]
    interrupted = INTERRUPTED in outcome.problems
    return Posterior(constrained, diagnostics, outcome.problems, interrupted=interrupted, encoder=outcome.encoder)


def _is_too_dear_to_freeze(view: Variational, family: FamilyName | None) -> bool:
    is_dear = view.size > MANY and 2 * LEAST_PAIRS * (view.cost + 100 * view.size) > MOST_FROZEN_WORK
    return is_dear and choose_family(view.size, view.cost, family) != "full-rank"


def _height(outcome: Outcome) -> float:
    return float(np.nan_to_num(outcome.diagnostics.get("elbo", math.nan), nan=-math.inf))


def _on_fresh_draws(
    joint: Joint, view: Variational, family: Family | None, batch: int | None, point: Names, count: int
) -> Outcome:
    from ppl.inference.vi.stochastic import fit as stochastic
    from ppl.inference.vi.stochastic.starts import Division

    is_amortized = family == "amortized"
    division = Division.of(view, batch or (BATCH if is_amortized else None), point, is_amortized)
    return stochastic.fit(joint, division, None if family == "amortized" else family, count)


def _on_frozen_draws(joint: Joint, family: FamilyName, count: int) -> tuple[Outcome, bool]:
    """And whether there is no more to be had from optimising."""
    starts, size = find_starts(joint.density, joint.run, STARTS, scatter=False, align=True), joint.density.size
    searching, drawing, judging = np.random.default_rng(joint.run.seed).spawn(3)
    search = Search(joint, FAMILIES[family], starts, searching)
    figures: dict[str, Any] = {"family": family, **described(starts.symmetries)}
    try:
        optimum = search.run()
        drawn = sample(joint, optimum.gaussian, count, drawing)
        verdict = judge(joint, optimum, drawn, judging)
        points, problems, has_settled = drawn.points, verdict.problems, optimum.state in ("converged", "runaway")
        figures.update(elbo=drawn.elbo, pareto_k=verdict.pareto_k, ess=verdict.ess, misfit=verdict.misfit)
    except Halted:
        if search.latest is None:
            raise
        points = search.latest.place(drawing.standard_normal((min(count, 1 + HURRIED_VALUES // size), size)))
        problems, has_settled = (INTERRUPTED,), True
    figures.update(elbo_trace=search.trace, gradients=starts.gradients + joint.gradients, iterations=search.iterations)
    return Outcome(points, figures, problems), has_settled

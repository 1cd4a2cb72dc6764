"""The methods `map`, `mle` and `em`."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np

from ppl.arrays import Floats
from ppl.inference.options import Names
from ppl.inference.point import verdict
from ppl.inference.point.errors import standard_errors, values_at
from ppl.inference.point.protocols import Estimable, Objective
from ppl.inference.point.search import Search, searching
from ppl.inference.protocols import Halted, Run
from ppl.results.posterior import Posterior

MEMBERS = 8  # of an ensemble


def posterior_mode(
    view: Estimable, run: Run, *, point: Names | None = None, starts: int | None = None, ensemble: bool = False
) -> Posterior:
    if not point and (mode := view.finite_mode()):
        return Posterior(_stacked([mode]), {})
    return _estimate(view, run, "map", point or (), starts or (MEMBERS if ensemble else None), ensemble)


def maximum_likelihood(
    view: Estimable, run: Run, *, point: Names | None = None, starts: int | None = None
) -> Posterior:
    return _estimate(view, run, "mle", point or (), starts)


def marginal_mode(view: Estimable, run: Run, *, point: Names | None = None, starts: int | None = None) -> Posterior:
    return _estimate(view, run, "em", point or (), starts)


def _estimate(
    view: Estimable,
    run: Run,
    estimator: Literal["map", "mle", "em"],
    point: Collection[str],
    starts: int | None,
    ensemble: bool = False,
) -> Posterior:
    objective, subject = view.objective(estimator, point), "likelihood" if estimator == "mle" else "posterior"
    if not objective.size:
        return _without_climbing(objective)
    with searching(objective, run) as search:
        try:
            search.explore(starts)
            found = verdict.outcome(search, subject, every=ensemble)
        except Halted:
            return so_far(search, ensemble)
        best, notes = found.peaks[0], verdict.passed_over(objective, found, len(search.climbs), subject)
        problems = [problem for peak in found.peaks for problem in verdict.unfinished(objective, peak)][:1]
        errors: dict[str, Floats] = {}
        if ensemble:
            notes.append("Each draw is the maximum from one start, so their spread is not a posterior's.")
        else:
            errors, reasons = standard_errors(objective, best)
            loose = verdict.loose(objective, best)
            if loose and found.failures and best.at_edge.any():  # as when a mixture escapes by losing a component
                raise verdict.no_maximum(objective, found.failures[0], subject)
            if loose:
                problems, notes = [*problems, *loose, *notes], reasons
            else:
                notes += [*verdict.other_peaks(search, best), *reasons]
        positions = np.array([peak.here.position for peak in found.peaks])
        draws = _stacked([values_at(objective, peak) for peak in found.peaks])
        estimate = {} if ensemble else {name: each[0, 0] for name, each in draws.items()}
        return Posterior(
            draws,
            _diagnostics(objective, best.here.value, notes)
            | {"starts": len(search.climbs), "gradients": search.gradients},
            tuple(problems),
            statistics={"lp": np.array([[peak.here.value for peak in found.peaks]])},
            probabilities=objective.probabilities(positions),
            means=objective.further_means(estimate, is_point=True),
            standard_errors=errors,
            points=positions[None] if point else None,
        )


def _without_climbing(objective: Objective) -> Posterior:
    """All that is optimised is finite."""
    nothing = np.empty((1, 0))
    [value], _ = objective.value_and_gradient(nothing)
    if not np.isfinite(value):
        raise objective.why_zero(nothing)
    draws = _stacked([objective.constrain(nothing) | objective.states(nothing)])
    return Posterior(draws, _diagnostics(objective, value, []), probabilities=objective.probabilities(nothing))


def so_far(search: Search, ensemble: bool) -> Posterior:
    reached = sorted((each.best for each in search.surfaces if each.best), key=lambda each: -each.value)
    if not reached:
        search.run.check()
    points, objective = [each.position[None] for each in (reached if ensemble else reached[:1])], search.objective
    return Posterior(
        _stacked([objective.constrain(each) | objective.states(each) for each in points]),
        _diagnostics(objective, reached[0].value, []) | {"gradients": search.gradients},
        ("The search was stopped, so this is only the highest point so far, and may be no maximum.",),
        interrupted=True,
    )


def _diagnostics(objective: Objective, value: float, notes: Sequence[str]) -> dict[str, Any]:
    if later := objective.drawn_afterwards:
        names = ", ".join(f"`{name}`" for name in later)
        notes = [*notes, f"Not estimated, but at its mean given the estimate, or else drawn once: {names}."]
    return {"log_density": float(value)} | ({"note": " ".join(notes)} if notes else {})


def _stacked(members: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: np.concatenate([each[name] for each in members])[None] for name in members[0]}

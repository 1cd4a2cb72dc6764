"""Predictive checks: could the data have come from the model, before it is fitted or after?"""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.arrays import AnyArray, Floats
from ppl.errors import ModelError, OptionError
from ppl.inference.options import checked
from ppl.passes import routines
from ppl.results.quantities import Quantity
from ppl.workflow.criticism import statistics as known
from ppl.workflow.criticism.censoring import censorings
from ppl.workflow.criticism.findings import Findings
from ppl.workflow.criticism.series import series_of
from ppl.workflow.criticism.statistics import Statistics
from ppl.workflow.extracts import outcomes
from ppl.workflow.wording import some_of

DRAWS, FEWEST_DRAWS, MOST_VALUES = 2000, 200, 2**23
FALSE_ALARMS = 0.02  # the chance of any finding where the model is true is at most about this
MOST_NOT_FINITE = 0.05
COLUMNS = {
    "data": ("data", ".4g"),
    "q5": ("5%", ".4g"),
    "median": ("50%", ".4g"),
    "q95": ("95%", ".4g"),
    "p": ("p", ".3f"),
    "verdict": ("verdict", ""),
}


def prior_check(
    model: Model | Fit, statistics: Statistics | None = None, *, draws: int | None = None, seed: int | None = None
) -> Findings:
    """Statistics of data that the priors give, beside those of the real data if there are any."""
    if isinstance(model, Fit):
        seed = model.seed if seed is None else seed
        model = model.model
    if not isinstance(model, Model):
        raise OptionError("bad-option", "a prior check needs a model or a fit", hint="write `program.given(data)`")
    model.program.need_functions("open_fit")
    width = sum(math.prod(each.shape) for each in model.variables.values() if each.role != "input")
    with warnings.catch_warnings(record=True) as rejections:  # they tell of the priors, so they go with the result
        warnings.simplefilter("always", UserWarning)
        simulated = model.simulate(_count(model, statistics, draws, width), seed=seed)
    found = _judged(model, simulated, statistics, None)
    return replace(found, notes=[*found.notes, *dict.fromkeys(f"{each.message}." for each in rejections)])


def posterior_check(
    fit: Fit, statistics: Statistics | None = None, *, draws: int | None = None, seed: int | None = None
) -> Findings:
    """Statistics of replicates from the fit, beside those of the real data."""
    if not isinstance(fit, Fit):
        raise OptionError("bad-option", "a posterior check needs a fit", hint="write `model.fit()`")
    names = routines.observed(fit.model.equations)
    count = _count(fit.model, statistics, draws, sum(fit.model.given_values[name].size for name in names))
    replicates = fit.predict(seed=fit.seed if seed is None else seed, draws=count)
    sets = {name: replicates[name].reshape(-1, *fit.model.variables[name].shape) for name in names}
    return _judged(fit.model, sets, statistics, fit)


def _count(model: Model, statistics: Statistics | None, draws: int | None, width: int) -> int:
    if not routines.observed(model.equations):
        hint = "declare the outcome with `data`, and draw it with `~`"
        raise ModelError("nothing-observed", "the model has no observed data to check", hint=hint)
    if statistics is not None and not (
        statistics and isinstance(statistics, Mapping) and all(map(callable, statistics.values()))
    ):
        raise OptionError("bad-option", "`statistics` must map names to functions", hint='as in {"range": np.ptp}')
    usual = max(FEWEST_DRAWS, min(DRAWS, MOST_VALUES // max(width, 1)))
    return usual if draws is None else int(checked("draws", draws, int))


def _judged(
    model: Model, simulated: Mapping[str, AnyArray], statistics: Statistics | None, fit: Fit | None
) -> Findings:
    equations, data, source = model.equations, outcomes(model), "fit" if fit else "priors"
    censored = censorings(equations)
    flagged = {name for name, each in censored.items() if each is None}
    notes = [f"{some_of(sorted(flagged))} is censored by a flag that is random, so it is not checked."] * bool(flagged)
    if flagged.issuperset(routines.observed(equations)):
        raise ModelError("nothing-observed", notes[0][:-1], hint="`log_predictive` and `compare` take such data")
    values: dict[str, dict[str, Floats]] = {}
    findings, count, in_file_order = [], 0, set()
    for name in (name for name in routines.observed(equations) if name not in flagged):
        present = ~np.isnan(data[name]) if name in data else routines.drawn_elements(equations, name)
        sets = simulated[name].astype(float)
        count, is_finite = len(sets), np.isfinite(sets[:, present]).all(axis=1)
        if is_finite.mean() < 1 - MOST_NOT_FINITE:
            share, place = 1 - is_finite.mean(), model.variables[name].place
            findings.append(f"`{name}` ({place}) is not finite in {share:.0%} of the simulations. Narrow the priors.")
        if is_finite.any() and present.any():
            sets = np.concatenate([data[name][None] if name in data else sets[is_finite][:1], sets[is_finite]])
            shares = {}
            if name in data and (censoring := censored.get(name)):
                times, is_censored = sets[:, present], (censoring.lower < censoring.upper)[present]
                sets[:, present] = alike = np.vstack(censoring.alike(times[0], times[1:], present))
                if censoring.is_follow_up:
                    shares[f"{name}: share censored"] = np.append(is_censored.mean(), (alike < times)[1:].mean(axis=1))
                notes.append(censoring.note)
            quantity, dimensions = Quantity.of(model.variables[name]), model.dataset.dimensions
            if (series := series_of(model, name)) and not (series.is_certain or statistics):
                in_file_order.add(f"{name}: {'residual ' * bool(fit)}autocorrelation")
            with np.errstate(all="ignore"):
                values[name] = (
                    known.own(sets, present, quantity, statistics)
                    if statistics
                    else known.usual(sets, present, quantity, dimensions, series, bool(fit)) | shares
                )
    level = FALSE_ALARMS / max(1, sum(map(len, values.values())))
    rows = {
        key: _row(each, name in data, level, is_one_sided=not statistics and key.endswith(known.ONE_SIDED))
        for name in values
        for key, each in values[name].items()
    }
    for key in sorted(in_file_order & rows.keys()):
        if (row := rows.pop(key))["verdict"] not in ("ok", "") and fit:
            notes.append(
                f"Neighbours in the order of the file are alike ({key} {row['data']:.2g}). "
                "If that order is one of time or place, the model misses it."
            )
    for name in values:
        if missed := [key for key in values[name] if key in rows and rows[key]["verdict"] not in ("ok", "")]:
            findings.append(_finding(model, name, {key: rows[key] for key in missed}, source))
    if findings:
        verdict = "The fit does not reproduce the data." if fit else "The priors do not allow for the data."
    elif not data.keys() & values.keys():
        verdict = "There are no data to hold these to: judge whether the ranges are plausible."
    else:
        verdict = "The data look like the fit's replicates." if fit else "The priors allow for the data."
    title = f"{'Posterior' if fit else 'Prior'} predictive check, from {count:,} simulations"
    return Findings(title, verdict, findings, fit.problems if fit else [], notes, rows, COLUMNS)


def _row(values: Floats, has_data: bool, level: float, is_one_sided: bool) -> dict[str, Any]:
    """The first value is that of the data. `p` is twice the share of all the values that are as far out."""
    data, simulated = values[0], values[1:][~np.isnan(values[1:])]
    low, median, high = (
        np.quantile(simulated, [0.05, 0.5, 0.95], method="nearest") if len(simulated) else [math.nan] * 3
    )
    row = {
        "data": math.nan,
        "q5": float(low),
        "median": float(median),
        "q95": float(high),
        "p": math.nan,
        "verdict": "",
    }
    if not has_data:
        return row
    is_tied = np.isclose(simulated, data, rtol=1e-9, atol=0)
    above, below = (np.count_nonzero(is_tied | side) for side in (simulated > data, simulated < data))
    beyond = above if is_one_sided else min(above, below)
    p = min(1.0, 2 * (beyond + 1) / (len(simulated) + 1))
    # There may be too few simulations for so small a share, and then the data must lie well clear of them all.
    reach = (simulated.max() if data > median else simulated.min()) - median if len(simulated) > 1 else math.nan
    clear = -NormalDist().inv_cdf(level / 10) / -NormalDist().inv_cdf(1 / (len(simulated) + 3))
    is_missed = p <= level or (not beyond and abs(data - median) > clear * abs(reach) > 0)
    verdict = "ok" if not is_missed else "data higher" if data > median else "data lower"
    return row | {"data": float(data), "p": float(p), "verdict": verdict}


def _finding(model: Model, name: str, rows: Mapping[str, Mapping[str, Any]], source: str) -> str:
    misses = [
        f"{key.removeprefix(f'{name}: ')} is {row['data']:.4g}, against {row['q5']:.4g} to {row['q95']:.4g}"
        for key, row in rows.items()
    ]
    place = next(each.place for each in model.equations.equations if each.defines == name)
    cure = (
        "Check the units and the centres of the priors."
        if source == "priors"
        else "Look at those features, and at the distribution on that line."
    )
    return f"`{name}` ({place}) is unlike the simulations from the {source}: {'; '.join(misses)}. {cure}"

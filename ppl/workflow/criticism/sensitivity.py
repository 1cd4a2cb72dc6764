"""How far a posterior leans on each prior, by power-scaling (Kallioinen, Paananen, Bürkner and Vehtari 2024).

Raising a prior to a power reweights the draws and needs no likelihood, so it serves ABC too.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ppl.api.fit import Fit
from ppl.api.holdings import SHORT_ARRAY
from ppl.api.summarising import NAMED_ARRAY
from ppl.arrays import Floats
from ppl.errors import Error
from ppl.passes.fitted.priors import Prior, priors
from ppl.results.quantities import element_name
from ppl.workflow.criticism.findings import Findings
from ppl.workflow.extracts import columns_of, need_draws, prior_densities
from ppl.workflow.wording import some_of

# What doubling a prior's power may do unremarked: to a centre, in posterior sds, and to the log of a width.
MOST_SHIFT, MOST_NARROWING = 0.3, 0.2
DISTANT = 2  # prior sds
SURE = 4  # Monte Carlo errors
BATCHES = 20
LARGEST_STEP, LOG_WEIGHT_SD = math.log(1.25), 0.5
EDGE, CROWDED = 0.25, 0.04  # a strip this many sds wide holds 7% of a flat posterior
NATURAL_BOUNDS = (0, 1, math.pi, 2 * math.pi, math.inf)
COLUMNS = {
    "moves": ("moves most", ""),
    "shift": ("shift (sd)", "+.2f"),
    "width": ("width", "+.0%"),
    "verdict": ("verdict", ""),
}


@dataclass(frozen=True)
class _Targets:
    names: list[str]
    scores: Floats  # (draw, element): normal scores, so that neither a heavy tail nor the choice of scale matters
    is_real: Floats


def sensitivity(fit: Fit, names: str | Iterable[str] | None = None) -> Findings:
    """What doubling the power of each prior does to these names, or else to the parameters and short derived values."""
    need_draws(fit, "a check of sensitivity")
    every = list(priors(fit.model.equations))
    held = fit.options.get("point", ())
    chosen = [each for each in every if each.is_assumption and each.name not in held]
    rows: dict[str, dict[str, Any]] = {}
    findings, notes = [], []
    targets = _targets(fit, [names] if isinstance(names, str) else names, chosen)
    for prior, logs in zip(chosen, prior_densities(fit, chosen).T if targets.names else (), strict=False):
        where = f"The prior of `{prior.name}` ({prior.place})"
        row, finding = _bounded(fit, prior, where) if prior.bounds else _scaled(logs, targets, where)
        key = f"{prior.name} (line {prior.place.line})"
        rows[key if key not in rows else f"{prior.name} ({prior.place})"] = {"name": prior.name, **row}
        findings += [finding] if finding else []
    if rows:
        notes.append("The figures are for doubling a prior's power, which narrows a normal prior by 29%.")
    if others := list(dict.fromkeys(each.name for each in every if each not in chosen)):
        notes.append(f"Not scaled, as noise, states, point estimates or unrelated to the data: {some_of(others)}.")
    verdict = "The data outweigh every prior." if rows else "The model has no prior to scale."
    if findings:
        leaned_on = [row["name"] for row in rows.values() if row["verdict"] != "ok"]
        verdict = f"The answer leans on the prior of {some_of(list(dict.fromkeys(leaned_on)))}."
    return Findings("Sensitivity to the priors", verdict, findings, fit.problems, notes, rows, COLUMNS)


def normal_scores(values: Floats) -> Floats:
    """Of each column, standardised. Equal values share one."""
    ordered = np.sort(values, axis=0)
    ranks = [
        each.searchsorted(own) + each.searchsorted(own, "right") for each, own in zip(ordered.T, values.T, strict=True)
    ]
    scores = special.ndtri(np.reshape(ranks, values.T.shape).T / (2 * len(values)))
    return np.asarray((scores - scores.mean(axis=0)) / scores.std(axis=0))


def _targets(fit: Fit, names: Iterable[str] | None, chosen: Sequence[Prior]) -> _Targets:
    found = {name: columns_of(fit, name) for name in names or ()}
    for name in fit if names is None else ():
        each, is_chosen = fit.quantities[name], any(prior.name == name for prior in chosen)
        is_short = each.role in ("unknown", "derived") and each.size <= (NAMED_ARRAY if is_chosen else SHORT_ARRAY)
        if is_short and not each.is_constant:
            with suppress(Error):  # the summary tells of a derived value that fails
                found[name] = columns_of(fit, name)
    labels, columns, is_real = [], [], []
    for name, values in found.items():
        quantity = fit.quantities[name]
        along = quantity.labels(fit.dataset.dimensions)
        for position in np.flatnonzero(values.max(axis=0) > values.min(axis=0)).tolist():
            labels.append(element_name(name, along, position))
            columns.append(values[:, position])
            is_real.append(len(np.unique(values[:, position])) > BATCHES)
    scores = normal_scores(np.column_stack(columns)) if columns else np.empty((0, 0))
    return _Targets(labels, scores, np.array(is_real, dtype=float))


def _scaled(logs: Floats, targets: _Targets, where: str) -> tuple[dict[str, Any], str | None]:
    """The power moves only so far each way that the weights stay even, and the effect is scaled to a doubling."""
    logs = np.clip(logs, *np.nan_to_num(np.quantile(logs, [0.001, 0.999], method="nearest")))
    step = min(LARGEST_STEP, LOG_WEIGHT_SD / max(float(logs.std()), 1e-300))
    weaker, stronger = (special.softmax(math.expm1(each) * logs) for each in (-step, step))
    change = (stronger - weaker) * math.log(2) / (2 * step)
    shifts, shift_errors = _effects(change, targets.scores)
    widths, width_errors = (each * targets.is_real for each in _effects(change, (targets.scores**2 - 1) / 2))
    sizes = np.abs([shifts / MOST_SHIFT, widths / MOST_NARROWING])
    is_sure = np.abs([shifts, widths]) > SURE * np.array([shift_errors, width_errors])
    is_found = is_sure & (sizes > 1)
    at = int((sizes * (is_sure if is_sure.any() else 1)).max(axis=0).argmax())
    name, shift, width = targets.names[at], float(shifts[at]), math.expm1(widths[at])
    # Under a normal prior that the posterior lies z of its sds from, the shift squared is -2 log(2) z² of the widening.
    is_distant = targets.is_real[at] and shift**2 > -2 * math.log(2) * DISTANT**2 * widths[at]
    verdict = "ok" if not is_found.any() else "pulls" if is_distant else "weak data"
    row: dict[str, Any] = {"moves": name, "shift": shift, "width": width, "verdict": verdict}
    effect = f"doubling its power moves `{name}` by {shift:+.2f} sd and changes its width by {width:+.0%}"
    return row, {
        "weak data": f"{where} has a large say beside the data: {effect}. Make sure that it is what you believe.",
        "pulls": f"{where} pulls against the data: {effect}. Check its centre and its units, or widen it.",
    }.get(verdict)


def _effects(change: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Of a change of weights on the mean of each column, with their errors by batch means."""
    batches = np.array(
        [each @ some for each, some in zip(*(np.array_split(x, BATCHES) for x in (change, values)), strict=True)]
    )
    return batches.sum(axis=0), math.sqrt(BATCHES) * batches.std(axis=0, ddof=1)


def _bounded(fit: Fit, prior: Prior, where: str) -> tuple[dict[str, Any], str | None]:
    """No power changes a flat prior. What matters is whether its ends cut the posterior."""
    row: dict[str, Any] = {"moves": "-", "shift": math.nan, "width": math.nan, "verdict": "ok"}
    for name, bound in _crowded(fit, prior):
        cure = "Widen it, unless that is a true limit."
        finding = f"{where} cuts the posterior off: draws of `{name}` crowd against {bound:g}. {cure}"
        return {**row, "moves": name, "verdict": "cuts off"}, finding
    return row, None


def _crowded(fit: Fit, prior: Prior) -> Iterator[tuple[str, float]]:
    values, labels = columns_of(fit, prior.name), fit.quantities[prior.name].labels(fit.dataset.dimensions)
    for bound in prior.bounds or ():
        if not np.isclose(abs(bound), NATURAL_BOUNDS, rtol=1e-3).any():
            shares = (np.abs(values - bound) < EDGE * values.std(axis=0)).mean(axis=0) * prior.elements.ravel()
            if shares.max() > CROWDED:
                yield element_name(prior.name, labels, int(shares.argmax())), bound

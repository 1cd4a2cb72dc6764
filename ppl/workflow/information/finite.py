"""Entropies and divergences of finite unknowns, by elimination. Each function raises `Unsuitable` where it cannot."""

import math
from collections.abc import Sequence

import numpy as np

from ppl.api.compiled import compile_for, quickest_target
from ppl.arrays import Floats
from ppl.errors import Unsuitable
from ppl.evaluate.faults import FaultLog
from ppl.ir.cost import cost
from ppl.ir.model import Equations
from ppl.ir.statements import Draw
from ppl.passes.layout import layout_of
from ppl.passes.summing import joint
from ppl.passes.summing.joint import Element

MOST_WORK, MOST_VALUES = 4e9, 2**24  # in finding one table
WIDEST_INT = 2**12


def table(model: Equations, elements: Sequence[Element], seen: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Every possible combination of the elements' values, and its log-probability.

    `seen` has some values of each element that is not drawn. What they leave out is missed from the total.
    """
    routine = joint.clamped(model, elements)
    states = {each.unknown: each for each in joint.finite_part(model, [name for name, _ in elements])[1].values()}
    function, work = compile_for(quickest_target(routine, 2 ** min(len(elements) + 2, 30)), routine), 0.0
    rows = np.full((1, len(elements)), np.nan)
    logs = total = function(rows, FaultLog())[:, 0]
    for column, ((name, _), values) in enumerate(zip(elements, seen, strict=True)):
        own = states[name].first + np.arange(states[name].count) if name in states else np.empty(0)
        outcomes = np.union1d(own, _widened(values, model.variables[name].kind))
        work += len(rows) * len(outcomes) * cost(routine.body)
        if work > MOST_WORK or rows.size * len(outcomes) > MOST_VALUES:
            raise Unsuitable("they have too many combinations of values", None)
        rows = rows.repeat(len(outcomes), axis=0)
        rows[:, column] = np.resize(outcomes, len(rows))
        logs = function(rows, FaultLog())[:, 0]
        rows, logs = rows[logs > -np.inf], logs[logs > -np.inf]
    if not abs(np.exp(logs - total).sum() - 1) < 1e-9:
        raise Unsuitable("some of their values could not be listed", None)
    return rows, logs - total


def log_probabilities(model: Equations, elements: Sequence[Element], rows: Floats) -> Floats:
    routine = joint.clamped(model, elements)
    function = compile_for(quickest_target(routine, len(rows)), routine)
    logs = function(np.vstack([np.full(len(elements), np.nan), rows]), FaultLog())[:, 0]
    return np.where(np.isnan(logs[1:]), -np.inf, logs[1:] - logs[0])


def of_everything(model: Equations, elements: Sequence[Element]) -> tuple[float, float]:
    """The entropy, and the divergence from the prior, where the elements are all the unknowns. It needs no table."""
    names = {name for name, _ in elements}
    given, _ = joint.finite_part(model, names)
    free = {
        (name, tuple(at))
        for name, each in layout_of(given.draft).arrays.items()
        for at in np.argwhere(each.mask).tolist()
    }
    if not free <= {*elements}:
        raise Unsuitable("they have too many combinations of values", None)
    routine = joint.tempered(model, names)
    function = compile_for(quickest_target(routine, 1), routine, gradient=True)
    log_evidence, log_prior, log_likelihood = function(np.zeros((1, 2)), FaultLog())[0].tolist()
    # Where an unknown's distribution reads the data, its prior is not the product of those terms.
    data = given.draft.dependents(name for name, each in model.variables.items() if each.role == "observed")
    is_caused = any(isinstance(each.action, Draw) and each.reads & data for each in given.draft.equations)
    return log_evidence - log_prior - log_likelihood, math.nan if is_caused else log_likelihood - log_evidence


def _widened(values: Floats, kind: str) -> Floats:
    """Whole numbers that were not seen may lie between and beside those that were."""
    if kind == "bool":
        return np.arange(2.0)
    if kind == "real" or not len(values) or np.ptp(values) > WIDEST_INT:
        return np.unique(values)
    margin = 2 * np.ptp(values) + 8
    return np.arange(values.min() - margin, values.max() + margin + 1)

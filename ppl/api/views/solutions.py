"""A model as `exact` sees it, given its closed form."""

import math
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppl.api.compiled import run_once
from ppl.arrays import Floats
from ppl.errors import Error, Unsuitable
from ppl.evaluate.known import Known
from ppl.inference.exact.protocols import Conjugates, LinearGaussian, Pair, Part, Readout
from ppl.ir.model import Equations
from ppl.passes.closed_forms.conjugacy import Conjugate
from ppl.passes.closed_forms.expectations import expectations
from ppl.passes.closed_forms.gaussian import LinearModel
from ppl.passes.closed_forms.recognition import ClosedForm, as_written, log_joint
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.plan import sampling_everything

# A factorisation may cost this many operations, or else this many for each coefficient, which is about what NUTS would.
AFFORDABLE, AFFORDABLE_EACH = 5e10, 1e5
MOST_FLOATS = 2**28


@dataclass(frozen=True)
class SolutionView:
    model: Equations
    parts: Sequence[Part]
    size: int

    def further_means(self, means: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return further_means(self.model, means)


def further_means(model: Equations, means: Mapping[str, Floats], certain: Collection[str] = ()) -> dict[str, Floats]:
    named = [name for name, variable in model.variables.items() if variable.role != "hidden"]
    try:
        return run_once(expectations(as_written(model).draft, list(means), named, certain), means)
    except Error:  # it is raised again, for its own array, when that is asked for
        return {}


def solution(model: Equations, form: ClosedForm) -> SolutionView:
    draft = _with_known_arrays(form.draft, form.random)
    gaussians = [_gaussian(form.linear, draft, model)] if form.linear.unknowns else []
    parts: list[Part] = [*gaussians]
    if form.rest:
        parts.append(Conjugates(partial(_pairs, form.pairs, draft), partial(_joint, draft.with_equations(form.rest))))
    solved = [*(name for each in gaussians for name in each.arrays), *(pair.name for pair in form.pairs)]
    size = sum(math.prod(draft.shapes[name]) for name in solved)
    return SolutionView(model, parts, size)


def without_unknowns(model: Equations) -> SolutionView:
    """It still has an evidence, as a null hypothesis needs, and predictions, as a Gaussian process does."""

    def joint(_: Mapping[str, Floats]) -> float:
        [total] = run_once(sampling_everything(model).log_density(naming_zeros=True), {}).values()
        return float(total)

    return SolutionView(model, [Conjugates(dict, joint)], 0)


def _with_known_arrays(draft: Draft, random: Set[str]) -> Draft:
    """Every array that depends on no unknown becomes a constant."""
    names = list(dict.fromkeys(each.defines for each in draft.equations if each.defines and each.defines not in random))
    arrays = run_once(finish(draft.copy().giving(names)), {}) if names else {}
    return replace(
        draft.with_equations(each for each in draft.equations if each.defines not in arrays),
        shapes={name: shape for name, shape in draft.shapes.items() if name not in arrays},
        known=Known({**draft.known.constants, **arrays}),
    )


def _gaussian(form: LinearModel, draft: Draft, model: Equations) -> LinearGaussian:
    from ppl.inference.exact.ordering import plan
    from ppl.passes.closed_forms.coefficients import coefficients

    with np.errstate(all="ignore"):
        found = coefficients(form, draft.copy())
    matrix = found.residuals.matrix
    order = plan(matrix, found.derived)
    if order.operations > max(AFFORDABLE, AFFORDABLE_EACH * found.written) or order.floats > MOST_FLOATS:
        raise Unsuitable(f"factorising this linear Gaussian model would take {order.operations:.0e} operations", None)
    arrays = {
        name: Readout(each.matrix, each.offset.reshape(draft.shapes[name]), model.variables[name].place)
        for name, each in found.arrays.items()
    }
    return LinearGaussian(matrix, -found.residuals.offset, found.derived, found.log_scale, found.is_flat, order, arrays)


def _pairs(pairs: Sequence[Conjugate], draft: Draft) -> dict[str, Pair]:
    totals = tuple(pair.parameters for pair in pairs)
    sums = draft.copy().with_equations(equation for pair in pairs for equation in pair.equations)
    arrays = run_once(finish(sums.giving(totals), totals), {})
    return {pair.name: Pair(pair.family, arrays[pair.parameters]) for pair in pairs if pair.family != "normal"}


def _joint(draft: Draft, point: Mapping[str, Floats]) -> float:
    [total] = run_once(log_joint(draft.copy(), tuple(point)), point).values()
    return float(total)

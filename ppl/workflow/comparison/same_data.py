"""Whether fits are of the same observations, whatever their programs call them."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ppl.api.model import Model
from ppl.arrays import Floats
from ppl.errors import DataError
from ppl.library.composite import CensoredToInterval
from ppl.library.distribution import Distribution
from ppl.passes.fitted import pointwise
from ppl.workflow.criticism.censoring import censorings
from ppl.workflow.extracts import outcomes


def matched(models: Mapping[str, Model]) -> dict[str, list[str]]:
    """Each model's names for the observed arrays, in the order of the first model's. Other data are refused."""
    found = {label: {name: _present(each) for name, each in outcomes(model).items()} for label, model in models.items()}
    if not any(found.values()):  # the data enter through `factor` or `observe`
        arrays = [model.dataset.arrays for model in models.values()]
        shared = [name for name in arrays[0] if all(name in each and each[name].ndim for each in arrays)]
        found = {
            label: {name: model.dataset.arrays[name].ravel() for name in shared} for label, model in models.items()
        }
    first = next(iter(models))
    return {label: _pairing(first, found[first], label, found[label]) for label in models}


def unlike_measures(models: Mapping[str, Model], names: Mapping[str, list[str]]) -> list[str]:
    """A problem for each array to which one model gives a probability and another a density."""
    kinds = {
        label: {site.first.array: _is_density(site.law) for site in pointwise.sites(model.equations)}
        for label, model in models.items()
    }
    problems = []
    for own in zip(*names.values(), strict=True):
        sides = {kinds[label].get(name): (label, name) for label, name in zip(names, own, strict=True)}
        if True in sides and False in sides:
            problems.append(
                f"`{sides[True][0]}` gives `{sides[True][1]}` a density and `{sides[False][0]}` gives it a "
                "probability. They are comparable only where the density changes little from one whole number to "
                "the next. Use discrete distributions in both, or censor both to intervals."
            )
    return problems


def unlike_limits(models: Mapping[str, Model], names: Mapping[str, list[str]]) -> list[str]:
    """A problem for each array that two models censor differently. A wider interval is likelier in any model."""
    censored, problems = {label: censorings(model.equations) for label, model in models.items()}, []
    for own in zip(*names.values(), strict=True):
        sides = [(label, each) for label, name in zip(names, own, strict=True) if (each := censored[label].get(name))]
        for (first, one), (label, other) in pairwise(sides):
            if not all(
                _are_equal(_present(a), _present(b)) for a, b in ((one.lower, other.lower), (one.upper, other.upper))
            ):
                problems.append(
                    f"`{first}` and `{label}` censor `{one.name}` to different limits, so their scores are of "
                    "different data. Give both the same limits."
                )
    return problems


def _is_density(law: Distribution) -> bool:
    return law.kind == "real" and not isinstance(law, CensoredToInterval)


def _present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _pairing(first: str, wanted: Mapping[str, Floats], label: str, own: Mapping[str, Floats]) -> list[str]:
    left, paired = dict(own), []
    for name, values in wanted.items():
        candidates = sorted(left, key=lambda other: other != name)
        if not (same := [other for other in candidates if _are_equal(values, left[other])]):
            cause, hint = _difference(name, values, *((candidates[0], left[candidates[0]]) if left else ()))
            raise DataError("different-data", f"`{first}` and `{label}` are fits of different data: {cause}", hint=hint)
        paired.append(same[0])
        del left[same[0]]
    if left:
        _pairing(label, left, first, {})
    return paired


def _are_equal(a: Floats, b: Floats) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-12, atol=0)


def _difference(name: str, values: Floats, other: str = "", others: Floats | None = None) -> tuple[str, str]:
    if others is None:
        return f"only the first observes `{name}`", "every model must draw the same data with `~`"
    if len(values) != len(others):
        hint = "fit the same rows, and start the loops of autoregressions at the same one"
        return f"one draws {len(values):,} values of `{name}`, and the other {len(others):,} of `{other}`", hint
    if _are_equal(np.sort(values), np.sort(others)):
        return f"`{name}` and `{other}` have their values in different orders", "give the rows in one order"
    steps = np.diff(others[np.argsort(values)])
    is_scaled = len(values) > 2 and np.array_equal(steps != 0, np.diff(np.sort(values)) != 0)
    differing = np.flatnonzero(~np.isclose(values, others, rtol=1e-12, atol=0))
    if is_scaled and 2 * len(differing) > len(values) and ((steps >= 0).all() or (steps <= 0).all()):
        hint = "observe it on one scale in both: for a normal `log(y)`, write `y ~ LogNormal(...)`"
        return f"`{other}` seems to be `{name}` on another scale, which changes every density", hint
    at = int(differing[0])
    cause = f"value {at} is {values[at]:.12g} in `{name}` of one, and {others[at]:.12g} in `{other}` of the other"
    return cause, "fit every model to the same observations"

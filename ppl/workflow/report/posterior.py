"""The plots of a report that show the posterior: single values against their priors, and arrays."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ppl.api.fit import Fit
from ppl.api.priors import prior_draws
from ppl.arrays import AnyArray, Floats
from ppl.display import bands, densities
from ppl.display.axes import Axis, axis_of, spread_out
from ppl.display.markup import Markup, joined
from ppl.display.page import absent, attempt, figure, gallery, reason
from ppl.errors import Error
from ppl.results.posterior import Outcomes
from ppl.results.quantities import element_name
from ppl.results.summary import Section
from ppl.workflow.report.selection import (
    FEW_ELEMENTS,
    FEWEST_DRAWS,
    MOST_DRAWS,
    Element,
    Selection,
    is_tabled,
    series,
    varies,
)

MOST_DENSITIES, MOST_ARRAYS = 9, 6
WIDEST = 1e100
FEW_VALUES = 30  # that a whole number may take, to be drawn as bars


def against_priors(shown: Selection) -> Markup:
    def has_spread(section: Section) -> bool:
        if section.is_whole_number and len(section.positions) > FEW_ELEMENTS:  # the plot of the array says as much
            return False
        return is_tabled(section) or not shown.is_point

    elements = shown.elements(has_spread, MOST_DENSITIES)
    if not elements:
        return (
            absent("A point estimate has no spread to draw.")
            if shown.is_point and shown.fit.posterior.draws
            else Markup()
        )
    priors = _priors(shown.fit, list(dict.fromkeys(each.section.name for each in elements)))
    figures = [
        attempt(f"`{each.name}`", partial(_density, shown, each, priors[each.section.name])) for each in elements
    ]
    text = "Blue is what to believe after seeing the data. Dashed grey is the prior."
    if any(each.role == "condition" for each in shown.fit.graph().vertices.values()):
        text += " It is drawn without the program's `observe` and `factor` statements."
    rest = sum(len(each.positions) <= FEW_ELEMENTS and len(each.positions) for each in shown.sections) - len(elements)
    return gallery(text + f" The table has {rest:,} more." * (rest > 0), figures)


def arrays(shown: Selection) -> Markup:
    sections = [each for each in shown.sections if len(each.positions) > FEW_ELEMENTS]
    figures = [attempt(f"`{each.name}`", partial(_array, shown, each)) for each in sections[:MOST_ARRAYS]]
    has_spread = not shown.is_point and not all(map(is_tabled, sections))
    text = "The mark is the median. The darker interval has probability 0.5, and the paler 0.9." * has_spread
    rest = ", ".join(f"`{each.name}`" for each in sections[MOST_ARRAYS:][:20])
    return gallery(text + f" Not drawn: {rest}." * bool(rest), figures, "wide")


def _priors(fit: Fit, names: Sequence[str]) -> dict[str, AnyArray | str]:
    """The draws of each, or why there are none."""
    try:
        return {name: values for name, values in prior_draws(fit.model, names, fit.seed).items() if name in names}
    except Error as error:
        if len(names) == 1:
            return {names[0]: reason(error)}
    return {name: _priors(fit, [name])[name] for name in names}


def _density(shown: Selection, element: Element, priors: AnyArray | str) -> Markup:
    section, prior, remark = element.section, None, f"prior not drawn: {priors}" if isinstance(priors, str) else ""
    if not isinstance(priors, str):
        prior = _finite(priors.reshape(len(priors), -1)[:, element.position].astype(np.float64))
        prior = prior if len(prior) >= FEWEST_DRAWS else None
    if isinstance(section.values, Outcomes):
        values = section.values.values
        shares = section.values.table.reshape(len(values), -1)[:, element.position]
    else:
        draws = _finite(every := shown.draws(element))
        if lost := every.size - draws.size:
            remark = "; ".join(filter(None, [f"{lost:,} of {every.size:,} draws are not finite", remark]))
        if len(draws) and np.quantile(np.abs(draws), 0.99) > WIDEST:
            return absent(f"`{element.name}` is too large to draw.")
        if not len(draws) or (not section.is_whole_number and not varies(draws)):
            return absent(f"`{element.name}` has too few distinct values to draw.")
        if not section.is_whole_number or (np.ptp(draws) > FEW_VALUES and not section.categories):
            return figure(element.name, densities.prior_and_posterior(draws, prior), "The posterior of", remark)
        values, counts = np.unique(draws, return_counts=True)
        shares = counts / len(draws)
    return figure(element.name, _bars(shown, section, values, shares, prior), "The probabilities of", remark)


def _bars(shown: Selection, section: Section, values: Floats, shares: Floats, prior: Floats | None) -> str:
    likely = values[shares >= 1e-3 * shares.max()]
    low, high = int(likely.min()), int(likely.max())
    if prior is not None and np.ptp(prior) <= FEW_VALUES:
        low, high = min(low, int(prior.min())), max(high, int(prior.max()))
    edges = np.arange(low, high + 2, 1 + (high - low) // 200) - 0.5  # a wide range gets wider bars
    edges[-1] = high + 0.5
    starts = (edges[:-1] + 0.5).astype(int).tolist()
    labels = _outcome_labels(shown, section, starts)
    before = None if prior is None else np.histogram(prior, edges)[0] / len(prior)
    return densities.probabilities(labels, np.histogram(values, edges, weights=shares)[0], before)


def _outcome_labels(shown: Selection, section: Section, values: Sequence[int]) -> list[str | int | float]:
    is_bool = shown.fit.quantities[section.name].kind == "bool"
    names = section.categories or (("false", "true") if is_bool else ())
    return [names[value] if 0 <= value < len(names) else value for value in values]


def _array(shown: Selection, section: Section) -> Markup:
    quantity, size = shown.fit.quantities[section.name], len(section.positions)
    axes = [axis_of(*each) for each in zip(quantity.dimensions, section.labels, strict=True)]
    whole = axes[0] if len(axes) == 1 else Axis("element", np.arange(size), is_position=True)
    if quantity.kind == "bool" and len(axes) == 2:
        drawn = bands.shades(axes[0], axes[1], np.asarray(shown.fit.mean(section.name)))
        return figure(
            section.name, drawn, "The probabilities of", "the probability of true, from white at 0 to dark at 1"
        )
    if isinstance(section.values, Outcomes) or section.categories or quantity.kind == "bool" or _is_state(section):
        table = shown.fit.probabilities(section.name)
        labels = list(table) if quantity.labels_of else _outcome_labels(shown, section, list(map(int, table)))
        outcomes = Axis("value", np.arange(len(table)), labels)
        drawn = bands.shades(outcomes, whole, np.reshape(list(table.values()), (len(table), size)))
        return figure(
            section.name, drawn, "The probabilities of", "the probability of each value, from white at 0 to dark at 1"
        )
    length = len(shown.picks)
    chains, numbers = np.divmod(spread_out(len(section.values) * length, MOST_DRAWS), length)
    draws = section.values[chains, shown.picks[numbers]]
    if len(axes) > 1 and size <= bands.MOST_LABELS:
        names = [element_name("", section.labels, position) for position in range(size)]
        whole = Axis(" × ".join(each.name for each in axes), np.arange(size), names)
    elif len(axes) > 1 and size // max(quantity.shape) <= FEW_ELEMENTS:
        lines = series(section.name, axes, section.labels)
        return joined(_intervals(name, axis, draws[:, at], section.name) for name, axis, at in lines)
    return _intervals(section.name, whole, draws, section.name)


def _intervals(title: str, axis: Axis, draws: Floats, name: str) -> Markup:
    drawn, remark = bands.intervals(axis, draws, name)
    remark = "; ".join(filter(None, [remark, "draws that are NaN are left out" * bool(np.isnan(draws).any())]))
    return figure(title, drawn, "The posterior of", remark)


def _is_state(section: Section) -> bool:
    """A whole number with so few values that they are likely to be names, such as a cluster's."""
    values = section.values
    return section.is_whole_number and not isinstance(values, Outcomes) and 0 <= values.min() <= values.max() < 8


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]

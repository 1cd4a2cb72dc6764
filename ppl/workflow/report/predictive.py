"""The plots of a report that set the data against what the fitted model would produce."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice

import numpy as np

from ppl.api.fit import Fit
from ppl.api.priors import quick_simulations
from ppl.arrays import AnyArray, Floats, Ints
from ppl.display import bands, densities
from ppl.display.axes import Axis, axis_of, explained, group_means, groups_along, is_serial, natural_axis, spread_out
from ppl.display.markup import Markup, joined
from ppl.display.page import absent, attempt, figure, gallery
from ppl.results.quantities import Quantity
from ppl.workflow.criticism.censoring import censorings
from ppl.workflow.report.selection import series

MOST_REPLICATES, FEWEST_REPLICATES, MOST_VALUES = 1000, 4, 2**22
MOST_VARIABLES, MOST_PANELS, MOST_PREDICTORS = 4, 6, 20
MOST_LINES = 50  # of an array, among which to find some with an order
MOST_JUDGED = 5000  # elements, from which to choose an axis or to draw a distribution
FEWEST_FOR_SHAPE = 30  # observations, for their distribution to be worth a plot
FEW_VALUES = 12


def observed(fit: Fit) -> list[Quantity]:
    """Arrays come before single values."""
    found = [each for each in fit.quantities.values() if each.role == "observed" and each.size]
    return sorted(found, key=lambda each: each.size == 1)


def affordable_replicates(fit: Fit) -> int:
    most = min(MOST_VALUES // sum(each.size for each in observed(fit)), quick_simulations(fit.model))
    return max(FEWEST_REPLICATES, min(most, MOST_REPLICATES))


def over_the_data(fit: Fit) -> Markup:
    if not (outcomes := observed(fit)):
        return Markup()
    count, length = affordable_replicates(fit), math.prod(fit.posterior.shape)
    replicates = fit.predict(seed=fit.seed, draws=min(count, length) if length > 1 else count)
    figures = [
        attempt(f"`{each.name}`", partial(_variable, fit, each, replicates)) for each in outcomes[:MOST_VARIABLES]
    ]
    text = (
        "Black is the data. Blue is what the fitted model would give if the study were run again: the median, "
        "with intervals that should hold about 50% and 90% of the points."
    )
    if length == 1:
        text += " They leave out the uncertainty of the estimate."
    rest = ", ".join(f"`{each.name}`" for each in outcomes[MOST_VARIABLES:][:20])
    return gallery(text + f" Not drawn: {rest}." * bool(rest), figures, "wide")


def _variable(fit: Fit, quantity: Quantity, predicted: Mapping[str, AnyArray]) -> Markup:
    name, labels = quantity.name, quantity.labels(fit.dataset.dimensions)
    data = fit.model.given_values[name].ravel()
    replicates = np.asarray(predicted[name], dtype=np.float64).reshape(-1, quantity.size)
    is_drawn = np.isfinite(data) & np.isfinite(replicates).any(axis=0)
    if not is_drawn.any():
        return absent(f"`{name}` has no observation with a finite replicate.")
    notes = []
    if name in (censored := censorings(fit.model.equations)):
        if (censoring := censored[name]) is None:
            return absent(f"`{name}` is censored by a flag that is random, so it is not drawn.")
        data, replicates, notes = data.copy(), replicates.copy(), [absent(censoring.note)]
        data[is_drawn], replicates[:, is_drawn] = censoring.alike(data[is_drawn], replicates[:, is_drawn], is_drawn)
    figures = []
    if not quantity.labels_of and (quantity.kind != "bool" or is_drawn.sum() >= FEWEST_FOR_SHAPE):
        axes = [axis_of(*each) for each in zip(quantity.dimensions, labels, strict=True)]
        alone = np.zeros(1, dtype=np.int64)
        lines = list(islice(series(name, axes, labels), MOST_LINES)) if axes else [(name, Axis("", alone, [""]), alone)]
        seen = np.where(is_drawn, data, np.nan)
        panels = chain.from_iterable(
            _panels(fit, quantity, title, own, at, replicates, seen) for title, own, at in lines
        )
        chosen = list(islice(panels, MOST_PANELS + 1))
        figures += [
            _bands(quantity, title, axis, replicates[:, at], data[at]) for title, axis, at in chosen[:MOST_PANELS]
        ]
        figures += [absent(f"The rest of `{name}` is not drawn.")] * (len(chosen) > MOST_PANELS)
    if not figures or (is_drawn.sum() >= FEWEST_FOR_SHAPE and quantity.kind != "bool"):
        kept = np.flatnonzero(is_drawn)
        kept = np.random.default_rng(fit.seed).choice(kept, min(len(kept), MOST_JUDGED), replace=False)
        figures.append(_distribution(fit, quantity, replicates[:, kept], data[kept]))
    return joined([*figures, *notes])


def _panels(
    fit: Fit, quantity: Quantity, title: str, own: Axis, positions: Ints, replicates: Floats, data: Floats
) -> Iterator[tuple[str, Axis, Ints]]:
    """One line of an array against its natural axis, split by a column of a few labels if that matters too."""
    rows = np.flatnonzero(~np.isnan(data[positions]))
    if not len(rows):
        return
    sample = rows[spread_out(len(rows), MOST_JUDGED)]
    centre = np.nanmedian if quantity.kind == "real" else np.nanmean  # a real may have no mean
    means = centre(replicates[:, positions[sample]], axis=0)
    predictors = list(islice(_predictors(fit, own), MOST_PREDICTORS))
    few = [each for each in predictors if each.labels and len(each.labels) <= MOST_PANELS]
    split = max(few, key=lambda each: explained(each[sample], means), default=None)
    if split and quantity.size == len(positions) and explained(split[sample], means) > 0.05:
        groups = groups_along(split[sample], MOST_PANELS)
        within = means - group_means(groups, means)[groups]
        axis = natural_axis(own, [each for each in predictors if not each.labels], within, sample)
        if not axis.is_position and not axis.labels and axis.name != split.name:
            for value in np.unique(split.values[rows]).tolist():
                members = rows[split.values[rows] == value]
                yield f"{title}, {split.name} = {(split.labels or ())[value]}", axis[members], positions[members]
            return
    axis = natural_axis(own, predictors, means, sample)
    # Many rows in no order are better seen as a distribution.
    if not axis.is_position or len(rows) < FEWEST_FOR_SHAPE or is_serial(means) or is_serial(data[positions[rows]]):
        yield title, axis[rows], positions[rows]


def _predictors(fit: Fit, own: Axis) -> Iterator[Axis]:
    """Each input, or column of one, that runs along this dimension."""
    dimensions = fit.dataset.dimensions
    for name, each in fit.quantities.items():
        if each.role == "input" and each.dimensions[:1] == (own.name,) and len(each.shape) <= 2:
            values = fit.model.given_values[name]
            if each.labels_of and len(each.shape) == 1:
                labels = dimensions[each.labels_of].labels or range(dimensions[each.labels_of].size)
                yield Axis(name, values.astype(int), labels)
                if not (measured := axis_of(name, labels)).labels and not measured.is_position:  # years, or dates
                    yield measured[values.astype(int)]
            elif each.kind == "bool" and len(each.shape) == 1:
                yield Axis(name, values.astype(int), ("false", "true"))
            elif np.isfinite(values).all():
                columns = (
                    [f"{name}[:, {label}]" for label in each.labels(dimensions)[1]] if values.ndim == 2 else [name]
                )
                yield from map(Axis, columns, values.reshape(len(values), -1).T)


def _bands(quantity: Quantity, title: str, axis: Axis, replicates: Floats, data: Floats) -> Markup:
    plot = bands.rates if quantity.kind == "bool" else bands.over_data
    drawn, remark = plot(axis, replicates, data, quantity.name)
    return figure(title, drawn, "The data and the predictive intervals of", remark)


def _distribution(fit: Fit, quantity: Quantity, replicates: Floats, data: Floats) -> Markup:
    name = quantity.name
    labels = fit.dataset.dimensions[quantity.labels_of].labels if quantity.labels_of else None
    labels = ("false", "true") if quantity.kind == "bool" else labels
    if labels or (quantity.kind == "int" and np.ptp(data) < FEW_VALUES):
        values = np.arange(len(labels)) if labels else np.arange(int(data.min()), int(data.max()) + 1)
        values = values[np.sort(np.argsort([-(data == each).sum() for each in values], kind="stable")[:FEW_VALUES])]
        shares = np.stack([(replicates == value).mean(axis=1) for value in values], axis=1)
        axis = Axis(name, np.arange(len(values)), [labels[each] if labels else each for each in values.tolist()])
        drawn, _ = bands.over_data(axis, shares, (data[:, None] == values).mean(axis=0), "share of the observations")
        return figure(name, drawn, "The frequencies of", "how often each value occurs")
    replicates = replicates[np.isfinite(replicates).all(axis=1)]
    drawn = densities.replicated(replicates[spread_out(len(replicates), densities.REPLICATES)], data, name)
    return figure(name, drawn, "The distribution of", "all values together; each blue line is one replicate")

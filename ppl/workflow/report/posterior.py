"""The plots of a report that show the posterior, and the choice of what to plot."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, zip_longest

import numpy as np

from ppl.api.fit import Fit
from ppl.api.priors import prior_draws
from ppl.arrays import AnyArray, Bools, Floats, Ints
from ppl.display import bands, densities
from ppl.display.axes import Axis, axis_of, spread_out
from ppl.display.markup import Markup, joined
from ppl.display.page import absent, attempt, figure, gallery, reason
from ppl.errors import Error
from ppl.results.convergence import convergence
from ppl.results.estimates import resample
from ppl.results.posterior import Outcomes
from ppl.results.quantities import element_name
from ppl.results.summary import Section, Summary
from ppl.workflow.report.words import diagnostics

MOST_DENSITIES, MOST_TRACES, MOST_PAIRED, MOST_ARRAYS = 9, 6, 4, 6
MOST_DRAWS, MOST_CHAINS = 1000, 6  # in one plot of intervals, pairs or a trace
FEWEST_DRAWS = 10
FEW_ELEMENTS = 4  # an array this short is as good as so many single values
FEW_VALUES = 30  # that a whole number may take, to be drawn as bars
MOST_JUDGED = 2**22  # values, among which to look for the chains that agree least


@dataclass(frozen=True)
class Element:
    section: Section
    position: int

    @property
    def name(self) -> str:
        return element_name(self.section.name, self.section.labels, self.position)


class Shown:
    """What the summary has of a fit, less the empty cells of its data."""

    def __init__(self, fit: Fit) -> None:
        self.fit, weights = fit, fit.posterior.weights
        self.picks = np.arange(fit.posterior.shape[1]) if weights is None else resample(weights, fit.seed)
        self.is_point = math.prod(fit.posterior.shape) == 1

    @cached_property
    def summary(self) -> Summary:
        return self.fit.summary()

    @cached_property
    def sections(self) -> list[Section]:
        return [
            each for each in self.summary.sections if each.name not in self.fit.dataset.arrays and len(each.positions)
        ]

    def draws(self, element: Element) -> Floats:
        """Equally weighted, (chain, draw)."""
        assert not isinstance(element.section.values, Outcomes)
        return element.section.values[:, self.picks, element.position]

    def elements(self, wanted: Callable[[Section], bool], most: int) -> list[Element]:
        """Single values and short arrays, or where those are few, the first elements of each longer array too."""
        sections = list(filter(wanted, self.sections))
        rows = [[Element(each, position) for position in each.positions[:most].tolist()] for each in sections]
        short = [row for row, each in zip(rows, sections, strict=True) if len(each.positions) <= FEW_ELEMENTS]
        chosen = [*islice(filter(None, chain(*zip_longest(*short))), most)]
        if len(chosen) < 3:
            longer = filter(None, chain(*zip_longest(*(row for row in rows if row not in short))))
            chosen += islice(longer, 3 - len(chosen))
        return sorted(chosen, key=lambda element: (sections.index(element.section), element.position))

    def diverging(self) -> Bools | None:
        flags = self.fit.posterior.statistics.get("diverging")
        return None if flags is None or not flags.any() else np.asarray(flags[:, self.picks], dtype=bool)


def against_priors(shown: Shown) -> Markup:
    elements = shown.elements(lambda each: _is_tabled(each) or not shown.is_point, MOST_DENSITIES)
    if not elements:
        return absent("A point estimate has no spread to draw.") if shown.is_point and shown.sections else Markup()
    priors = _priors(shown.fit, list(dict.fromkeys(each.section.name for each in elements)))
    figures = [
        attempt(f"`{each.name}`", partial(_density, shown, each, priors[each.section.name])) for each in elements
    ]
    text = (
        "Blue is what to believe after the data. Dashed grey is the prior, before them and any `observe` or `factor`."
    )
    rest = sum(len(each.positions) <= FEW_ELEMENTS and len(each.positions) for each in shown.sections) - len(elements)
    return gallery(text + f" The table has {rest:,} more." * (rest > 0), figures)


def arrays(shown: Shown) -> Markup:
    sections = [each for each in shown.sections if len(each.positions) > FEW_ELEMENTS]
    figures = [attempt(f"`{each.name}`", partial(_array, shown, each)) for each in sections[:MOST_ARRAYS]]
    has_spread = not shown.is_point and not all(map(_is_tabled, sections))
    text = "The mark is the median. The darker interval has probability 0.5, and the paler 0.9." * has_spread
    rest = ", ".join(f"`{each.name}`" for each in sections[MOST_ARRAYS:][:20])
    return gallery(text + f" Not drawn: {rest}." * bool(rest), figures, "wide")


def pairs(shown: Shown) -> Markup:
    sampled = shown.fit.posterior.draws
    elements = shown.elements(lambda each: each.name in sampled and not each.is_whole_number, MOST_PAIRED)
    columns = {each.name: values for each in elements if _varies(values := shown.draws(each).ravel())}
    if len(columns) < 2:
        return Markup()
    kept, diverging = spread_out(len(next(iter(columns.values()))), MOST_DRAWS), shown.diverging()
    text = "Each dot is a draw. A slanted or curved cloud means that the data tie the two values together."
    if diverging is not None:
        kept = np.union1d(kept, np.flatnonzero(diverging)[:MOST_DRAWS])
        diverging, text = diverging.ravel()[kept], f"{text} Red marks where the sampler diverged."
    drawn = densities.pairs({name: values[kept] for name, values in columns.items()}, diverging)
    return gallery(text, [figure("", drawn, f"Pairs of {', '.join(columns)}")], "whole")


def run(shown: Shown) -> Markup:
    fit = shown.fit
    parts = [diagnostics(fit, shown.summary), attempt("No traces", partial(_traces, shown))]
    tolerance = "How near to the data a simulation had to come, in each generation."
    if "tolerance" not in fit.options:
        tolerance += " Where the method refits its distance as it goes, this need not fall steadily."
    elbo = "The bound that the method raises. It should level off."
    for key, step, name, text in (
        ("tolerances", "generation", "tolerance", tolerance),
        ("elbo_trace", "step", "ELBO", elbo),
    ):
        if np.isfinite(values := np.array(fit.diagnostics.get(key) or [], dtype=np.float64)).sum() > 1:
            parts.append(gallery(text, [figure(name, densities.path(values, step, name), "The path of the")], "wide"))
    return joined(parts)


def _priors(fit: Fit, names: Sequence[str]) -> dict[str, AnyArray | str]:
    """The draws of each, or why there are none."""
    try:
        return {name: values for name, values in prior_draws(fit.model, names, fit.seed).items() if name in names}
    except Error as error:
        if len(names) == 1:
            return {names[0]: reason(error)}
    return {name: _priors(fit, [name])[name] for name in names}


def _density(shown: Shown, element: Element, priors: AnyArray | str) -> Markup:
    section, prior, remark = element.section, None, f"no prior: {priors}" if isinstance(priors, str) else ""
    if not isinstance(priors, str):
        prior = _finite(priors.reshape(len(priors), -1)[:, element.position].astype(np.float64))
        prior = prior if len(prior) >= FEWEST_DRAWS else None
    if isinstance(section.values, Outcomes):
        values = section.values.values
        shares = section.values.table.reshape(len(values), -1)[:, element.position]
    else:
        draws = _finite(shown.draws(element))
        if not len(draws) or (not section.is_whole_number and not _varies(draws)):
            return absent(f"`{element.name}` has too few distinct values to draw.")
        if not section.is_whole_number or (np.ptp(draws) > FEW_VALUES and not section.categories):
            return figure(element.name, densities.prior_and_posterior(draws, prior), "The posterior of", remark)
        values, counts = np.unique(draws, return_counts=True)
        shares = counts / len(draws)
    return figure(element.name, _bars(shown, section, values, shares, prior), "The probabilities of", remark)


def _bars(shown: Shown, section: Section, values: Floats, shares: Floats, prior: Floats | None) -> str:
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


def _outcome_labels(shown: Shown, section: Section, values: Sequence[int]) -> list[str | int | float]:
    is_bool = shown.fit.quantities[section.name].kind == "bool"
    names = section.categories or (("false", "true") if is_bool else ())
    return [names[value] if 0 <= value < len(names) else value for value in values]


def _array(shown: Shown, section: Section) -> Markup:
    quantity, size = shown.fit.quantities[section.name], len(section.positions)
    axes = [axis_of(*each) for each in zip(quantity.dimensions, section.labels, strict=True)]
    whole = axes[0] if len(axes) == 1 else Axis("element", np.arange(size), is_position=True)
    if quantity.kind == "bool" and len(axes) == 2:
        drawn = bands.shades(axes[0], axes[1], np.asarray(shown.fit.mean(section.name)))
        return figure(section.name, drawn, "The probabilities of", "darker is more likely true")
    if isinstance(section.values, Outcomes) or section.categories or quantity.kind == "bool" or _is_state(section):
        table = shown.fit.probabilities(section.name)
        outcomes = Axis("value", np.arange(len(table)), _outcome_labels(shown, section, list(map(int, table))))
        drawn = bands.shades(outcomes, whole, np.reshape(list(table.values()), (len(table), size)))
        return figure(section.name, drawn, "The probabilities of", "darker is likelier")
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


def series(name: str, axes: Sequence[Axis], labels: Sequence[Sequence[object]]) -> Iterator[tuple[str, Axis, Ints]]:
    """An array's lines along its dates, or else its longest axis: the name, axis and positions of each."""
    shape = [len(each.values) for each in axes]
    along = max(range(len(axes)), key=lambda at: (axes[at].is_dates, shape[at]))
    positions = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), along, -1)
    for index in np.ndindex(positions.shape[:-1]):
        parts = [str(axis[at]) for axis, at in zip([*labels[:along], *labels[along + 1 :]], index, strict=True)]
        parts.insert(along, ":")
        yield f"{name}[{', '.join(parts)}]" if index else name, axes[along], positions[index]


def _intervals(title: str, axis: Axis, draws: Floats, name: str) -> Markup:
    drawn, remark = bands.intervals(axis, draws, name)
    return figure(title, drawn, "The posterior of", remark)


def _traces(shown: Shown) -> Markup:
    posterior = shown.fit.posterior
    if not posterior.is_markov_chain or posterior.shape[1] < FEWEST_DRAWS:
        return Markup()
    worst = _least_converged(shown) if shown.fit.problems else []
    usual = shown.elements(lambda each: each.name in posterior.draws, MOST_TRACES)
    step, diverging = math.ceil(posterior.shape[1] / MOST_DRAWS), shown.diverging()
    if diverging is not None:  # thinning must not hide one
        diverging = np.logical_or.reduceat(diverging, np.arange(0, posterior.shape[1], step), axis=1)[:MOST_CHAINS]
    figures = [
        figure(each.name, densities.trace(shown.draws(each)[:MOST_CHAINS, ::step], diverging, step), "The trace of")
        for each in list(dict.fromkeys([*worst, *usual]))[:MOST_TRACES]
    ]
    text = "Each colour is a chain. They should overlap, and none should drift or stick."
    text += " Those that agree least come first." * bool(worst)
    return gallery(text + " Red ticks are divergences." * (diverging is not None), figures)


def _least_converged(shown: Shown) -> list[Element]:
    sampled = [each for each in shown.sections if each.name in shown.fit.posterior.draws]
    found = []
    for section in sampled:
        assert not isinstance(section.values, Outcomes)
        room = max(1, MOST_JUDGED // (len(sampled) * math.prod(section.values.shape[:2])))
        judged = spread_out(len(section.positions), room)
        rhat = np.nan_to_num(convergence(section.values[:, :, judged]).rhat, nan=0)
        found.append((rhat.max(), Element(section, int(judged[rhat.argmax()]))))
    return [element for _, element in sorted(found, key=lambda pair: -pair[0])[: MOST_TRACES // 2]]


def _is_tabled(section: Section) -> bool:
    return isinstance(section.values, Outcomes)


def _is_state(section: Section) -> bool:
    """A whole number with so few values that they are likely to be names, such as a cluster's."""
    values = section.values
    return section.is_whole_number and not isinstance(values, Outcomes) and 0 <= values.min() <= values.max() < 8


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _varies(draws: Floats) -> bool:
    if len(draws) < FEWEST_DRAWS or not np.isfinite(draws).all():
        return False
    low, high = np.quantile(draws, [0.01, 0.99])
    return bool(high - low > 1e-12 * abs(high))

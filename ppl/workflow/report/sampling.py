"""The plots of a report that show how the method fared: pairs, traces, and the path of a tolerance or a bound."""

import math
from functools import partial

import numpy as np

from ppl.display import densities
from ppl.display.axes import spread_out
from ppl.display.markup import Markup, joined
from ppl.display.page import attempt, figure, gallery
from ppl.results.convergence import convergence
from ppl.results.posterior import Outcomes
from ppl.workflow.report.selection import (
    FEWEST_DRAWS,
    MOST_DRAWS,
    Element,
    Selection,
    varies,
)
from ppl.workflow.report.words import diagnostics

MOST_TRACES, MOST_PAIRED, MOST_CHAINS = 6, 4, 6
MOST_JUDGED = 2**22  # values, among which to look for the chains that agree least


def pairs(shown: Selection) -> Markup:
    sampled = shown.fit.posterior.draws
    elements = shown.elements(lambda each: each.name in sampled and not each.is_whole_number, MOST_PAIRED)
    columns = {each.name: values for each in elements if varies(values := shown.draws(each).ravel())}
    if len(columns) < 2:
        return Markup()
    kept, diverging = spread_out(len(next(iter(columns.values()))), MOST_DRAWS), shown.diverging()
    text = "Each dot is a draw. A slanted or curved cloud means that the data tie the two values together."
    if diverging is not None:
        kept = np.union1d(kept, np.flatnonzero(diverging)[:MOST_DRAWS])
        diverging, text = diverging.ravel()[kept], f"{text} Red marks where the sampler diverged."
    drawn = densities.pairs({name: values[kept] for name, values in columns.items()}, diverging)
    return gallery(text, [figure("", drawn, f"Pairs of {', '.join(columns)}")], "whole")


def run(shown: Selection) -> Markup:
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


def _traces(shown: Selection) -> Markup:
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


def _least_converged(shown: Selection) -> list[Element]:
    sampled = [each for each in shown.sections if each.name in shown.fit.posterior.draws]
    found = []
    for section in sampled:
        assert not isinstance(section.values, Outcomes)
        room = max(1, MOST_JUDGED // (len(sampled) * math.prod(section.values.shape[:2])))
        judged = spread_out(len(section.positions), room)
        rhat = np.nan_to_num(convergence(section.values[:, :, judged]).rhat, nan=0)
        found.append((rhat.max(), Element(section, int(judged[rhat.argmax()]))))
    return [element for _, element in sorted(found, key=lambda pair: -pair[0])[: MOST_TRACES // 2]]

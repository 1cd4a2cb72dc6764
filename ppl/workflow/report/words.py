"""The parts of a report that are words and tables."""

import math
from importlib.metadata import version

import numpy as np

from ppl.api.fit import Fit
from ppl.display.graph import DESCRIPTION
from ppl.display.markup import Markup, image, joined, listing, table, tag
from ppl.display.page import attempt, paragraph
from ppl.results.summary import Summary
from ppl.results.table import Table

MOST_ROWS = 200
KEY = (
    "Ovals are drawn at random, and shaded ones are observed. Boxes are computed, and grey ones are inputs. "
    "A frame repeats its contents. A dashed arrow comes from another step."
)


def subtitle(fit: Fit) -> str:
    return f"Fitted by {fit.method}" + (f", since {fit.reason}." if fit.reason else ".")


def footer(fit: Fit) -> str:
    return f"Made by PML {version('pml-ppl')}, with plots by Matplotlib. The fit's seed is {fit.seed}."


def program(fit: Fit) -> Markup:
    def diagram() -> Markup:
        return tag("figure", image(fit.graph().svg, DESCRIPTION), tag("figcaption", KEY))

    texts = (joined([tag("p", tag("code", name)), listing(text)]) for name, text in fit.sources.items())
    row = tag("div", tag("div", *texts), attempt("No diagram", diagram), class_="model")
    return joined([row, attempt("The data", lambda: _data(fit))])


def estimates(summary: Summary) -> Markup:
    shown = summary.table()
    guide = ["Each value lies between its 5% and 95% columns with probability 0.9."] * ("5%" in shown.headings)
    if "R-hat" in shown.headings:
        guide.append("ESS is how many independent draws the chains are worth, and R-hat is near 1 when they agree.")
    return joined([paragraph(" ".join(guide)), table_of(shown)]) if shown.rows else joined(map(paragraph, shown.notes))


def diagnostics(fit: Fit, summary: Summary) -> Markup:
    figures = {**{f"option {key}": value for key, value in fit.options.items()}, **fit.diagnostics}
    rows = [(key, text) for key, value in figures.items() if (text := _in_brief(value))]
    details = tag("details", tag("summary", "The method's own figures"), tag("div", table([], rows), class_="words"))
    facts = summary.title[-1]
    return joined([paragraph(f"{facts[:1].upper()}{facts[1:]}."), details if rows else ""])


def table_of(shown: Table) -> Markup:
    rest = [[f"... and {len(shown.rows) - MOST_ROWS:,} more rows"]] * (len(shown.rows) > MOST_ROWS)
    rows = table(["", *shown.headings], [*shown.rows[:MOST_ROWS], *rest])
    return joined([tag("div", rows, class_="scroll"), *map(paragraph, shown.notes)])


def _data(fit: Fit) -> Markup:
    sizes = [f"`{each.name}` {each.size:,}" for each in fit.dataset.dimensions.values()]
    arrays = fit.dataset.arrays.items()
    values = [f"`{name}` = {float(each):g}" for name, each in arrays if not each.ndim and not np.isnan(each)]
    gaps = [f"`{name}` {count:,}" for name, each in arrays if (count := np.isnan(each).sum())]
    lists = {"Sizes": sizes, "Single values": values, "Empty cells": gaps}
    return paragraph(" ".join(f"{kind}: {', '.join(items)}." for kind, items in lists.items() if items))


def _in_brief(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return "" if math.isnan(value) else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
        case str():
            return value
        case list() | tuple() if len(value) <= 12:
            return ", ".join(filter(None, map(_in_brief, value)))
    return ""

"""The directive `fitted-example`, which shows an example's program and a plot of a fit that it makes there and then."""

import base64
import inspect
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from docutils import nodes
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

import ppl

EXAMPLES = Path(__file__).parents[2] / "examples"


def band(axes: Axes, x: Any, draws: Any, colour: str, label: str) -> None:
    low, middle, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=(0, 1))
    axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
    axes.plot(x, middle, color=colour, label=label)


def schools(model: ppl.Model, axes: Axes) -> ppl.Fit:
    """Each school's effect, measured alone and partly pooled, with 90% intervals."""
    fit = model.fit(seed=1)
    labels = model.dataset.dimensions["School"].labels
    x = np.arange(len(labels))
    low, middle, high = np.quantile(fit["theta"], [0.05, 0.5, 0.95], axis=(0, 1))
    axes.errorbar(x - 0.1, fit.mean("effect"), 1.645 * fit.mean("standard_error"), fmt="o", c="0.5", label="measured")
    axes.errorbar(x + 0.1, middle, [middle - low, high - middle], fmt="o", label="theta")
    axes.set(xticks=x, xticklabels=labels, xlabel="school", ylabel="effect of coaching")
    return fit


def influenza(model: ppl.Model, axes: Axes) -> ppl.Fit:
    """The accepted epidemics carried on for a week, and the same with half the contacts after day 4, with 90% bands."""
    fit = model.fit(seed=1)
    days = np.arange(1, 22)
    halved = fit.predict(Day=21, change={"contact": "contact / 2"}, since={"Day": 4}, seed=1)
    band(axes, days, fit.predict(Day=21, seed=1)["in_bed.ill"][..., 1:], "C0", "as fitted")
    band(axes, days, halved["in_bed.ill"][..., 1:], "C1", "contacts halved")
    axes.plot(days[:14], fit.mean("in_bed"), "k.", label="data")
    axes.set(xticks=days[::2], xlabel="day", ylabel="boys in bed")
    return fit


def seir(model: ppl.Model, axes: Axes) -> ppl.Fit:
    """The cases behind the reports, with a 90% band."""
    fit = model.fit(seed=1)
    days = np.arange(len(fit.mean("reported"))) + 1
    band(axes, days, fit["cases"], "C0", "cases")
    axes.plot(days, fit.mean("reported"), "k.", label="reported")
    axes.set(xlabel="day", ylabel="new cases")
    return fit


def gp_regression(model: ppl.Model, axes: Axes) -> ppl.Fit:
    """Predictions between the data and beyond them, with 90% bands."""
    fit = model.fit(seed=1)
    x = np.linspace(-1, 13, 70)
    prediction = fit.predict(x=x, draws=1000, seed=1)
    band(axes, x, prediction["y"], "0.6", "a new y")
    band(axes, x, prediction["f"], "C0", "f")
    axes.plot(fit.mean("x"), fit.mean("y"), "k.", label="data")
    axes.set(xlabel="x", ylabel="y")
    return fit


def gaussian_mixture(model: ppl.Model, axes: Axes) -> ppl.Fit:
    """Each point in the colours of its clusters, mixed by their probabilities."""
    fit = model.fit(seed=1)
    shares = np.stack(list(fit.probabilities("cluster").values()), axis=-1)
    colours = shares @ [[0.12, 0.47, 0.71], [0.95, 0.5, 0.05], [0.17, 0.63, 0.17]]
    axes.scatter(*fit.mean("x").T, c=colours, s=14)
    axes.plot(*fit.mean("centre").T, "k+", markersize=14, label="centre")
    axes.set(xlabel="x1", ylabel="x2")
    return fit


PLOTS: dict[str, Callable[[ppl.Model, Axes], ppl.Fit]] = {
    each.__name__: each for each in (schools, influenza, seir, gp_regression, gaussian_mixture)
}


class FittedExample(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()  # the package may have changed where the page has not
        [name] = self.arguments
        program = ppl.load(EXAMPLES / name / "model.pml")
        figure = Figure(figsize=(7, 3.2), layout="constrained")
        axes = figure.add_subplot()
        fit = PLOTS[name](program.given(EXAMPLES / name / "data.csv"), axes)
        if fit.problems:
            raise self.error(f"the fit of {name} has a problem: {fit.problems[0]}")
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=160)
        caption = f"{inspect.getdoc(PLOTS[name])} Fitted by {fit.method}."
        image = nodes.image(uri=f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}", alt=caption)
        listings = [nodes.literal_block(text, text, language="pml") for text in program.sources.values()]
        return [nodes.figure("", image, nodes.caption(caption, caption)), *listings]


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_directive("fitted-example", FittedExample)
    return {"parallel_read_safe": True}

"""Plots of draws, in plain Matplotlib: importing ArviZ's would take longer than the rest of a report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppl.arrays import Bools, Floats
from ppl.display.axes import spread_out
from ppl.display.figures import BLUE, GREY, INK, RED, SMALL, make_room, new_axes, short, svg_of

TAIL = 0.002  # the share of draws at each end that may lie out of view, so that a heavy tail cannot flatten a plot
FEWEST_PRIOR_DRAWS = 200
REPLICATES, MOST_STEPS = 20, 300
BINS = 400
NORMAL_QUARTER = 0.637  # the shortest interval that holds a quarter of a standard normal
SMOOTHING = 1.3  # wider than Silverman's rule, since draws repeat and follow each other


def prior_and_posterior(posterior: Floats, prior: Floats | None) -> str:
    """The view is the posterior's, widened towards the prior. A vague prior is then the low, flat line that it is."""
    low, high = np.quantile(posterior, [TAIL, 1 - TAIL])
    body = posterior[np.abs(posterior - (low + high) / 2) <= 0.7 * (high - low)]
    low, high = body.min(), body.max()
    axes, (grid, density) = new_axes(SMALL), _smoothed(body)
    axes.plot(grid, density, color=BLUE)
    axes.fill_between(grid, density, color=BLUE, alpha=0.25, linewidth=0)
    if prior is not None and np.ptp(prior) > 0:
        start, end = np.clip(np.quantile(prior, [0.01, 0.99]), 2 * low - high, 2 * high - low)
        low, high = min(low, start), max(high, end)
        distances = np.abs(prior - (low + high) / 2)
        near = prior[distances <= max(high - low, np.sort(distances)[:FEWEST_PRIOR_DRAWS][-1])]
        grid, density = _smoothed(near)
        density = density * len(near) / len(prior)
        axes.plot(grid, density, color=GREY, linestyle="--", zorder=1)
        axes.fill_between(grid, density, color=GREY, alpha=0.15, linewidth=0, zorder=0)
    _show_range(axes, low, high)
    return _bare(axes)


def probabilities(labels: Sequence[object], posterior: Floats, prior: Floats | None) -> str:
    """Bars for a posterior over a few values, with the prior's as outlines."""
    axes, places = new_axes(SMALL), np.arange(len(labels))
    axes.bar(places, posterior, color=BLUE, alpha=0.6)
    if prior is not None:
        axes.bar(places, prior, fill=False, edgecolor=GREY, linestyle="--")
    texts = [short(label) for label in labels]
    step = 1 + len(texts) // 12
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, texts[::step])) > 32 else {}
    axes.set_xticks(places[::step], texts[::step], **slant)
    axes.set_ylabel("probability")
    return svg_of(axes)


def trace(draws: Floats, diverging: Bools | None, step: int) -> str:
    """Of (chain, draw), which is every `step`th draw of the run."""
    axes, numbers = new_axes(SMALL), step * np.arange(draws.shape[1])
    axes.plot(numbers, draws.T, linewidth=0.5, alpha=0.75)
    if diverging is not None and diverging.any():
        diverged = numbers[diverging.any(axis=0)]
        axes.plot(diverged, np.full(len(diverged), draws.min()), "|", color=RED)
    axes.set_xlabel("draw")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return svg_of(axes)


def pairs(draws: Mapping[str, Floats], diverging: Bools | None) -> str:
    """Each of (draw,) against each other."""
    names, values, count = [short(name) for name in draws], list(draws.values()), len(draws)
    side = 1.0 + 1.45 * count
    figure = Figure(figsize=(side, side))
    figure.subplots_adjust(0.8 / side, 0.55 / side, 1 - 0.2 / side, 1 - 0.1 / side, 0.12, 0.12)
    for column, across in enumerate(values):
        top = axes = figure.add_subplot(count, count, column * (count + 1) + 1)
        top.plot(*_smoothed(across), color=BLUE)
        top.set(yticks=[], ylim=(0, None))
        top.spines["left"].set_visible(False)
        top.locator_params("x", nbins=3)
        for row, up in enumerate(values[column + 1 :], column + 1):
            axes = figure.add_subplot(count, count, row * count + column + 1, sharex=top)
            axes.scatter(across, up, 7, BLUE, alpha=0.35, linewidths=0, rasterized=True)
            if diverging is not None:
                axes.scatter(across[diverging], up[diverging], 10, RED, alpha=0.9, linewidths=0, rasterized=True)
            axes.set_ylabel(names[row])
            axes.locator_params("y", nbins=3)
        axes.set_xlabel(names[column])
    for axes in figure.axes:
        axes.tick_params(labelsize=8)
        axes.label_outer()
    return svg_of(axes)


def replicated(replicates: Floats, observed: Floats, name: str) -> str:
    """The cumulative distribution of the data, among those of (replicate, element).

    It steps at the data, since one outlier would make an even grid so coarse that a true model seems to miss.
    """
    axes, ranks = new_axes(), spread_out(len(observed), MOST_STEPS)
    shares = np.r_[0, (ranks + 1) / len(observed)]
    for values in (*replicates, observed):
        steps = np.sort(values)[np.r_[0, ranks]]
        [line] = axes.step(steps, shares, where="post", color=BLUE, alpha=0.25, linewidth=1)
    line.set(color=INK, alpha=1, linewidth=1.6)
    if not make_room(axes, "x", np.quantile(observed, [0.05, 0.95]), observed):
        low, high = np.quantile(replicates, [TAIL, 1 - TAIL])
        _show_range(axes, min(low, observed.min()), max(high, observed.max()))
    axes.set(xlabel=short(name), ylabel="share at or below")
    return svg_of(axes)


def path(values: Floats, step: str, name: str) -> str:
    """A figure over the steps of a run."""
    axes = new_axes()
    axes.plot(np.arange(1, len(values) + 1), values, color=BLUE, marker="o" if len(values) <= 60 else "", markersize=4)
    axes.set(xlabel=step, ylabel=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    finite = values[np.isfinite(values)]
    if finite.min() > 0 and finite.max() > 30 * finite.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    return svg_of(axes)


def _smoothed(values: Floats) -> tuple[Floats, Floats]:
    """A grid and a kernel estimate of the density on it, reflected at the ends, which may be those of the support.

    The spread is that of the densest quarter of the values, so that distant modes stay narrow.
    """
    ordered, quarter = np.sort(values), len(values) // 4
    spread = min(values.std(), (ordered[quarter:] - ordered[: len(values) - quarter]).min() / NORMAL_QUARTER)
    reach = float(ordered[-1] - ordered[0]) or 1.0
    counts = np.histogram((values - ordered[0]) / reach, BINS, (0, 1))[0]
    bandwidth = max(1.0, SMOOTHING * 1.06 * len(values) ** -0.2 * BINS * spread / reach)  # in bins
    kernel = np.exp(-0.5 * (np.arange(-BINS, BINS + 1) / bandwidth) ** 2)
    smooth = np.convolve(np.pad(counts, BINS, "symmetric"), kernel, "valid")
    return ordered[0] + reach * (np.arange(BINS) + 0.5) / BINS, smooth / (smooth.mean() * reach)


def _show_range(axes: Axes, low: float, high: float) -> None:
    axes.set_xlim(low - 0.03 * (high - low), high + 0.03 * (high - low))


def _bare(axes: Axes) -> str:
    axes.set_ylim(bottom=0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return svg_of(axes)

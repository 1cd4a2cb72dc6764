"""Plots of draws. The densities, traces and pairs are ArviZ's."""

from collections.abc import Mapping, Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray
from arviz_stats.base.array import array_stats
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ppl.arrays import Bools, Floats
from ppl.display.axes import spread_out
from ppl.display.figures import BLUE, GREY, INK, RED, SMALL, make_room, new_axes, short, svg_of

TAIL = 0.002  # the share of draws at each end that may lie out of view, so that a heavy tail cannot flatten a plot
FEWEST_PRIOR_DRAWS = 200
REPLICATES, MOST_STEPS = 20, 300


def prior_and_posterior(posterior: Floats, prior: Floats | None) -> str:
    """The view is the posterior's, widened towards the prior. A vague prior is then the low, flat line that it is."""
    low, high = np.quantile(posterior, [TAIL, 1 - TAIL])
    body = posterior[np.abs(posterior - (low + high) / 2) <= 0.7 * (high - low)]
    low, high = body.min(), body.max()
    hidden = dict.fromkeys(
        ["title", "credible_interval", "point_estimate", "point_estimate_text", "remove_axis"], False
    )
    visuals = hidden | {"dist": {"color": BLUE}, "face": {"color": BLUE, "alpha": 0.25}}
    smoothing = {"dist": {"bw_fct": 1.5}}  # draws repeat and follow each other, which the default takes for detail
    axes = _plot(arviz_plots.plot_dist, _tree({"x": body[None]}), SMALL, kind="kde", visuals=visuals, stats=smoothing)[
        0
    ]
    if prior is not None and np.ptp(prior) > 0:
        start, end = np.clip(np.quantile(prior, [0.01, 0.99]), 2 * low - high, 2 * high - low)
        low, high = min(low, start), max(high, end)
        distances = np.abs(prior - (low + high) / 2)
        near = prior[distances <= max(high - low, np.sort(distances)[:FEWEST_PRIOR_DRAWS][-1])]
        grid, density, _ = array_stats.kde(near, bw="scott")  # type: ignore[no-untyped-call]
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
    tree = _tree({"x": draws}, diverging, step)
    visuals = {"title": False, "trace": {"width": 0.5, "alpha": 0.75}, "divergence": {"color": RED}}
    axes = _plot(arviz_plots.plot_trace, tree, SMALL, visuals=visuals)[0]
    axes.set_xlabel("draw")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return svg_of(axes)


def pairs(draws: Mapping[str, Floats], diverging: Bools | None) -> str:
    """Each of (draw,) against each other."""
    names, count = [short(name) for name in draws], len(draws)
    tree = _tree(
        {f"x{at}": each[None] for at, each in enumerate(draws.values())}, None if diverging is None else diverging[None]
    )
    visuals = {
        "scatter": {"color": BLUE, "alpha": 0.35, "size": 7, "rasterized": True},
        "divergence": {"color": RED, "alpha": 0.9, "size": 10, "rasterized": True},
        "dist": {"color": BLUE},
    }
    side = 1.0 + 1.45 * count
    grid = _plot(arviz_plots.plot_pair, tree, (side, side), visuals=visuals)
    for at, axes in enumerate(grid):
        row, column = divmod(at, count)
        axes.set_visible(column <= row)
        axes.set_xlabel(names[column] if row == count - 1 else "")
        axes.set_ylabel(names[row] if column == 0 < row else "")
        axes.locator_params(nbins=3)
        axes.tick_params(labelleft=column == 0 < row, labelsize=8)
        if row == column:
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
    grid[0].figure.subplots_adjust(0.8 / side, 0.55 / side, 1 - 0.2 / side, 1 - 0.1 / side, 0.12, 0.12)
    return svg_of(grid[0])


def replicated(replicates: Floats, observed: Floats, name: str) -> str:
    """The cumulative distribution of the data, among those of (replicate, element).

    ArviZ's is on an even grid, which one outlier makes so coarse that a true model seems to miss.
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


def _dataset(arrays: Mapping[str, Any], step: int = 1) -> xarray.Dataset:
    chains, length = next(iter(arrays.values())).shape
    variables = {name: (("chain", "draw"), each) for name, each in arrays.items()}
    return xarray.Dataset(variables, {"chain": np.arange(chains), "draw": step * np.arange(length)})


def _tree(draws: Mapping[str, Floats], diverging: Bools | None = None, step: int = 1) -> xarray.DataTree:
    """ArviZ gets plain names, since a user's may be one of its own."""
    groups = {"posterior": _dataset(draws, step)}
    if diverging is not None:
        groups["sample_stats"] = _dataset({"diverging": diverging}, step)
    return xarray.DataTree.from_dict(groups)


def _plot(function: Any, tree: xarray.DataTree, size: tuple[float, float], **options: Any) -> list[Axes]:
    figure_kwargs = {"figsize": size, "figsize_units": "inches"}
    collection = function(
        tree, backend="matplotlib", sample_dims=["chain", "draw"], figure_kwargs=figure_kwargs, **options
    )
    return list(collection.viz["figure"].item().axes)


def _show_range(axes: Axes, low: float, high: float) -> None:
    axes.set_xlim(low - 0.03 * (high - low), high + 0.03 * (high - low))


def _bare(axes: Axes) -> str:
    axes.set_ylim(bottom=0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return svg_of(axes)

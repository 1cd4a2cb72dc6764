"""Intervals along an axis, with the data over them."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ppl.arrays import AnyArray, Floats, Ints
from ppl.display.axes import Axis, group_means, groups_along, spread_out
from ppl.display.figures import BLUE, INK, WIDE, make_room, new_axes, short, svg_of

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
MOST_LABELS, MOST_BARS, MOST_IN_BAND, MOST_POINTS = 30, 150, 1000, 2000
STRETCHES = 40  # in which crowded elements are pooled


def intervals(axis: Axis, draws: Floats, name: str) -> tuple[str, str]:
    """Of each element of (draw, element), with a remark on any that are left out."""
    size, kept = draws.shape[1], spread_out(draws.shape[1], MOST_IN_BAND)
    axis, levels = _in_order(axis[kept], _quantiles(draws[:, kept]))
    is_band = _is_smooth(axis, levels)
    if not is_band and (size > MOST_BARS or (axis.labels and size > MOST_LABELS)):
        levels = levels[:, np.argsort(levels[2])[spread_out(len(kept), MOST_BARS)]]
        axis = Axis(f"{short(axis.name)}, by rank", np.linspace(1, size, levels.shape[1]))
    remark = f"{levels.shape[1]:,} of {size:,}, evenly spaced" if levels.shape[1] < size else ""
    return svg_of(_draw(axis, levels, name, is_band)), remark


def over_data(axis: Axis, replicates: Floats, observed: Floats, name: str) -> tuple[str, str]:
    """Of (replicate, element), under the observations. Elements too crowded to tell apart are pooled."""
    size, remarks = len(observed), []
    if axis.labels and len(np.unique(axis.values)) > MOST_LABELS:
        groups = groups_along(axis, size)
        ranks = group_means(groups, replicates.mean(axis=0)).argsort().argsort()
        axis = Axis(f"{short(axis.name)}, by rank", 1 + ranks[groups])
    is_crowded = size > MOST_IN_BAND or 2 * len(np.unique(axis.values)) <= size
    if not is_crowded:
        along, levels = _in_order(axis, _quantiles(replicates))
        is_crowded = size > MOST_BARS and not _is_smooth(along, levels)
    if is_crowded:
        groups = groups_along(axis, STRETCHES)
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        levels = np.hstack([_quantiles(replicates[:, each].reshape(-1, 1)) for each in members])
        along = _middles(axis, groups)
        remarks.append("pooled over neighbouring rows" if len(members) < len(np.unique(axis.values)) else "")
    axes = _draw(along, levels, name, _is_smooth(along, levels), widest=14 if is_crowded else 6)
    shown = spread_out(size, MOST_POINTS)
    remarks.append(f"{len(shown):,} of {size:,} points drawn" if len(shown) < size else "")
    points: tuple[AnyArray, AnyArray] = (axis.values[shown], observed[shown])
    if axis.labels:
        points = (observed[shown], np.searchsorted(along.values, axis.values[shown]))
    is_few = size <= MOST_BARS
    axes.scatter(
        *points, s=14 if is_few else 4, color=INK, alpha=1 if is_few else 0.45, lw=0, zorder=4, rasterized=not is_few
    )
    if make_room(axes, "x" if axis.labels else "y", levels, observed):
        remarks.append("the scale turns logarithmic beyond the intervals")
    return svg_of(axes), "; ".join(filter(None, remarks))


def rates(axis: Axis, replicates: Floats, observed: Floats, name: str) -> tuple[str, str]:
    """The same for yes-or-no data, which show nothing until they are averaged."""
    groups = groups_along(axis, int(np.clip(len(observed) // 15, 2, 20)))
    means = np.stack([group_means(groups, each) for each in replicates])
    drawn, _ = over_data(_middles(axis, groups), means, group_means(groups, observed), f"share with {short(name)}")
    return drawn, f"averaged in {means.shape[1]} groups"


def shades(rows: Axis, columns: Axis, table: Floats) -> str:
    """Probabilities, (row, column), from white to blue."""
    axes = new_axes()
    down, across = spread_out(len(table), MOST_IN_BAND), spread_out(table.shape[1], MOST_IN_BAND)
    axes.imshow(table[down][:, across], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for side, axis, most in (axes.yaxis, rows[down], 12), (axes.xaxis, columns[across], 5):
        ticks = spread_out(len(axis.values), most)
        values = axis.values[ticks]
        texts = np.datetime_as_string(values, "auto") if axis.is_dates else values.tolist()
        side.set_ticks(ticks, [short(axis.labels[each] if axis.labels else each) for each in texts])
        side.set_label_text(short(axis.name))
    return svg_of(axes)


def _quantiles(draws: Floats) -> Floats:
    quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
    return np.asarray(quantile(draws, LEVELS, axis=0, method="inverted_cdf"), dtype=np.float64)


def _in_order(axis: Axis, levels: Floats) -> tuple[Axis, Floats]:
    order = np.argsort(axis.values, kind="stable")
    return axis[order], levels[:, order]


def _middles(axis: Axis, groups: Ints) -> Axis:
    means = group_means(groups, axis.values.astype(np.float64))
    if axis.labels or axis.is_dates:
        return replace(axis, values=means.round().astype(np.int64).astype(axis.values.dtype))
    return replace(axis, values=means)


def _is_smooth(axis: Axis, levels: Floats) -> bool:
    """Whether neighbours are so alike that a band through them does not mislead."""
    if axis.labels or levels.shape[1] < 8:
        return False
    middle = (levels[0] + levels[2] + levels[4]) / 3
    roughness, width = np.nanmean(np.diff(middle) ** 2), np.nanmean(levels[4] - levels[0])
    is_trend = roughness < (0.7 if axis.is_position else 0.25) * np.nanvar(middle)
    return bool(axis.is_dates or axis.is_clock or is_trend or roughness < (0.08 * width) ** 2)


def _draw(axis: Axis, levels: Floats, name: str, is_band: bool, widest: float = 6) -> Axes:
    lowest, low, median, high, highest = levels
    if axis.labels:
        axes, x = new_axes((WIDE[0], max(WIDE[1] - 1.2, 0.8 + 0.2 * len(median)))), np.arange(len(median))
        axes.hlines(x, lowest, highest, color=BLUE, alpha=0.3, linewidth=6)
        axes.hlines(x, low, high, color=BLUE, alpha=0.45, linewidth=6)
        axes.plot(median, x, "|", color=BLUE, markersize=10, markeredgewidth=2)
        axes.set_yticks(x, [short(axis.labels[each]) for each in axis.values])
        axes.set(ylim=(len(x) - 0.4, -0.6), xlabel=short(name), ylabel=short(axis.name))
        return axes
    axes, x = new_axes(), axis.values
    if is_band:
        axes.fill_between(x, lowest, highest, color=BLUE, alpha=0.18, linewidth=0)
        axes.fill_between(x, low, high, color=BLUE, alpha=0.28, linewidth=0)
        axes.plot(x, median, color=BLUE, linewidth=1.4)
    else:
        thickness = float(np.clip(180 / len(x), 1.2, widest))
        axes.vlines(x, lowest, highest, color=BLUE, alpha=0.3, linewidth=thickness)
        axes.vlines(x, low, high, color=BLUE, alpha=0.45, linewidth=thickness)
        axes.plot(x, median, "_", color=BLUE, markersize=thickness + 3, markeredgewidth=1.6)
    if not axis.is_dates and (x == np.round(x)).all():
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel=short(axis.name), ylabel=short(name))
    return axes

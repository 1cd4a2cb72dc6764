"""Choosing the form of a model's groups from some draws. `ppl.passes.centring` says what a form is."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import Compiled, compile_for
from ppl.arrays import Floats
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Density, Recentred
from ppl.passes import centring
from ppl.passes.layout import Layout
from ppl.passes.plan import Plan

if TYPE_CHECKING:
    from ppl.api.compiled import Function

MOST_POINTS, MOST_VALUES = 400, 2**22  # that a choice is made from
FUNNEL, RIDGE = 2.0, 3.0  # see `_is_strained`
FARTHEST_READING = 5  # from the draws, in their standard deviations


def recentred(
    plan: Plan,
    written: Density,
    points: Floats,
    compiled: Compiled,
    view: Callable[[Plan], Density],
) -> Recentred | None:
    """`Density.recentred`. The new form's routines go into `compiled`, and `view` makes its density."""
    layout, names = plan.layout, centring.candidates(plan)
    if not names:
        return None
    # NumPy does the survey, so that a model which is fine as written is not compiled again.
    survey = partial(_by_array, compile_for("numpy", centring.survey(plan, names)), layout, names)
    rows = points[:: -(-len(points) // np.clip(MOST_VALUES // layout.size, 20, MOST_POINTS))]
    gradients, readings = written.value_and_gradient(rows)[1], {}
    with np.errstate(all="ignore"):
        for name, (locations, scales, slopes) in survey(rows).items():
            span = _span(layout, name)
            found = _readings(rows[:, span], gradients[:, span] - slopes)
            if _is_strained(*found.conditional(locations, scales)):
                readings[name] = found
    if not readings:
        return None
    new_plan, entries = centring.recentre(plan, readings)
    back = compiled.function("as written", partial(centring.giving, new_plan, entries))
    return Recentred(
        tuple(readings),
        view(new_plan),
        partial(_from_written, survey, layout, readings),
        partial(_to_written, back, layout, list(readings)),
    )


def _readings(values: Floats, slopes: Floats) -> centring.Readings:
    """A line through the slopes of all but each element's own prior. It is exact for normal data on a group."""
    # Where a group below this one is in the neck of its own funnel, the slopes are mostly noise, and count for little.
    squares = slopes**2
    noise = np.nan_to_num(squares / np.median(squares, axis=0), posinf=0).mean(axis=1)
    weights = 1 / (noise + np.median(noise) + 1e-9)
    mean = partial(np.average, axis=0, weights=weights)
    centre, tilt, spread = mean(values), mean(slopes), values.std(axis=0)
    precisions = np.nan_to_num(-mean((values - centre) * slopes) / mean((values - centre) ** 2), posinf=0).clip(0)
    distances = np.nan_to_num(tilt / precisions).clip(-FARTHEST_READING * spread, FARTHEST_READING * spread)
    return centring.Readings(centre + distances, precisions)


def _is_strained(means: Floats, widths: Floats) -> bool:
    """Whether the written form is much harder to sample, going by what each element is, given its location and scale.

    In a funnel the widths change together, so their effects add up. On a ridge the means move by many widths.
    """
    funnel = 2 * np.nansum(np.log(widths).var(axis=0))
    ridges = means.var(axis=0) / (widths**2).mean(axis=0)
    return bool(funnel > FUNNEL or (ridges > RIDGE).mean() > 0.1)


def _from_written(
    survey: Callable[[Floats], Mapping[str, list[Floats]]],
    layout: Layout,
    readings: Mapping[str, centring.Readings],
    points: Floats,
) -> Floats:
    frames, offsets = survey(points), points.copy()
    for name, each in readings.items():
        (means, widths), span = each.conditional(*frames[name][:2]), _span(layout, name)
        np.copyto(offsets[:, span], (points[:, span] - means) / widths, where=~np.isnan(widths))
    return offsets


def _to_written(back: "Function", layout: Layout, names: list[str], offsets: Floats) -> Floats:
    points = offsets.copy()
    for name, (entries,) in _by_array(back, layout, names, offsets).items():
        np.copyto(points[:, _span(layout, name)], entries, where=~np.isnan(entries))
    return points


def _by_array(function: "Function", layout: Layout, names: list[str], points: Floats) -> dict[str, list[Floats]]:
    """Of a routine with as many outputs for each name, the free elements of each: (points, elements)."""
    outputs, found, start = function(points, FaultLog()), {}, 0
    count = len(function.source.outputs) // len(names)
    for name in names:
        mask = layout.arrays[name].mask.ravel()
        stop = start + count * mask.size
        found[name], start = [each[:, mask] for each in np.hsplit(outputs[:, start:stop], count)], stop
    return found


def _span(layout: Layout, name: str) -> slice:
    sizes = [len(free.discrete) for free in layout.arrays.values()]
    position = list(layout.arrays).index(name)
    return slice(sum(sizes[:position]), sum(sizes[: position + 1]))

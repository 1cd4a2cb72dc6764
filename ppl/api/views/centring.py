"""Choosing the form of a model's groups from some draws. `ppl.passes.centring.groups` says what a form is."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import Compiled, compile_for
from ppl.arrays import Floats
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Density, Recentred
from ppl.ir.names import owner
from ppl.passes.centring.groups import Groups, Readings
from ppl.passes.plan import Plan

if TYPE_CHECKING:
    from ppl.api.compiled import Function

MOST_POINTS, MOST_VALUES = 400, 2**22  # that a choice is made from
FUNNEL, RIDGE = 2.0, 3.0  # see `_is_strained`
FARTHEST_READING = 5  # from the draws, in their standard deviations


class Centring:
    def __init__(self, plan: Plan) -> None:
        self._layout, self._groups = plan.layout, Groups(plan)

    def recentred(
        self,
        written: Density,
        points: Floats,
        compiled: Compiled,
        view: Callable[[Plan], Density],
        moved: Floats | None = None,
    ) -> Recentred | None:
        """`Density.recentred`. The new form's routines go into `compiled`, and `view` makes its density.

        If the points are also given `moved`, it is there that the written form must be strained.
        """
        if not self._groups.names:
            return None
        rows = points[:: -(-len(points) // np.clip(MOST_VALUES // written.size, 20, MOST_POINTS))]
        gradients, readings = written.value_and_gradient(rows)[1], {}
        with np.errstate(all="ignore"):
            tried = {} if moved is None else self._by_array(self._survey, self._groups.names, moved)
            for name, (locations, scales, priors) in self._by_array(self._survey, self._groups.names, rows).items():
                entries, slopes = rows[:, self._layout.spans[name]], gradients[:, self._layout.spans[name]]
                if name in self._groups.standardised:
                    found = _readings(locations + scales * entries, (slopes - priors) / scales)
                else:
                    found = _readings(entries, slopes - priors / scales)
                if _is_strained(*self._conditional(name, found, *tried.get(name, (locations, scales))[:2])):
                    readings[name] = found
        if not readings:
            return None
        plan, back = self._groups.recentred(readings)
        return Recentred(
            tuple(dict.fromkeys(map(owner, readings))),
            view(plan),
            partial(self._from_written, readings),
            partial(self._to_written, compiled.function("as written", lambda: back), list(readings)),
        )

    @cached_property
    def _survey(self) -> "Function":
        """NumPy runs it, so that a model which is fine as written is not compiled again."""
        return compile_for("numpy", self._groups.survey())

    def _conditional(self, name: str, readings: Readings, locations: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The mean and width of each entry of the written vector, given its location, its scale and its reading."""
        shares = 1 / np.sqrt(1 + readings.precisions * scales**2)
        noise = readings.precisions * scales * shares**2 * (readings.values - locations)
        return (noise, shares) if name in self._groups.standardised else (locations + scales * noise, scales * shares)

    def _from_written(self, readings: Mapping[str, Readings], points: Floats) -> Floats:
        frames, offsets = self._by_array(self._survey, self._groups.names, points), points.copy()
        for name, each in readings.items():
            with np.errstate(all="ignore"):
                (means, widths), span = self._conditional(name, each, *frames[name][:2]), self._layout.spans[name]
                np.copyto(offsets[:, span], (points[:, span] - means) / widths, where=~np.isnan(widths))
        return offsets

    def _to_written(self, back: "Function", names: list[str], offsets: Floats) -> Floats:
        points = offsets.copy()
        for name, (entries,) in self._by_array(back, names, offsets).items():
            np.copyto(points[:, self._layout.spans[name]], entries, where=~np.isnan(entries))
        return points

    def _by_array(self, function: "Function", names: list[str], points: Floats) -> dict[str, list[Floats]]:
        """Of a routine with as many outputs for each name, the free elements of each: (points, elements)."""
        outputs, found, start = function(points, FaultLog()), {}, 0
        count = len(function.source.outputs) // len(names)
        for name in names:
            mask = self._layout.arrays[name].mask.ravel()
            stop = start + count * mask.size
            found[name], start = [each[:, mask] for each in np.hsplit(outputs[:, start:stop], count)], stop
        return found


def _readings(values: Floats, slopes: Floats) -> Readings:
    """A line through the slopes of all but each element's own prior. It is exact for normal data on a group."""
    # Where a group below this one is in the neck of its own funnel, the slopes are mostly noise, and count for little.
    squares = slopes**2
    noise = np.nan_to_num(squares / np.median(squares, axis=0), posinf=0).mean(axis=1)
    mean = partial(np.average, axis=0, weights=1 / (noise + np.median(noise) + 1e-9))
    centre, reach = mean(values), FARTHEST_READING * values.std(axis=0)
    precisions = np.nan_to_num(-mean((values - centre) * slopes) / mean((values - centre) ** 2), posinf=0).clip(0)
    return Readings(np.nan_to_num(centre + (mean(slopes) / precisions).clip(-reach, reach)), precisions)


def _is_strained(means: Floats, widths: Floats) -> bool:
    """Whether the written form is much the harder to sample, going by the conditional laws of its entries.

    In a funnel the widths change together, so their effects add up. On a ridge the means move by many widths, and
    it is the metric's to straighten unless it takes in much of the array.
    """
    funnel = 2 * np.nansum(np.log(widths).var(axis=0))
    ridges = means.var(axis=0) / (widths**2).mean(axis=0)
    return bool(funnel > FUNNEL or (ridges > RIDGE).mean() > 0.3)

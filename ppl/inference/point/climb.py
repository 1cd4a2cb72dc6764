"""Going uphill: L-BFGS that measures its scales afresh at each stage, and BFGS for a surface with creases."""

import itertools
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.optimiser import Iterate, ascend
from ppl.inference.point.surface import Surface, stepped

FIRST_STAGE, LONGEST_STAGE = 20, 320  # steps
PATIENCE = 5  # steps that together must gain something
CREEP = 0.01  # nats in the longest stage. If that is hardly less than the stage before, more would not pay
UNRESOLVED = 0.01  # nats that hang on the last digits of a point
STEEP = 1e-3
HUGE, HIGHEST = 1e100, 1e11  # an entry, and a log-density, that no proper maximum has
STEEPEST, LENGTHS = 16, 10.0 ** np.arange(-5, 2)


@dataclass(frozen=True)
class Climb:
    here: Iterate
    widths: Floats
    gain: float  # of the last stage
    runaway: int | None = None  # the entry along which the objective rises without bound


def climb(surface: Surface, here: Iterate, widths: Floats, tolerance: float, most_steps: int) -> Climb:
    """An entry of width 0 is held."""
    length, gain, taken = FIRST_STAGE, np.inf, 0
    while True:
        widths = surface.widths(here, widths, probes=2 + length // 64)
        least = max(tolerance, surface.rounding(here))
        there, steps = stage(surface, here, widths, length, least)
        fall = ((here.position - there.position) * surface.has_end[0]).max()
        before, gain, here, taken = gain, there.value - here.value, there, taken + steps + FIRST_STAGE
        if (runaway := _runaway(surface, here, widths)) is not None:
            return Climb(here, widths, gain, runaway)
        if gain <= least or taken >= most_steps or (steps == LONGEST_STAGE and before / 2 < gain < CREEP):
            return Climb(here, widths, gain)
        # Where a scale has shrunk, the old widths could step right over the spike that it makes.
        widths = widths * np.exp(-np.clip(fall, 0, 8))
        length = min(2 * length, LONGEST_STAGE) if steps == length else length


def stage(surface: Surface, here: Iterate, root: Floats, length: int, least: float) -> tuple[Iterate, int]:
    """Up to so many steps, while they gain that much."""
    values, last = [here.value], None
    with np.errstate(all="ignore"):
        for last in itertools.islice(ascend(*surface.scaled(here, root)), length):
            values.append(last.value)
            if len(values) > PATIENCE and values[-1] - values[-1 - PATIENCE] < least / 4:
                break
    return surface.at(stepped(here.position, root, last.position)) if last else here, len(values) - 1


def _runaway(surface: Surface, here: Iterate, widths: Floats) -> int | None:
    point, slope = here.position, here.gradient
    if here.value > HIGHEST:
        return int(np.abs(point * slope).argmax())
    is_past = np.abs(point) > HUGE
    if (surface.has_end[0] & (np.abs(point) > 10)).any():
        lowest, highest = surface.objective.limits(point)
        highest = np.where(surface.has_end[0], np.minimum(highest, np.log(HUGE)), highest)
        is_past |= ((point < lowest) & (slope < -STEEP)) | ((point > highest) & (slope > STEEP))
    if is_past.any():
        return int(is_past.argmax())
    jitter = surface.jitter(here, 2)
    return vanishing(surface, here, widths) if ((jitter > UNRESOLVED) & (jitter < np.inf)).any() else None


def vanishing(surface: Surface, here: Iterate, widths: Floats) -> int | None:
    """The logarithm that has gone furthest towards a scale of zero. Best, one that is bounded and still pulls."""
    depths = np.where(surface.has_end[1], np.abs(here.position), -here.position)
    pulls = (widths > 0) & ~surface.slack(here, widths)
    for suspects in pulls & surface.has_end[0], surface.has_end[0], pulls:
        if (depths * suspects).max() > 5:
            return int((depths * suspects).argmax())
    return None


def along_axes(surface: Surface, here: Iterate, widths: Floats) -> Iterate:
    """Moves the steepest entries one at a time, which gets past a crease in the others."""
    for position in np.argsort(-np.abs(widths * here.gradient))[: min(STEEPEST, np.count_nonzero(widths))]:
        points = np.tile(here.position, (len(LENGTHS), 1))
        points[:, position] += np.sign(here.gradient[position]) * widths[position] * LENGTHS
        values = surface(points)[0]
        here = surface.at(points[values.argmax()]) if values.max() > here.value else here
    return here


def over_creases(surface: Surface, here: Iterate, widths: Floats) -> Iterate:
    """BFGS with a weak Wolfe search, whose matrix learns where the creases run (Lewis and Overton 2013)."""
    objective, now = surface.scaled(here, widths)
    inverse, values = np.eye(len(widths)), [now.value]
    for _ in range(min(5000, 200 * len(widths))):
        direction = inverse @ now.gradient
        slope, low, high, length = now.gradient @ direction, 0.0, np.inf, 1.0
        for _ in range(50 if slope > 0 else 0):
            position = now.position + length * direction
            there = Iterate(position, *objective(position))
            if not there.value > now.value + 1e-4 * length * slope:
                high = length
            elif there.gradient @ direction > 0.5 * slope:
                low = length
            else:
                break
            length = (low + high) / 2 if high < np.inf else 2 * length
        else:
            break
        step, fall = there.position - now.position, now.gradient - there.gradient
        image, curvature = inverse @ fall, step @ fall
        half = np.outer(step, ((1 + fall @ image / curvature) * step / 2 - image) / curvature)
        inverse += half + half.T
        now = there
        values.append(now.value)
        if len(values) > 20 and values[-1] - values[-21] < surface.rounding(here) / 10:
            break
    return along_axes(surface, surface.at(stepped(here.position, widths, now.position)), widths)

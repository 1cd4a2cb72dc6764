"""Going uphill: L-BFGS that measures its scales afresh at each stage, and BFGS for a surface with creases."""

import itertools
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.point.surface import Surface, stepped
from ppl.inference.vi.optimiser import Iterate, ascend

FIRST_STAGE, LONGEST_STAGE = 20, 320  # steps
PATIENCE = 5  # steps that together must gain something
CREEP = 0.01  # nats in the longest stage. If that is hardly less than the stage before, more would not pay
UNRESOLVED = 1e-13  # a width, relative to its entry, that rounding would swamp
STEEP = 1e-3
HUGE = 1e100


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
        widths, is_hemmed = surface.widths(here, widths, probes=2 + length // 64)
        if (runaway := _runaway(surface, here, widths, is_hemmed)) is not None:
            return Climb(here, widths, gain, runaway)
        least = max(tolerance, surface.rounding(here))
        there, steps = stage(surface, here, widths, length, least)
        before, gain, here, taken = gain, there.value - here.value, there, taken + steps + FIRST_STAGE
        if gain <= least or taken >= most_steps or (steps == LONGEST_STAGE and before / 2 < gain < CREEP):
            return Climb(here, widths, gain)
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


def _runaway(surface: Surface, here: Iterate, widths: Floats, is_hemmed: bool) -> int | None:
    point, slope = here.position, here.gradient
    is_past = np.abs(point) > HUGE
    if (surface.has_end[0] & (np.abs(point) > 10)).any():
        lowest, highest = surface.objective.limits(point)
        highest = np.where(surface.has_end[0], np.minimum(highest, np.log(HUGE)), highest)
        is_past |= ((point < lowest) & (slope < -STEEP)) | ((point > highest) & (slope > STEEP))
    if is_past.any():
        return int(is_past.argmax())
    is_lost = (widths > 0) & (widths < UNRESOLVED * np.abs(point))
    return vanishing(surface, here, widths) if is_lost.any() and not is_hemmed else None


def vanishing(surface: Surface, here: Iterate, widths: Floats) -> int | None:
    """The logarithm that has gone furthest towards a scale of zero, among those that the objective depends on."""
    depths = np.where(surface.has_end[1], np.abs(here.position), -here.position)
    depths = np.where((widths > 1e-5) & ~surface.slack(here, widths), depths, 0)
    depths = depths * surface.has_end[0] if (depths * surface.has_end[0]).max() > 5 else depths
    return int(depths.argmax()) if depths.max() > 5 else None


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
    return surface.at(stepped(here.position, widths, now.position))

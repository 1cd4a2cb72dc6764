"""What can end a climb other than a peak: the edge of a support, a hard limit, or a slope that never turns down."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.optimiser import Iterate
from ppl.inference.point.curvature import Curvature
from ppl.inference.point.surface import Surface

FEW = 16  # suspects that are tried one at a time
LEVEL, FALL = 1e-6, 1e-3  # nats
NEAR_END = 30.0
TOUCHING = 1e-5  # widths
REACHES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 1, 2, 4])


def outwards(surface: Surface, point: Floats) -> Floats:
    """The sign of a move towards the nearer end of each support."""
    return np.where(surface.has_end[1] & (point > 0), 1.0, -1.0)


def towards_ends(point: Floats, signs: Floats, depth: float) -> Floats:
    """The entries that have a sign go at least that far."""
    return np.where(signs, signs * np.maximum(signs * point, depth), point)


def edges(surface: Surface, here: Iterate, widths: Floats) -> tuple[Iterate, Bools]:
    """The entries whose best value is an end of their support, and the point with them moved nearer to it.

    The transform flattens every slope there, so they are drawn inwards to see which way it runs. That may find a
    higher point.
    """
    suspects, found = surface.slack(here, widths) & surface.has_end[0], np.zeros(len(widths), dtype=bool)
    positions = np.flatnonzero(suspects)
    for group in [np.arange(len(widths)) == each for each in positions] if len(positions) <= FEW else [suspects]:
        outward = outwards(surface, here.position)
        best, at_end = _drawn_in(surface, here, group, outward)
        if best.value > here.value + LEVEL + 10 * surface.rounding(here):
            return best, np.zeros_like(found)
        nearer = surface.at(towards_ends(here.position, at_end * outward, NEAR_END))
        floor = here.value - LEVEL - 10 * surface.rounding(here)
        if at_end.sum() > 1 and -np.inf < nearer.value < floor:  # some of the group have a broad peak inside
            at_end &= outward * nearer.gradient >= 0
            nearer = surface.at(towards_ends(here.position, at_end * outward, NEAR_END))
        is_level = nearer.value >= floor
        found |= at_end & (is_level or (nearer.value == -np.inf and surface.objective.noise > 0))
        here = nearer if is_level and not surface.objective.noise else here
    return here, found


def _drawn_in(surface: Surface, here: Iterate, group: Bools, outward: Floats) -> tuple[Iterate, Bools]:
    """The highest point on the way, and the entries that were pushed back."""
    point = np.where(group, np.clip(here.position, -100, 100), here.position)
    best, waiting, at_end = here, group.copy(), np.zeros_like(group)
    while (waiting := waiting & (outward * point > -40)).any():
        point = point - 2 * outward * waiting
        there = surface.at(point)
        push = outward * there.gradient
        best, at_end = max(best, there, key=lambda each: each.value), at_end | (waiting & (push > FALL))
        waiting &= ~at_end & (push > -0.1)
        point = np.where(at_end, here.position, point)
    return best, at_end


def is_blocked(surface: Surface, here: Iterate, widths: Floats) -> bool:
    """Whether the density is zero just uphill."""
    uphill = widths * here.gradient
    steepest = np.abs(uphill).max()
    return bool(steepest > FALL and surface.at(here.position + TOUCHING * widths * uphill / steepest).value == -np.inf)


def walls(surface: Surface, here: Iterate, widths: Floats) -> tuple[Iterate, Bools]:
    """The entries that have a hard limit of their own just uphill, and the point with them against it."""
    found, nudges = np.zeros(len(widths), dtype=bool), TOUCHING * widths * np.sign(here.gradient)
    shakes = TOUCHING * widths * surface.generator.standard_normal((2, len(widths)))
    for position in np.flatnonzero(np.abs(widths * here.gradient) > FALL):
        own = np.arange(len(widths)) == position
        inside, outside = here, here.position + own * nudges
        # If the limit gives way when the others move, it is theirs too.
        moves = ~own * np.vstack([0 * nudges, -nudges, shakes, -shakes])
        if np.isfinite(surface(outside + 100 * moves)[0]).any():
            continue
        for _ in range(40):
            middle = surface.at((inside.position + outside) / 2)
            inside, outside = (middle, outside) if middle.value > -np.inf else (inside, middle.position)
        here, found = inside, found | own
    return here, found


@dataclass(frozen=True)
class Ray:
    higher: Iterate | None = None
    endless: Floats | None = None  # a direction in which the objective never falls, though it does in the opposite one


def along_rays(surface: Surface, here: Iterate, directions: Iterable[Floats]) -> Ray:
    level = LEVEL + 10 * surface.rounding(here)
    for direction in directions:
        if surface(here.position + np.outer([0.25, -0.25], direction))[0].max() < here.value - FALL:
            continue
        points = here.position + np.outer([REACHES, -REACHES], direction)
        gains = surface(points)[0] - here.value
        if gains.max() > level:
            return Ray(higher=surface.at(points[gains.argmax()]))
        for sign, (ahead, behind) in (1, gains.reshape(2, -1)), (-1, gains.reshape(2, -1)[::-1]):
            if (ahead[:-1] > -level).all() and (np.isfinite(behind) & (behind < -FALL)).any():
                return Ray(endless=sign * direction)
    return Ray()


def suspect_rays(here: Iterate, slack: Bools, curvature: Curvature) -> Iterator[Floats]:
    """A point that has run away is mostly made of the direction that it ran in, so these are parts of the point."""
    scale, axes, values = curvature.scale, curvature.axes, curvature.values
    whole = np.divide(here.position, scale, out=np.zeros_like(scale), where=scale > 0)
    spaces = [axes[:count] for count in np.unique(values.searchsorted([1e-9, 1e-6, 1e-3]))]
    spaces += [axis[None] for axis in axes[values < 1e-3][:4]]
    parts = [
        (whole @ space.T) @ space if len(space) > 1 else space[0] * max(1, abs(whole @ space[0]))
        for space in spaces
        if len(space)
    ]
    singles = [whole * (np.arange(len(scale)) == each) for each in np.flatnonzero(slack)[:FEW]]
    for part in *singles, *parts, whole:
        if (length := np.linalg.norm(part)) > 0:
            yield scale * part / min(1, length)

"""Takes a climb to full precision, and finds out what kind of place it ended in."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.optimiser import Iterate
from ppl.inference.point import limits
from ppl.inference.point.climb import UNRESOLVED, Climb, climb, over_creases, stage, vanishing
from ppl.inference.point.curvature import Curvature, dense, is_creased, polished, weakest
from ppl.inference.point.surface import Surface
from ppl.inference.shape import MOST_DENSE

MOST_STEPS, MOST_ROUNDS = 10_000, 20
DEEP, LEAST_PULL = 15.0, 0.4  # a logarithm, and the slope in it, of a scale that is collapsing
SETTLED = 1e-6  # nats
STATIONARY = 1e-3  # standard errors


@dataclass(frozen=True)
class Peak:
    here: Iterate
    widths: Floats  # 0 for the entries that are held
    at_edge: Bools  # of their supports
    at_wall: Bools  # beyond which the density is zero
    shape: Literal["smooth", "creased", "blocked", "rising"]
    gain: float  # of the last stage
    curvature: Curvature | None = None


@dataclass(frozen=True)
class NoPeak:
    here: Iterate
    position: int  # the entry that leads the way
    heading: float  # its sign
    is_bounded: bool  # the objective nears a limit that it never reaches


def summit(surface: Surface, start: Climb) -> Peak | NoPeak:
    here, widths = start.here, start.widths
    if start.runaway is not None:
        return _unbounded(here, start.runaway)
    at_edge = at_wall = np.zeros(len(widths), dtype=bool)
    last_gradient, rounds = surface.gradients + 10 * MOST_STEPS, 0
    while True:
        held = at_edge | at_wall
        ended = climb(surface, here, widths * ~held, 0.0, MOST_STEPS)
        if ended.runaway is not None:
            return _unbounded(ended.here, ended.runaway)
        widths, rounds = np.where(held, widths, ended.widths), rounds + 1
        here, at_edge = limits.edges(surface, ended.here, widths * ~at_wall)
        is_blocked = limits.is_blocked(surface, here, widths * ~at_edge)
        here, at_wall = limits.walls(surface, here, widths * ~at_edge) if is_blocked else (here, at_wall & False)
        peak = Peak(here, widths * ~(at_edge | at_wall), at_edge, at_wall, "rising", ended.gain)
        found = peak if (held != (at_edge | at_wall)).any() else _examined(surface, peak)
        if isinstance(found, NoPeak):
            return found
        gain = found.here.value - ended.here.value
        is_done = found is not peak and gain <= SETTLED + 10 * surface.rounding(here)
        if is_done or rounds == MOST_ROUNDS or surface.gradients > last_gradient:
            found = found if is_done else replace(found, shape="rising", gain=max(gain, ended.gain))
            return _unless_collapsing(surface, found)
        here = found.here


def _examined(surface: Surface, peak: Peak) -> Peak | NoPeak:
    """It may find a higher point instead."""
    here, widths = peak.here, peak.widths
    if not widths.any():
        return replace(peak, shape="smooth")
    is_dense = np.count_nonzero(widths) <= MOST_DENSE
    if not is_dense and peak.gain > SETTLED + 10 * surface.rounding(here):
        return replace(peak, shape="creased" if is_creased(surface, here, widths) else "rising")
    curvature = (dense if is_dense else weakest)(surface, here, widths)
    ray = limits.along_rays(surface, here, limits.suspect_rays(here, surface.slack(here, widths), curvature))
    if ray.higher:
        return replace(peak, here=ray.higher)
    if ray.endless is not None:
        leader = int(np.abs(np.divide(ray.endless, widths, out=np.zeros_like(widths), where=widths > 0)).argmax())
        if not surface.has_end[int(ray.endless[leader] > 0), leader]:
            return NoPeak(here, leader, np.sign(ray.endless[leader]), is_bounded=True)
        is_leader = np.arange(len(widths)) == leader  # a limit at the edge of a support is reached there
        return _examined(surface, replace(peak, widths=widths * ~is_leader, at_edge=peak.at_edge | is_leader))
    if limits.is_blocked(surface, here, widths):
        return replace(peak, shape="blocked")
    if is_creased(surface, here, widths):
        return replace(peak, here=over_creases(surface, here, widths) if is_dense else here, shape="creased")
    if is_dense and len(curvature.root):
        before, here = here, _newton(surface, here, curvature)
        if here.value - before.value > SETTLED + 10 * surface.rounding(here):
            return replace(peak, here=here)
        has_moved = (np.abs(here.position - before.position) > 1e-5 * curvature.scale).any()
        if has_moved or curvature.values[0] < 1e-4:  # a weak axis is judged against what is left of the gradient
            curvature = dense(surface, here, widths)
            here = _newton(surface, here, curvature)
        if np.linalg.norm(curvature.root @ here.gradient) > STATIONARY:
            return replace(peak, here=over_creases(surface, here, widths), shape="creased")
    return replace(peak, here=here, shape="smooth", curvature=curvature)


def _newton(surface: Surface, here: Iterate, curvature: Curvature) -> Iterate:
    root = curvature.root
    if np.linalg.norm(root @ here.gradient) > STATIONARY:
        here = stage(surface, here, root, 100, surface.rounding(here))[0]
    return polished(surface, here, root)


def _unless_collapsing(surface: Surface, peak: Peak) -> Peak | NoPeak:
    """Rounding can stop a climb down a funnel, as when a covariance can no longer be factorised."""
    here, is_stopped = peak.here, peak.at_wall.any() or peak.shape == "blocked"
    if peak.shape == "smooth" and peak.widths.all():
        return peak
    pulls = surface.has_end[0] * limits.outwards(surface, here.position) * here.gradient
    if is_stopped and surface.objective.noise and pulls.max() > LEAST_PULL:  # an integral gives up before it cancels
        return _unbounded(here, int(pulls.argmax()), limits.outwards(surface, here.position))
    if (position := vanishing(surface, here, peak.widths)) is None:
        return peak
    is_stuck = (
        peak.shape != "smooth"
        and surface.has_end[0, position]
        and peak.widths[position] > 0
        and abs(here.position[position]) > DEEP
    )
    jitter = surface.jitter(here, 16)
    # Beside a true limit some probes have no density, but the others agree.
    is_unresolved = (jitter[np.isfinite(jitter) | (not is_stopped)] > UNRESOLVED).any()
    return _unbounded(here, position) if is_stuck or is_unresolved else peak


def _unbounded(here: Iterate, position: int, headings: Floats | None = None) -> NoPeak:
    return NoPeak(here, position, np.sign(here.position if headings is None else headings)[position], is_bounded=False)

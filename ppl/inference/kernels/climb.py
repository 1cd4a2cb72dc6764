"""Short runs of L-BFGS that look for mass and not for height, after Pathfinder (Zhang and others 2022).

Now and then a run measures how wide the density is around it, and it keeps the point where height times width
was greatest. So it does not follow a funnel down its neck.

Each row of `points` is a start, and is replaced by that point. The widths go to `gradients` and the log-mass to `lp`.
"""

import math

from ppl.inference.kernels.intrinsics import Chain, Pointer, chain_at, floats_at, native, statistics_at, stopped
from ppl.inference.kernels.layout import GRADIENT, HEADER, HISTORY, LOG_DENSITY, MOMENTUM, POSITION
from ppl.inference.kernels.vectors import add, copy, dot, evaluate, fill_normal, loose, multiply, part, state

STAGES = 6  # of 0, 8, 16, ... steps
PROBES = 3
ROUNDING = 1e-14
WIDTHS, SQUARES, DIRECTION, PAIRS = 1, 2, 3, 4  # loose vectors


@native
def _measure_widths(chain: Chain) -> float:
    """Rescale until a random move of one width changes each gradient by one over its width. Return the log-volume.

    That is -inf if a width is still shrinking or is lost in rounding, since it may then be far too great.
    """
    size, width, here, there = chain.size, chain.width, state(chain, 0), state(chain, 1)
    widths, squares, noise = loose(chain, WIDTHS), loose(chain, SQUARES), part(there, MOMENTUM, width)
    resolved = True
    for _ in range(12):
        for i in range(size):
            squares[i] = 0.0
        for _ in range(PROBES):
            fill_normal(chain, noise, size)
            for i in range(size):
                part(there, POSITION, width)[i] = part(here, POSITION, width)[i] + math.copysign(widths[i], noise[i])
            valid = evaluate(chain, there) > -math.inf
            for i in range(size):
                change = widths[i] * (part(there, GRADIENT, width)[i] - part(here, GRADIENT, width)[i])
                squares[i] += change * change / PROBES if valid and abs(change) < math.inf else 100.0
        settled = resolved = True
        for i in range(size):
            factor = min(max(1 / math.sqrt(math.sqrt(squares[i])), 0.01), 10.0) if squares[i] else 1.0
            widths[i] *= factor
            settled = settled and 0.3 < factor < 3.0
            resolved = resolved and factor > 0.1 and widths[i] > ROUNDING * abs(part(here, POSITION, width)[i])
        if settled or stopped(chain):
            break
    volume = 0.0 if resolved else -math.inf
    for i in range(size):
        volume += math.log(widths[i])
    return volume


@native
def _pair(chain: Chain, number: int) -> Pointer:
    """A step, and after it the fall in the gradient over that step."""
    return loose(chain, PAIRS + 2 * (number % HISTORY))


@native
def _find_direction(chain: Chain, pairs: int, reach: float) -> None:
    width, direction, widths = chain.width, loose(chain, DIRECTION), loose(chain, WIDTHS)
    shares, oldest = state(chain, 2), max(0, pairs - HISTORY)
    copy(part(state(chain, 0), GRADIENT, width), direction, width)
    for k in range(pairs - 1, oldest - 1, -1):
        step = _pair(chain, k)
        shares[k - oldest] = dot(step, direction, width) / dot(step, step + width, width)
        add(direction, -shares[k - oldest], step + width, direction, width)
    for i in range(chain.size):
        direction[i] *= reach * widths[i] * widths[i]
    for k in range(oldest, pairs):
        step = _pair(chain, k)
        share = shares[k - oldest] - dot(step + width, direction, width) / dot(step, step + width, width)
        add(direction, share, step, direction, width)


@native
def _search_line(chain: Chain, slope: float) -> bool:
    """Back off along the direction until state 1 is high enough."""
    width, here, there, length = chain.width, state(chain, 0), state(chain, 1), 1.0
    gradient = part(there, GRADIENT, width)
    for _ in range(25):
        add(part(here, POSITION, width), length, loose(chain, DIRECTION), part(there, POSITION, width), width)
        gain = evaluate(chain, there) - here[LOG_DENSITY]
        if gain > 1e-4 * length * slope and dot(gradient, gradient, width) < math.inf:
            return True
        if stopped(chain):
            break
        length *= 0.25
    return False


@native
def _ascend(chain: Chain, steps: int) -> bool:
    """Take up to that many steps. True if there is nothing more to gain."""
    width, here, there = chain.width, state(chain, 0), state(chain, 1)
    gradient, scaled = part(here, GRADIENT, width), loose(chain, SQUARES)
    multiply(gradient, loose(chain, WIDTHS), scaled, width)
    pairs, reach = 0, 1 / max(1.0, math.sqrt(dot(scaled, scaled, width) / chain.size))
    for _ in range(steps):
        _find_direction(chain, pairs, reach)
        slope = dot(gradient, loose(chain, DIRECTION), width)
        if not slope > 1e-4 or not _search_line(chain, slope):
            return True
        step, fall = part(there, MOMENTUM, width), scaled
        add(part(there, POSITION, width), -1.0, part(here, POSITION, width), step, width)
        add(gradient, -1.0, part(there, GRADIENT, width), fall, width)
        curvature = dot(step, fall, width)
        if curvature > 1e-10 * slope:
            copy(step, _pair(chain, pairs), width)
            copy(fall, _pair(chain, pairs) + width, width)
            multiply(fall, loose(chain, WIDTHS), scaled, width)
            pairs, reach = pairs + 1, curvature / dot(scaled, scaled, width)
        else:
            pairs, reach = 0, 4 * reach
        copy(there, here, HEADER + 2 * width)
    return False


@native
def run(address: int) -> None:
    chain = chain_at(address)
    size, here, widths = chain.size, state(chain, 0), loose(chain, WIDTHS)
    position = part(here, POSITION, chain.width)
    while chain.done < chain.until:
        best, best_widths = floats_at(chain.points) + chain.done * size, floats_at(chain.gradients) + chain.done * size
        for i in range(size):
            position[i], widths[i], best_widths[i] = best[i], 0.1, 0.1
        evaluate(chain, here)
        row = statistics_at(chain.statistics, chain.done)
        row.lp = -math.inf
        for stage in range(STAGES):
            arrived = stage > 0 and _ascend(chain, 4 << stage)
            mass = here[LOG_DENSITY] + _measure_widths(chain)
            if mass > row.lp:
                row.lp = mass
                for i in range(size):
                    best[i], best_widths[i] = position[i], widths[i]
            if stopped(chain):
                return
            if arrived:
                break
        chain.done += 1

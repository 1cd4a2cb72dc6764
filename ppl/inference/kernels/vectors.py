"""What every kernel does with a chain: find its vectors, combine them, draw random numbers and call the model."""

import math

from ppl.inference.kernels.intrinsics import (
    Chain,
    Pointer,
    call_model,
    call_normals,
    call_uniform,
    floats_at,
    integers_at,
    load,
    native,
    splat,
    store,
    total,
)
from ppl.inference.kernels.layout import GRADIENT, HEADER, LANES, LOG_DENSITY, POSITION, STATES


@native
def state(chain: Chain, number: int) -> Pointer:
    return floats_at(chain.memory) + number * (HEADER + 4 * chain.width)


@native
def part(state: Pointer, which: int, width: int) -> Pointer:
    return state + (HEADER + which * width)


@native
def loose(chain: Chain, number: int) -> Pointer:
    """One of the vectors after the states. Number 0 belongs to `stretch`."""
    return state(chain, STATES) + number * chain.width


@native
def copy(source: Pointer, target: Pointer, width: int) -> None:
    i = 0
    while i < width:
        store(target + i, load(source + i))
        i += LANES


@native
def dot(a: Pointer, b: Pointer, width: int) -> float:
    sums, i = splat(0.0), 0
    while i < width:
        sums = sums + load(a + i) * load(b + i)
        i += LANES
    return float(total(sums))


@native
def add(a: Pointer, factor: float, b: Pointer, target: Pointer, width: int) -> None:
    """target = a + factor * b."""
    i = 0
    while i < width:
        store(target + i, load(a + i) + splat(factor) * load(b + i))
        i += LANES


@native
def multiply(a: Pointer, b: Pointer, target: Pointer, width: int) -> None:
    i = 0
    while i < width:
        store(target + i, load(a + i) * load(b + i))
        i += LANES


@native
def _four_dots(rows: Pointer, b: Pointer, results: Pointer, width: int) -> None:
    """Each as `dot` gives it. One sum alone would spend its time waiting for the last addition."""
    first = second = third = fourth = splat(0.0)
    i = 0
    while i < width:
        shared = load(b + i)
        first = first + load(rows + i) * shared
        second = second + load(rows + (width + i)) * shared
        third = third + load(rows + (2 * width + i)) * shared
        fourth = fourth + load(rows + (3 * width + i)) * shared
        i += LANES
    results[0], results[1], results[2], results[3] = total(first), total(second), total(third), total(fourth)


@native
def _add_four(a: Pointer, factors: Pointer, rows: Pointer, target: Pointer, width: int) -> None:
    """As `add` does with each row in turn."""
    first, second, third, fourth = splat(factors[0]), splat(factors[1]), splat(factors[2]), splat(factors[3])
    i = 0
    while i < width:
        sums = load(a + i) + first * load(rows + i) + second * load(rows + (width + i))
        store(target + i, sums + third * load(rows + (2 * width + i)) + fourth * load(rows + (3 * width + i)))
        i += LANES


@native
def stretch(chain: Chain, source: Pointer, target: Pointer) -> None:
    """Lengthen a vector along each of the metric's directions, of which there is at least one."""
    width, rank, amounts = chain.width, chain.rank, loose(chain, 0)
    directions, stretches, in_fours = floats_at(chain.directions), floats_at(chain.stretches), rank - rank % 4
    for k in range(0, in_fours, 4):
        _four_dots(directions + k * width, source, amounts + k, width)
    for k in range(in_fours, rank):
        amounts[k] = dot(directions + k * width, source, width)
    for k in range(rank):
        amounts[k] = stretches[k] * amounts[k]
    for k in range(0, in_fours, 4):
        _add_four(target if k else source, amounts + k, directions + k * width, target, width)
    for k in range(in_fours, rank):
        add(target if k else source, amounts[k], directions + k * width, target, width)


@native
def displace(chain: Chain, source: Pointer, step: float, velocity: Pointer, target: Pointer) -> None:
    """Move from one state's position to another's, by a velocity in whitened units."""
    width, scale = chain.width, floats_at(chain.scale)
    if chain.rank:
        stretch(chain, velocity, loose(chain, 1))
        velocity = loose(chain, 1)
    start, end, i = part(source, POSITION, width), part(target, POSITION, width), 0
    while i < width:
        store(end + i, load(start + i) + splat(step) * load(scale + i) * load(velocity + i))
        i += LANES


@native
def join(chain: Chain, state: Pointer) -> None:
    """Put a state's position in the whole vector."""
    joint, moving, position = floats_at(chain.joint), integers_at(chain.moving), part(state, POSITION, chain.width)
    for i in range(chain.size):
        joint[moving[i]] = position[i]


@native
def _evaluate_joint(chain: Chain, state: Pointer) -> None:
    """The room for the model's result lies just before the whole vector."""
    join(chain, state)
    joint, moving, gradient = floats_at(chain.joint), integers_at(chain.moving), part(state, GRADIENT, chain.width)
    result = joint + (-1 - chain.joint_size)
    call_model(chain.model, floats_at(chain.workspace), joint, result)
    state[LOG_DENSITY] = result[0]
    for i in range(chain.size):
        gradient[i] = result[1 + moving[i]]


@native
def evaluate(chain: Chain, state: Pointer) -> float:
    chain.evaluations += 1
    if chain.joint:
        _evaluate_joint(chain, state)
    else:
        call_model(chain.model, floats_at(chain.workspace), part(state, POSITION, chain.width), state + LOG_DENSITY)
    return float(state[LOG_DENSITY])


@native
def uniform(chain: Chain) -> float:
    return float(call_uniform(chain.uniform, floats_at(chain.generator)))


@native
def fill_normal(chain: Chain, target: Pointer, count: int) -> None:
    call_normals(chain.normals, floats_at(chain.generator), count, target)


@native
def adapted(step: float, excess_accept: float, iteration: float) -> float:
    """A Robbins-Monro update of a step size."""
    return step * math.exp(excess_accept * 3.0 / (iteration + 5.0))


@native
def record(chain: Chain, state: Pointer) -> None:
    """Write a state as the chain's next draw."""
    size, width = chain.size, chain.width
    position, length = part(state, POSITION, width), size
    if chain.joint:
        position, length = floats_at(chain.joint), chain.joint_size
    point = floats_at(chain.points) + chain.done * length
    for i in range(length):
        point[i] = position[i]
    if chain.gradients:
        row, gradient = floats_at(chain.gradients) + chain.done * size, part(state, GRADIENT, width)
        for i in range(size):
            row[i] = gradient[i]
    chain.done += 1

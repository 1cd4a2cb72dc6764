"""The multinomial No-U-Turn sampler (Hoffman and Gelman 2014; Betancourt 2017), without recursion.

Finished subtrees wait on a stack. Each is three vectors: the sum of its momenta, its first and its last.
The bottom one is the whole trajectory so far.
"""

import math

from ppl.inference.kernels.intrinsics import (
    Chain,
    Pointer,
    call_update,
    chain_at,
    floats_at,
    integers_at,
    load,
    native,
    splat,
    statistics_at,
    stopped,
    store,
    total,
)
from ppl.inference.kernels.layout import ENERGY, HEADER, LANES, LOG_DENSITY, MOMENTUM, POSITION
from ppl.inference.kernels.leapfrog import DIVERGENCE, TOLERANCE, find_force, leapfrog, refine
from ppl.inference.kernels.vectors import (
    adapted,
    add,
    copy,
    dot,
    evaluate,
    fill_normal,
    join,
    loose,
    part,
    record,
    state,
    uniform,
)


@native
def _push(subtree: Pointer, momentum: Pointer, width: int) -> None:
    i = 0
    while i < width:
        lanes = load(momentum + i)
        store(subtree + i, lanes)
        store(subtree + (width + i), lanes)
        store(subtree + (2 * width + i), lanes)
        i += LANES


@native
def _turn_round(subtree: Pointer, width: int) -> None:
    first, last, i = subtree + width, subtree + 2 * width, 0
    while i < width:
        lanes = load(first + i)
        store(first + i, load(last + i))
        store(last + i, lanes)
        i += LANES


@native
def _merge(left: Pointer, width: int) -> bool:
    """Absorb the subtree above this one. True if the whole turns back, or either half with one step of the other."""
    right = left + 3 * width
    a = b = c = d = e = f = splat(0.0)
    i = 0
    while i < width:
        left_sum, left_first, left_last = load(left + i), load(left + (width + i)), load(left + (2 * width + i))
        right_sum, right_first, right_last = load(right + i), load(right + (width + i)), load(right + (2 * width + i))
        whole, left_and_one, right_and_one = left_sum + right_sum, left_sum + right_first, right_sum + left_last
        a, b = a + whole * left_first, b + whole * right_last
        c, d = c + left_and_one * left_first, d + left_and_one * right_first
        e, f = e + right_and_one * left_last, f + right_and_one * right_last
        store(left + i, whole)
        store(left + (2 * width + i), right_last)
        i += LANES
    return bool(min(total(a), total(b), total(c), total(d), total(e), total(f)) <= 0)


@native
def _kick(chain: Chain, here: Pointer) -> None:
    momentum = part(here, MOMENTUM, chain.width)
    fill_normal(chain, momentum, chain.size)
    here[ENERGY] = dot(momentum, momentum, chain.width) / 2 - here[LOG_DENSITY]


@native
def _transition(chain: Chain) -> None:
    width, stack = chain.width, loose(chain, 2)
    length = HEADER + 4 * width
    chosen, candidate = state(chain, 0), state(chain, 1)
    ahead, behind, spare = state(chain, 2), state(chain, 3), state(chain, 4)
    _kick(chain, chosen)
    copy(chosen, ahead, length)
    copy(chosen, behind, length)
    _push(stack, part(chosen, MOMENTUM, width), width)

    initial_energy, step, evaluations = chosen[ENERGY], chain.step_size, chain.evaluations
    weight, accepted, steps, depth = 1.0, 0.0, 0, 0
    ended = diverging = irreversible = False
    while depth < chain.max_depth and not ended:
        if uniform(chain) < 0.5:
            ahead, behind, step = behind, ahead, -step
            _turn_round(stack, width)
        top, new_weight = stack, 0.0
        for leaf in range(1 << depth):
            leapfrog(chain, ahead, spare, step)
            if not chain.adapting and chain.halvings and abs(spare[ENERGY] - ahead[ENERGY]) > TOLERANCE:
                irreversible = not refine(chain, ahead, spare, step)
            ahead, spare = spare, ahead
            steps += 1
            error = ahead[ENERGY] - initial_energy
            diverging = error > DIVERGENCE
            ended = diverging or irreversible or stopped(chain) != 0
            if ended:
                break
            leaf_weight = math.exp(min(-error, 600.0))
            accepted += min(leaf_weight, 1.0)
            new_weight += leaf_weight
            if leaf == 0 or uniform(chain) * new_weight < leaf_weight:
                copy(ahead, candidate, length)
            top = top + 3 * width
            _push(top, part(ahead, MOMENTUM, width), width)
            finished = leaf
            while finished & 1 and not ended:
                top = top + -3 * width
                ended = _merge(top, width)
                finished >>= 1
            if ended:
                break
        if not ended:
            depth += 1
            if new_weight >= weight or uniform(chain) * weight < new_weight:
                chosen, candidate = candidate, chosen
            weight += new_weight
            ended = _merge(stack, width)
    copy(chosen, state(chain, 0), length)
    if diverging:
        add(floats_at(chain.brinks), 1.0, part(spare, POSITION, width), floats_at(chain.brinks), width)

    row = statistics_at(chain.statistics, chain.done)
    row.lp, row.energy, row.acceptance_rate = chosen[LOG_DENSITY], chosen[ENERGY], accepted / steps
    row.step_size, row.n_steps, row.tree_depth = chain.step_size, chain.evaluations - evaluations, depth
    row.diverging, row.irreversible = diverging, irreversible


@native
def _bracket_step(chain: Chain) -> None:
    """Double or halve the step until a single leapfrog crosses the edge of being acceptable."""
    here, there = state(chain, 0), state(chain, 1)
    _kick(chain, here)
    growing = False
    for attempt in range(60):
        leapfrog(chain, here, there, chain.step_size * (2.0 if attempt == 0 or growing else 1.0))
        acceptable = abs(there[ENERGY] - here[ENERGY]) < (0.1 if attempt == 0 or growing else 1.0)
        if attempt == 0:
            growing = acceptable
        elif acceptable != growing or stopped(chain):
            break
        else:
            chain.step_size *= 2.0 if growing else 0.5


@native
def _step(chain: Chain) -> None:
    _transition(chain)
    if chain.adapting and not stopped(chain):
        excess = statistics_at(chain.statistics, chain.done).acceptance_rate - chain.target_accept
        chain.step_size = adapted(chain.step_size, excess, chain.done)


@native
def _update(chain: Chain) -> None:
    """Redraw the coordinates that trajectories leave alone. An update that fails gives NaN, and changes nothing."""
    joint = floats_at(chain.joint)
    joint[chain.joint_size] = chain.adapting
    for number in range(chain.update_count):
        row = integers_at(chain.updates) + 4 * number
        call_update(chain, row, joint, chain.seed)
        chain.stream += 1
        result = floats_at(row[3])
        if not math.isnan(result[0]):
            for i in range(row[2]):
                joint[i] = result[i]
    chain.evaluations += chain.update_evaluations


@native
def _alternate(chain: Chain) -> None:
    """Updates and trajectories in turn. The draw shows the last trajectory, and whether any diverged."""
    here, row, diverging = state(chain, 0), statistics_at(chain.statistics, chain.done), False
    for _ in range(chain.thinning):
        _update(chain)
        if chain.size:
            evaluate(chain, here)
            find_force(chain, here)
            if here[LOG_DENSITY] > -math.inf:
                _step(chain)
            join(chain, here)
            diverging |= row.diverging
        if stopped(chain):
            return
    row.lp, row.diverging = here[LOG_DENSITY] if chain.size else evaluate(chain, here), diverging


@native
def run(address: int) -> None:
    chain = chain_at(address)
    here = state(chain, 0)
    if chain.done == 0:
        evaluate(chain, here)
        find_force(chain, here)
        if chain.adapting and chain.size:
            _bracket_step(chain)
        if chain.joint:
            join(chain, here)
    while chain.done < chain.until:
        if chain.joint:
            _alternate(chain)
        else:
            _step(chain)
        if stopped(chain):
            break
        record(chain, here)

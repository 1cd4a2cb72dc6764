"""Random-walk Metropolis, which moves all the coordinates at once and, if asked, one at a time as well."""

import math

from ppl.inference.kernels.intrinsics import Chain, chain_at, floats_at, native, statistics_at, stopped
from ppl.inference.kernels.layout import LOG_DENSITY, MOMENTUM, POSITION
from ppl.inference.kernels.vectors import (
    adapted,
    copy,
    displace,
    evaluate,
    fill_normal,
    loose,
    part,
    record,
    state,
    uniform,
)

SINGLE_ACCEPT = 0.44  # the best rate in one dimension


@native
def _judge(chain: Chain) -> float:
    """Accept or reject the proposal in state 1, and return the chance that it had."""
    here, there, width = state(chain, 0), state(chain, 1), chain.width
    chance = math.exp(min(evaluate(chain, there) - here[LOG_DENSITY], 0.0))
    if uniform(chain) < chance:
        here[LOG_DENSITY] = there[LOG_DENSITY]
        copy(part(there, POSITION, width), part(here, POSITION, width), width)
    return chance


@native
def _move_all(chain: Chain) -> float:
    noise = part(state(chain, 0), MOMENTUM, chain.width)
    fill_normal(chain, noise, chain.size)
    displace(chain, state(chain, 0), chain.step_size, noise, state(chain, 1))
    return _judge(chain)


@native
def _move_one(chain: Chain) -> None:
    width, steps = chain.width, loose(chain, 2)
    proposal, i = part(state(chain, 1), POSITION, width), int(uniform(chain) * chain.size)
    copy(part(state(chain, 0), POSITION, width), proposal, width)
    if steps[i] == 0:
        steps[i] = floats_at(chain.scale)[i]
    noise = part(state(chain, 0), MOMENTUM, width)
    fill_normal(chain, noise, 1)
    jump = steps[i] * noise[0]
    if floats_at(chain.discrete)[i]:
        # Whole jumps always reach another value, and the part below 1 is redrawn since nothing depends on it.
        proposal[i] = proposal[i] // 1.0 + math.copysign(1.0 + abs(jump) // 1.0, jump) + uniform(chain)
    else:
        proposal[i] += jump
    chance = _judge(chain)
    if chain.adapting:
        steps[i] = max(adapted(steps[i], chance - SINGLE_ACCEPT, chain.done / 4), 0.5 * floats_at(chain.discrete)[i])


@native
def run(address: int) -> None:
    chain = chain_at(address)
    here = state(chain, 0)
    if chain.done == 0:
        evaluate(chain, here)
    while chain.done < chain.until:
        accepted = 0.0
        for _ in range(chain.thinning):
            chance = _move_all(chain)
            accepted += chance
            if chain.adapting:
                chain.step_size = adapted(chain.step_size, chance - chain.target_accept, 4.0 * chain.done)
            if chain.single_moves:
                _move_one(chain)
            if stopped(chain):
                return
        row = statistics_at(chain.statistics, chain.done)
        row.lp, row.acceptance_rate, row.step_size = here[LOG_DENSITY], accepted / chain.thinning, chain.step_size
        record(chain, here)

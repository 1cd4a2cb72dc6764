"""A system of ordinary differential equations, as both targets see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from ppl.ir.statements import Routine

TOO_MANY_STEPS, NO_PROGRESS = 1, 2
PHASE, LEVEL = 0, 1
BISECTIONS = 55  # which leave no float between the two sides of a switch


@dataclass(frozen=True, eq=False)
class System:
    """Its procedure takes the first state, its time, the times wanted and then the parameters."""

    slope: Routine  # (time, state, *parameters) -> the state's rate of change
    rtol: float
    atol: float
    max_steps: int  # from one time to the next
    is_grouped: bool  # its times are those of one group of rows, so they run along no dimension
    switches: Routine | None = None  # the same inputs -> the phase and the level of `check.functions.switches`
    is_smooth: bool = False  # its phase changes only at landmarks, so the slope never jumps


def tape_size(sizes: Sequence[int], moving: Sequence[bool]) -> int:
    """The path's sensitivities to the first state, if it or its time moves, and to each parameter that moves."""
    states, _, times, *parameters = sizes
    return times * states * (states * any(moving[:2]) + sum(compress(parameters, moving[3:])))

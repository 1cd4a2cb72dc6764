"""A model's routines, each compiled for one target when it is first wanted."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from ppl.arrays import Floats
from ppl.evaluate.target import NumpyFunction
from ppl.ir.cost import cost
from ppl.ir.statements import Routine

if TYPE_CHECKING:
    from ppl.native.target import NativeFunction

    Function = NumpyFunction | NativeFunction

Target = Literal["native", "numpy"]
NOT_WORTH_COMPILING = 1e6  # NumPy does this much arithmetic before LLVM would have finished


class Compiled:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._functions: dict[Hashable, Function] = {}
        self._lock = threading.RLock()

    def function(self, key: Hashable, make: Callable[[], Routine], gradient: bool = False) -> "Function":
        with self._lock:
            if (key, gradient) not in self._functions:
                self._functions[key, gradient] = compile_for(self._target, make(), gradient)
            return self._functions[key, gradient]


def compile_for(target: Target, routine: Routine, gradient: bool = False) -> "Function":
    if target == "numpy":
        return NumpyFunction(routine, gradient)
    from ppl.native.target import NativeFunction

    return NativeFunction(routine, gradient)


def quickest_target(routine: Routine, runs: int) -> Target:
    """For a routine that is run once, on a batch."""
    return "numpy" if cost(routine.body) * max(runs, 100) < NOT_WORTH_COMPILING else "native"


def split(rows: Floats, names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    """(..., outputs) -> each array, (..., *shape)."""
    arrays, start = {}, 0
    for name in names:
        stop = start + math.prod(shapes[name])
        arrays[name], start = rows[..., start:stop].reshape(*rows.shape[:-1], *shapes[name]), stop
    return arrays

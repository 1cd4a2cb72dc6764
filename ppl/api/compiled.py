"""A model's routines, each compiled for one target when it is first wanted."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar, cast

import numpy as np

from ppl.arrays import Floats
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import NumpyFunction
from ppl.ir.cost import cost, passes
from ppl.ir.plates import is_plate
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import Block, Call, For, Routine, Statement, operands, parts
from ppl.native.support import runs_here

if TYPE_CHECKING:
    from ppl.native.target import NativeFunction

    Function = NumpyFunction | NativeFunction

Kept = TypeVar("Kept")
Target = Literal["native", "numpy"]
# Rough costs in microseconds, which only have to be right to within a few times.
TO_COMPILE, TO_COMPILE_EACH_NODE, TO_COMPILE_EACH_LOOP = 10_000, 100, 5000
NUMPY_EACH_NODE, NUMPY_EACH_OPERATION = 10, 0.02


class Compiled:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._kept: dict[Hashable, object] = {}
        self._lock = threading.RLock()

    def function(self, key: Hashable, make: Callable[[], Routine], gradient: bool = False) -> "Function":
        return self.kept((key, gradient), lambda: compile_for(self.target, make(), gradient))

    def kept(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Made once for all of a model's fits."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            return cast(Kept, self._kept[key])

    def variant(self, key: Hashable, make: Callable[[], Kept]) -> tuple[Kept, "Compiled"]:
        """Another form of the model, kept with a store of its own, since its routines have the same keys."""
        return self.kept(key, lambda: (make(), Compiled(self.target)))


def usable(target: Target) -> Target:
    return "native" if target == "native" and runs_here() else "numpy"


def compile_for(target: Target, routine: Routine, gradient: bool = False) -> "Function":
    if usable(target) == "numpy":
        return NumpyFunction(routine, gradient)
    from ppl.native.target import NativeFunction

    return NativeFunction(routine, gradient)


def run_once(routine: Routine, inputs: Mapping[str, Floats], target: Target | None = None) -> dict[str, Floats]:
    """Its outputs by name. Any fault is raised."""
    row, faults = np.concatenate([np.empty(0), *(np.ravel(inputs[name]) for name in routine.inputs)]), FaultLog()
    [outputs] = compile_for(target or quickest_target(routine, 1), routine)(row[None], faults)
    faults.check()
    return split(outputs, routine.outputs, routine.shapes)


def quickest_target(routine: Routine, runs: int) -> Target:
    """For a routine that is run once, on a batch."""
    if any(isinstance(part, Call) and part.procedure.name == "ode" for part in parts(routine.body)):
        return "native"  # NumPy interprets the slope at each step of each run
    interpreting = NUMPY_EACH_NODE * _nodes(routine.body, repeated=True) + NUMPY_EACH_OPERATION * runs * cost(
        routine.body
    )
    loops = sum(isinstance(part, For) for part in parts(routine.body))
    compiling = TO_COMPILE + TO_COMPILE_EACH_NODE * _nodes(routine.body) + TO_COMPILE_EACH_LOOP * loops
    return "numpy" if interpreting < compiling else "native"


def _nodes(body: Iterable[Statement], repeated: bool = False) -> float:
    """With `repeated`, those in a scan count once for each pass, as NumPy meets them."""
    total = 0.0
    for each in body:
        total += sum(1 for _ in subexpressions(*operands(each.scope if isinstance(each, Block) else each)))
        if isinstance(each, Block):
            total += _nodes(each.body, repeated) * (passes(each.scope) if repeated and not is_plate(each) else 1)
    return total


def split(rows: Floats, names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    """(..., outputs) -> each array, (..., *shape)."""
    arrays, start = {}, 0
    for name in names:
        stop = start + math.prod(shapes[name])
        arrays[name], start = rows[..., start:stop].reshape((*rows.shape[:-1], *shapes[name])), stop
    return arrays

"""Where each array of a routine lives."""

import math
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.ir.expressions import Fault
from ppl.ir.statements import Routine
from ppl.native.random import STATE_SIZE
from ppl.native.text import LANES, Function, Value, integer, real

WORKSPACE = Value("ptr", "%workspace")
JOB_AT, JOB_SIZE = STATE_SIZE, LANES
LARGEST_ON_STACK = 16  # LLVM keeps such an array in registers where it can
MOST_FOR_REGISTERS = 100  # statements in a routine whose outputs are on the stack too


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    padded = np.zeros(size + LANES)
    start = -padded.ctypes.data % (8 * LANES) // 8
    return padded[start : start + size]


@dataclass(frozen=True)
class Location:
    pointer: Value
    strides: tuple[int, ...]
    size: int


@dataclass(frozen=True)
class Parameter:
    """A pointer that the routine takes: into one of its caller's three buffers, or to a constant."""

    name: str
    buffer: str | Floats
    offset: int = 0


class Storage:
    """Each array is a parameter of its own, so that LLVM knows that no two overlap. Its time is quadratic in their
    number, so the small inputs share one, as do the small outputs.

    The workspace starts with the state of the random numbers, and the job that threads share. It also holds a record
    for each fault: how often it happened, and what it showed.
    """

    def __init__(self, routine: Routine, code: Function) -> None:
        self._routine, self._code = routine, code
        self.parameters = [Parameter(WORKSPACE.name, "work")]
        self.size = JOB_AT + JOB_SIZE
        self.records: dict[Fault, tuple[int, int]] = {}
        self._located: dict[tuple[str, int], Location] = {}
        self._shared: dict[str, Value] = {}
        for buffer, names in ("inputs", routine.inputs), ("outputs", routine.outputs):
            whole, start = self._parameter(buffer), 0
            for name in names:
                is_small = self.size_of(name) <= LARGEST_ON_STACK
                self._shared[name] = code.offset(whole, integer(start)) if is_small else self._parameter(buffer, start)
                start += self.size_of(name)

    def locate(self, array: str, along: int | None = None) -> Location:
        """A constant is laid out with that axis innermost, so that a vector loop along it reads it in order."""
        constant = self._routine.constants.get(array)
        shape = self._routine.shapes[array] if constant is None else constant.shape
        along = len(shape) - 1 if constant is None or along is None else along
        if (array, along) not in self._located:
            order = sorted(range(len(shape)), key=lambda axis: axis == along)
            strides = [
                math.prod(shape[later] for later in order[order.index(axis) + 1 :]) for axis in range(len(shape))
            ]
            pointer = self._allocate(array) if constant is None else self._constant(constant.transpose(order))
            self._located[array, along] = Location(pointer, tuple(strides), math.prod(shape))
        return self._located[array, along]

    def for_each_lane(self, array: str) -> Location:
        """Fresh copies of an array, interleaved and cleared."""
        shape, size = self._routine.shapes[array], LANES * self.size_of(array)
        self._code.clear(pointer := self._code.slot(f"[{size} x double]"), size)
        return Location(pointer, tuple(LANES * math.prod(shape[axis + 1 :]) for axis in range(len(shape))), size)

    def size_of(self, array: str) -> int:
        return self._routine.size([array])

    def record_at(self, fault: Fault, shown: int) -> int:
        if fault not in self.records:
            self.records[fault] = self.size, shown
            self.size += 1 + shown
        return self.records[fault][0]

    def scratch(self, size: int) -> Value:
        start = -(-self.size // LANES) * LANES
        self.size = start + size
        return self._parameter("work", start)

    def copy_out(self) -> None:
        """The outputs that were kept on the stack."""
        for name in self._routine.outputs:
            source, target = self.locate(name).pointer, self._shared[name]
            if source != target:
                size = integer(8 * self.size_of(name))
                self._code.call("void", "llvm.memcpy.p0.p0.i64", target, source, size, Value("i1", "false"))

    def fill(self, array: str, value: float) -> None:
        pointer, size = self.locate(array).pointer, self.size_of(array)
        with self._code.counting(integer(0), integer(size)) as position:
            self._code.store(real(value), self._code.offset(pointer, position))

    def _allocate(self, array: str) -> Value:
        size = self.size_of(array)
        # In registers, LLVM would move each term of a sum past every later check, in quadratic time.
        stays = self._routine.inputs if len(self._routine.body) <= MOST_FOR_REGISTERS else self._shared
        if size <= LARGEST_ON_STACK and array not in stays:
            return self._code.slot(f"[{size} x double]")
        if array in self._shared:
            return self._shared[array]
        return self.scratch(size)

    def _constant(self, values: Floats) -> Value:
        copy = aligned(values.size)
        copy.reshape(values.shape)[...] = values
        return self._parameter(copy)

    def _parameter(self, buffer: str | Floats, offset: int = 0) -> Value:
        self.parameters.append(Parameter(f"%a{len(self.parameters)}", buffer, offset))
        return Value("ptr", self.parameters[-1].name)

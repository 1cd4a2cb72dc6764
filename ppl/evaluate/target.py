"""A routine, run by NumPy."""

import ctypes
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.machine import Machine
from ppl.ir.statements import UNDEFINED, Routine

KERNEL = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


@dataclass(frozen=True)
class Streams:
    """Where each run of a batch gets its random numbers."""

    seed: int
    numbers: Ints
    keyed: bool = True  # a run's result depends on its own number alone, which costs NumPy its batching


class NumpyFunction:
    """With `gradient`, the routine's one output is followed by its derivative in each input."""

    def __init__(self, routine: Routine, gradient: bool = False) -> None:
        self.source, self._gradient = routine, gradient

    def __call__(
        self, inputs: Floats, faults: FaultLog, streams: Streams | None = None, kept: int | None = None
    ) -> Floats:
        """(runs, inputs) -> (runs, the first `kept` outputs). An undefined element, and all of a failed run, is NaN."""
        if streams and streams.keyed and len(inputs) > 1:
            each = [Streams(streams.seed, streams.numbers[row : row + 1]) for row in range(len(inputs))]
            return np.vstack([self(inputs[row : row + 1], faults, one, kept) for row, one in enumerate(each)])
        rng = np.random.default_rng([streams.seed, *streams.numbers[:1]]) if streams else None
        with np.errstate(all="ignore"):
            if self._gradient:
                from ppl.evaluate.gradient import TracingMachine, value_and_gradient

                machine: Machine = TracingMachine(self.source.constants, len(inputs))
                outputs = np.column_stack(value_and_gradient(lambda at: run_on(machine, self.source, at)[0], inputs))
            else:
                machine = Machine(self.source.constants, len(inputs), rng)
                arrays = zip(run_on(machine, self.source, inputs), self.source.outputs, strict=True)
                columns = [values.reshape(len(inputs), self.source.size([name])) for values, name in arrays]
                outputs = np.hstack([np.empty((len(inputs), 0)), *columns])
        for fault, shown in machine.failures.values():
            faults.record(fault, shown, number=int(streams.numbers[0]) if streams else 0)
        return np.where((outputs == UNDEFINED) | ~machine.alive[:, None], np.nan, outputs)[:, :kept]

    def kernel(self, faults: FaultLog) -> "NumpyKernel":
        return NumpyKernel(self, faults)


def run_on(machine: Machine, routine: Routine, inputs: Any) -> list[Any]:
    """(runs, inputs) -> each output, flat."""
    machine.allocate(routine.shapes, routine.summed)
    start = 0
    for name in routine.inputs:
        stop = start + routine.size([name])
        machine.memory[name], start = inputs[:, start:stop].flatten(), stop
    machine.run(routine.body, machine.lanes)
    return [machine.memory[name] for name in routine.outputs]


class NumpyKernel:
    """A log-density that native samplers can call, by way of Python."""

    calls_out = True

    def __init__(self, function: NumpyFunction, faults: FaultLog) -> None:
        self.workspace = np.zeros(1)
        self._error: Exception | None = None
        size = function.source.size(function.source.inputs)

        def call(_: int, point: int, result: int) -> int:
            try:
                values = function(_vector(point, size)[None].copy(), faults)[0]
            except Exception as error:  # it cannot pass through native code
                self._error, values = self._error or error, np.full(1, np.nan)
            values[0] = values[0] if values[0] < math.inf else -math.inf
            _vector(result, len(values))[:] = values
            return 0

        self._callback = KERNEL(call)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def helped_by(self, threads: int) -> AbstractContextManager[None]:
        return nullcontext()

    def check(self) -> None:
        if self._error:
            raise self._error


def _vector(address: int, size: int) -> Floats:
    return np.ctypeslib.as_array((ctypes.c_double * size).from_address(address))

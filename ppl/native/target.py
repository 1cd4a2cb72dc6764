"""A routine, compiled to machine code."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from threading import Thread, current_thread, main_thread

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.ir.cost import cost
from ppl.ir.statements import UNDEFINED, Routine, parts
from ppl.native import jit
from ppl.native.derivative import with_gradient
from ppl.native.module import module_of
from ppl.native.procedures.assembly import Foreign
from ppl.native.procedures.lowering import without_calls
from ppl.native.sharing import DISMISSED
from ppl.native.storage import aligned

LONG_CALL = 2e8  # operations
_POINTER, _INTEGER = ctypes.c_void_p, ctypes.c_int64
_HELP = ctypes.CFUNCTYPE(None, _POINTER)
_BATCH = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, _POINTER, _INTEGER, _INTEGER, _INTEGER, _POINTER)


class NativeFunction:
    """The twin of `NumpyFunction`."""

    def __init__(self, routine: Routine, gradient: bool = False) -> None:
        self.source, self._cost = routine, cost(routine.body)
        routine = without_calls(with_gradient(routine) if gradient else routine)
        self.calls_out = any(isinstance(part, Foreign) for part in parts(routine.body))
        module = module_of(routine)
        self._storage = module.storage  # it owns the constants, whose addresses are in the code
        self.library = jit.Library(jit.compile_object(module.text), module.addresses)
        self.help = _HELP(self.library.address("help")) if module.can_be_helped else None
        self._batch = _BATCH(self.library.address("batch"))
        self._widths = routine.size(routine.inputs), routine.size(routine.outputs)

    def __call__(
        self, inputs: Floats, faults: FaultLog, streams: Streams | None = None, kept: int | None = None
    ) -> Floats:
        streams = streams or Streams(0, np.zeros(len(inputs), dtype=int))
        inputs, numbers = np.ascontiguousarray(inputs, dtype=float), np.ascontiguousarray(streams.numbers, np.int64)
        if inputs.shape != (len(numbers), self._widths[0]):
            raise ValueError(f"expected inputs of shape {(len(numbers), self._widths[0])}, not {inputs.shape}")
        kept = self._widths[1] if kept is None else min(kept, self._widths[1])
        outputs, workspace = np.empty(len(inputs) * kept + self._widths[1]), self.workspace()
        buffers = (each.ctypes.data for each in (workspace, inputs, outputs))
        arguments = (*buffers, kept, len(inputs), streams.seed, numbers.ctypes.data)
        if self.calls_out or len(inputs) * self._cost < LONG_CALL or current_thread() is not main_thread():
            with OneThread() if self.calls_out else nullcontext():
                self._batch(*arguments)
        else:
            _aside(self._batch, arguments, (self, workspace, inputs, outputs, numbers))
        self.report(workspace, faults, int(numbers[0]) if len(numbers) else 0)
        if self.source.partial:
            outputs[outputs == UNDEFINED] = np.nan
        return outputs[: len(inputs) * kept].reshape(len(inputs), kept)

    def workspace(self) -> Floats:
        return aligned(self._storage.size)

    def report(self, workspace: Floats, faults: FaultLog, number: int = 0) -> None:
        """Moves the records of faults from a workspace to the log."""
        for fault, (start, shown) in self._storage.records.items():
            if count := int(workspace[start]):
                faults.record(fault, workspace[start + 1 : start + 1 + shown].tolist(), count, number)
                workspace[start] = 0

    def kernel(self, faults: FaultLog) -> "NativeKernel":
        return NativeKernel(self, faults)


def _aside(function: Callable[..., None], arguments: tuple[int, ...], memory: object) -> None:
    """The main thread only waits, so that it hears Ctrl-C. A call that it leaves behind keeps its memory alive."""
    thread = Thread(target=lambda _: function(*arguments), args=[memory], name="long call", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)


class NativeKernel:
    def __init__(self, function: NativeFunction, faults: FaultLog) -> None:
        self._function, self._faults = function, faults
        self.address, self.workspace = function.library.address("once"), function.workspace()
        self.calls_out = function.calls_out
        self._threads = OneThread() if function.calls_out else None

    def check(self) -> None:
        self._function.report(self.workspace, self._faults)

    @contextmanager
    def helped_by(self, threads: int) -> Iterator[None]:
        help, workspace = self._function.help, self.workspace
        helpers = [
            Thread(target=help, args=[workspace.ctypes.data], name="plate") for _ in range(threads if help else 0)
        ]
        workspace[DISMISSED] = 0
        try:
            for helper in helpers:
                helper.start()
            yield
        finally:
            workspace[DISMISSED] = 1
            for helper in filter(Thread.is_alive, helpers):
                helper.join()

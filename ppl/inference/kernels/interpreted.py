"""The twin of `intrinsics` in plain Python, with which the same kernels run where native code cannot."""

import ctypes
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.inference.kernels.layout import CHAIN, LANES, STATISTICS, STREAM_WORD

Chain = Any
_WORD, _Lanes = ctypes.c_int64, ctypes.c_double * LANES
_RECORDS: tuple[Any, ...] = CHAIN, STATISTICS
_Chain, _Statistics = map(np.ctypeslib.as_ctypes_type, _RECORDS)


def entry(name: str) -> Callable[[int], None]:
    if name == "ranks":  # NumPy judges the columns that this kernel leaves, and is quicker than Python
        return lambda address: None
    sys.modules["ppl.inference.kernels.intrinsics"] = sys.modules[__name__]
    run: Callable[[int], None] = importlib.import_module(f"ppl.inference.kernels.{name}").run
    return np.errstate(all="ignore")(run)


def native(function: Any) -> Any:
    """NumPy's numbers give inf and NaN as the processor does, where Python's would raise."""
    function.__globals__.update(math=np, float=np.float64)
    return function


@dataclass(slots=True)
class Pointer:
    address: int
    kind: Any

    def __add__(self, offset: int) -> "Pointer":
        return Pointer(self.address + 8 * offset, self.kind)

    def __getitem__(self, offset: int) -> Any:
        value = self.kind.from_address(self.address + 8 * offset).value
        return value if self.kind is _WORD else np.float64(value)

    def __setitem__(self, offset: int, value: float) -> None:
        self.kind.from_address(self.address + 8 * offset).value = value


def floats_at(address: int) -> Pointer:
    return Pointer(address, ctypes.c_double)


def integers_at(address: int) -> Pointer:
    return Pointer(address, _WORD)


def chain_at(address: int) -> Chain:
    return _Chain.from_address(address)


def statistics_at(address: int, row: int) -> Any:
    return _Statistics.from_address(address + row * STATISTICS.itemsize)


def stopped(chain: Chain) -> int:
    return int(chain.stop)


def _caller(returns: Any) -> Callable[..., Any]:
    def call(address: int, *values: Pointer | int) -> Any:
        words = [each.address if isinstance(each, Pointer) else each for each in values]
        return ctypes.CFUNCTYPE(returns, *[_WORD] * len(words))(address)(*words)

    return call


call_model, call_uniform, call_normals = _caller(ctypes.c_int32), _caller(ctypes.c_double), _caller(None)


def call_update(chain: Chain, row: Pointer, before: Pointer, seed: int) -> None:
    _caller(None)(row[0], row[1], before, row[3], row[2], 1, seed, ctypes.addressof(chain) + 8 * STREAM_WORD)


def load(pointer: Pointer) -> Floats:
    return np.array(_Lanes.from_address(pointer.address)[:])


def store(pointer: Pointer, lanes: Floats) -> None:
    _Lanes.from_address(pointer.address)[:] = lanes.tolist()


def splat(number: float) -> Floats:
    return np.full(LANES, number)


def total(lanes: Floats) -> Any:
    return lanes.sum()

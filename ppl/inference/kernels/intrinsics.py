"""What the kernels need and Numba lacks: raw addresses, calls through them, and numbers in SIMD lanes."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ppl.inference.kernels.layout import CHAIN, LANES, STATISTICS, STOP_WORD, STREAM_WORD

Pointer = Any  # to doubles or integers; it can be indexed, and moved with `+`
Chain = Any  # a `CHAIN` record
Function = TypeVar("Function", bound=Callable[..., Any])

_DOUBLE, _WORD = ir.DoubleType(), ir.IntType(64)
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_POINTER, _INTEGERS = types.CPointer(types.float64), types.CPointer(types.int64)


def native(function: Function) -> Function:
    """Compile without exceptions, allocation or a Python wrapper."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(builder, *values)` into a function that kernels can call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            result = emit(builder, *values)
            return context.get_dummy_value() if signature.return_type == types.void else result

        typers = (
            lambda context, a: (signature, lower),
            lambda context, a, b: (signature, lower),
            lambda context, a, b, c: (signature, lower),
            lambda context, a, b, c, d: (signature, lower),
        )
        return cast(Callable[..., Any], intrinsic(typers[len(signature.args) - 1]))

    return define


def _operator(function: Any, left: Any, right: Any, emit: Callable[..., Any]) -> None:
    """Define `left op right`, whose type is that of `left`."""
    type_callable(function)(lambda context: lambda a, b: a if a == left and isinstance(b, right) else None)
    lower_builtin(function, left, right)(lambda context, builder, _, values: emit(builder, *values))


for _kind in (_POINTER, _INTEGERS):
    _operator(operator.add, _kind, types.Integer, lambda builder, pointer, offset: builder.gep(pointer, [offset]))
_operator(operator.add, _LANES, _Lanes, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_operator(operator.mul, _LANES, _Lanes, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))


@_define(_POINTER(types.int64))
def floats_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _DOUBLE.as_pointer())


@_define(_INTEGERS(types.int64))
def integers_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _WORD.as_pointer())


@_define(numba.from_dtype(CHAIN)(types.int64))
def chain_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.ArrayType(ir.IntType(8), CHAIN.itemsize).as_pointer())


@_define(numba.from_dtype(STATISTICS)(types.int64, types.int64))
def statistics_at(builder: Any, address: Any, row: Any) -> Any:
    first = builder.inttoptr(address, ir.ArrayType(ir.IntType(8), STATISTICS.itemsize).as_pointer())
    return builder.gep(first, [row])


@_define(types.int64(numba.from_dtype(CHAIN)))
def stopped(builder: Any, chain: Any) -> Any:
    """Another thread sets the flag, so the load must be atomic."""
    words = builder.bitcast(chain, _WORD.as_pointer())
    return builder.load_atomic(builder.gep(words, [_WORD(STOP_WORD)]), "monotonic", 8)


def _call(builder: Any, returns: Any, address: Any, *values: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), values)


@_define(types.int32(types.int64, _POINTER, _POINTER, _POINTER))
def call_model(builder: Any, *values: Any) -> Any:
    return _call(builder, ir.IntType(32), *values)


@_define(types.void(numba.from_dtype(CHAIN), _INTEGERS, _POINTER, types.int64))
def call_update(builder: Any, chain: Any, row: Any, before: Any, seed: Any) -> Any:
    """A batch of one, from the chain's current stream."""
    address, workspace, length, after = (builder.load(builder.gep(row, [_WORD(word)])) for word in range(4))
    workspace, after = (builder.inttoptr(each, _DOUBLE.as_pointer()) for each in (workspace, after))
    stream = builder.gep(builder.bitcast(chain, _WORD.as_pointer()), [_WORD(STREAM_WORD)])
    return _call(builder, ir.VoidType(), address, workspace, before, after, length, _WORD(1), seed, stream)


@_define(types.float64(types.int64, _POINTER))
def call_uniform(builder: Any, *values: Any) -> Any:
    return _call(builder, _DOUBLE, *values)


@_define(types.void(types.int64, _POINTER, types.int64, _POINTER))
def call_normals(builder: Any, *values: Any) -> Any:
    return _call(builder, ir.VoidType(), *values)


@_define(_LANES(_POINTER))
def load(builder: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, _VECTOR.as_pointer()), align=8)


@_define(types.void(_POINTER, _LANES))
def store(builder: Any, pointer: Any, lanes: Any) -> Any:
    builder.store(lanes, builder.bitcast(pointer, _VECTOR.as_pointer()), align=8)


@_define(_LANES(types.float64))
def splat(builder: Any, number: Any) -> Any:
    lanes = _VECTOR(None)
    for lane in range(LANES):
        lanes = builder.insert_element(lanes, number, _WORD(lane))
    return lanes


@_define(types.float64(_LANES))
def total(builder: Any, lanes: Any) -> Any:
    a, b, c, d = (builder.extract_element(lanes, _WORD(lane)) for lane in range(LANES))
    return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

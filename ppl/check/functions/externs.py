"""Calls of Python functions. Autograd differentiates them, on both targets."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.check.builder import axis_of
from ppl.check.context import Context
from ppl.check.functions.sites import Site
from ppl.check.tensors import KINDS, Axis, Tensor, of_kind, of_rank
from ppl.data.dataset import Dimension
from ppl.errors import ModelError, Place
from ppl.ir.expressions import ZERO, Fault, as_expr
from ppl.ir.model import Kind
from ppl.ir.procedures import Failure
from ppl.ir.statements import Procedure
from ppl.syntax import nodes

CALLBACK = 20_000  # the cost of a call of Python, in additions
TYPES = {"real": float, "int": int, "bool": bool}


def declared_kind(node: nodes.Extern) -> Kind:
    for kind in KINDS:
        if kind == node.returns.element.name:
            return kind
    raise ModelError("wrong-type", "an `extern` returns `real`, `int` or `bool`", node.returns.place)


def call_extern(node: nodes.Extern, arguments: Sequence[Tensor], context: Context, place: Place) -> Tensor:
    name, builder, kind = node.name.name, context.builder, declared_kind(node)
    site, axes = Site(builder, name, place), declared_axes(node, arguments, context)
    data = builder.known.constants.keys() | {key for key, each in builder.observed.items() if not np.isnan(each).any()}
    moving = [n for n, each in enumerate(arguments) if each.kind == "real" and not each.element.arrays <= data]
    bridge = _Bridge(context.host.functions[name], [each.kind for each in arguments], moving, kind, site.shape(axes))
    pullback = bridge.pullback if kind == "real" and moving else None
    hint = "a gradient needs it written with `autograd.numpy`; to rule a point out, return a value such as `-inf`"
    fault = Fault("extern-failed", lambda status: f"`{name}` {bridge.failures[int(status) - 1]}", place, hint, True)
    procedure = Procedure("extern", bridge.value, pullback, cost=CALLBACK)
    return site.invoke(procedure, arguments or [Tensor(ZERO, "int")], axes, fault, kind)


def declared_axes(node: nodes.Extern, arguments: Sequence[Tensor], context: Context) -> list[Axis]:
    named = dict(zip((each.name for each in node.parameters), arguments, strict=True))
    return [_axis(each, named, context) for each in node.returns.axes]


def typed(arguments: Sequence[Floats], kinds: Sequence[Kind]) -> list[Any]:
    """Fresh copies, with ints as ints."""
    arrays: list[Any] = [np.array(each, TYPES[kind]) for each, kind in zip(arguments, kinds, strict=False)]
    return [each if each.ndim else each[()] if each.dtype == float else each.item() for each in arrays]


def wrong_result(returned: object, kind: Kind, shape: tuple[int, ...], allow_nan: bool = False) -> str | None:
    """How it differs from what is declared."""
    try:
        result = np.asarray(returned)
    except ValueError:
        return "returned rows of unequal lengths"
    if result.dtype.kind not in "biuf":
        return f"returned a {type(returned).__name__}, where real numbers are declared"
    if result.shape != shape:
        return f"returned the shape {list(result.shape)}, where {list(shape)} is declared"
    if kind != "real":
        values = result[~np.isnan(result)] if allow_nan else result
        if not np.isfinite(values).all() or (values.astype(TYPES[kind]) != values).any():
            return f"returned a value that is no {kind}"
    return None


def _axis(written: nodes.Name | nodes.Literal, arguments: dict[str, Tensor], context: Context) -> Axis:
    """A number, a parameter that gives a size, or a dimension."""
    if isinstance(written, nodes.Literal):
        return Axis(as_expr(float(written.value)))
    if size := arguments.get(written.name):
        of_rank(0, of_kind("int", size, written.place, "a size"), written.place, "a size")
        return context.builder.axis(size.element, size.size_of)
    dimension: Dimension | None = context.builder.dimensions.get(written.name)
    if dimension is None:
        hint = "a size here is a number, a dimension or one of the function's parameters"
        raise ModelError("unknown-name", f"unknown size `{written.name}`", written.place, hint)
    return axis_of(dimension)


class _Bridge:
    """No exception can pass through native code, so each becomes a status: its place in `failures`, from 1."""

    def __init__(
        self, function: Callable[..., Any], kinds: list[Kind], moving: list[int], returns: Kind, shape: list[int]
    ) -> None:
        self._function, self._kinds, self._moving = function, kinds, moving
        self._returns, self._shape = returns, tuple(shape)
        self.failures = ["was interrupted"]
        self._lock = threading.Lock()

    def value(self, *arguments: Floats) -> Floats:
        try:
            returned = self._function(*typed(arguments, self._kinds))
        except Exception as error:
            raise self._failure(f"raised {type(error).__name__}: {error}") from None
        if mistake := wrong_result(returned, self._returns, self._shape):
            raise self._failure(mistake)
        return np.array(returned, float)

    def pullback(self, adjoint: Floats, _: Floats, *arguments: Floats) -> list[Floats]:
        import autograd.numpy
        from autograd import make_vjp

        def as_array(*values: Any) -> Any:
            return autograd.numpy.array(self._function(*values))

        try:
            spread = make_vjp(as_array, tuple(self._moving))(*typed(arguments, self._kinds))[0]
            found = dict(zip(self._moving, spread(adjoint.reshape(self._shape)), strict=True))
            return [np.asarray(found.get(n, 0), float) + np.zeros(each.shape) for n, each in enumerate(arguments)]
        except Exception as error:
            raise self._failure(f"has no gradient: it raised {type(error).__name__}: {error}") from None

    def _failure(self, message: str) -> Failure:
        with self._lock:
            if message not in self.failures:
                self.failures.append(message)
            return Failure(self.failures.index(message) + 1)

"""What a built-in function is. Each takes a `Site` and then its own arguments, by the names that users write."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ppl.check.builder import Builder, Side
from ppl.check.tensors import Axis, Tensor, build
from ppl.errors import ModelError, Place
from ppl.evaluate.machine import Machine
from ppl.ir.expressions import Expr, Fault
from ppl.ir.model import Kind
from ppl.ir.names import temporary_name
from ppl.ir.procedures import flat_position, invocation, result, tables
from ppl.ir.statements import Equation, For, Procedure, Scope, under


@dataclass(frozen=True)
class Site:
    builder: Builder
    name: str
    place: Place

    def array(self, x: Tensor) -> Tensor:
        if not x.axes:
            raise ModelError("wrong-shape", f"`{self.name}` takes an array, and this is a single {x.kind}", self.place)
        return x

    def shape(self, axes: Sequence[Axis]) -> list[int]:
        return [self.builder.size(axis, self.place) for axis in axes]

    def invoke(
        self,
        procedure: Procedure,
        arguments: Sequence[Tensor],
        axes: Sequence[Axis],
        fault: Fault | None = None,
        kind: Kind = "real",
    ) -> Tensor:
        """The result of a procedure, which has these axes. The fault describes the status of a call that fails."""
        builder, shape = self.builder, self.shape(axes)
        size = math.prod(shape)
        passed = [tables(self.shape(each.axes), each.at) for each in arguments]
        home, position = _earliest(builder, passed)
        array = builder.array(temporary_name(self.name), kind, "hidden", self.place, [Side(size + 1)], home)
        scopes, action = invocation(procedure, passed, size, fault, array.element)
        known = builder.known
        if known.is_fixed([*home, *scopes]):
            machine = Machine(known.constants)
            machine.allocate({array.name: array.variable().shape})
            with np.errstate(all="ignore"):
                machine.run(under([*home, *scopes], action), machine.lanes)
            machine.raise_failure()
            del builder.arrays[array.name]
            known.constants[array.name] = machine.memory[array.name].reshape(machine.shapes[array.name])
        else:
            builder.equations.insert(position, Equation((*home, *scopes), action, self.place))
        return build(kind, axes, lambda *index: result(scopes[0], array.element, flat_position(shape, index)))


def _earliest(builder: Builder, arguments: Sequence[Expr]) -> tuple[tuple[Scope, ...], int]:
    """The scopes of a call and its place among the equations: before any loops that would only repeat it."""
    home, equations, position = builder.scopes, builder.equations, len(builder.equations)
    reads = {name for each in arguments for name in each.arrays}
    if any(builder.arrays[name].mutable for name in reads & builder.arrays.keys()):
        return home, position
    while home and isinstance(loop := home[-1], For) and loop.passes:
        inside = [number for number, each in enumerate(equations) if loop in each.scopes]
        if any(loop.symbol in each.symbols for each in arguments) or any(equations[n].defines in reads for n in inside):
            break
        home, position = home[:-1], min(inside, default=position)
    return home, position


Builtin = Callable[..., Tensor]
Term = Callable[[Expr], Expr]
BUILTINS: dict[str, Builtin] = {}
_Function = TypeVar("_Function", bound=Builtin)


def builtin(function: _Function) -> _Function:
    BUILTINS[function.__name__.strip("_")] = function
    return function


def parameters_of(function: Builtin) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(function).parameters.values() if each.kind != each.KEYWORD_ONLY][1:]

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
from ppl.ir.procedures import flat_position, invocation, result, tables
from ppl.ir.statements import Procedure, under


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
        array = builder.array(f"{self.name}'", kind, "hidden", self.place, [Side(size + 1, settled_at=self.place)])
        passed = [tables(self.shape(each.axes), each.at) for each in arguments]
        scopes, action = invocation(procedure, passed, size, fault, array.element)
        known = builder.known
        if not array.mutable and all(map(builder.is_known, arguments)) and known.is_fixed(builder.scopes):
            machine = Machine(known.constants)
            machine.allocate({array.name: array.variable().shape})
            with np.errstate(all="ignore"):
                machine.run(under([*builder.scopes, *scopes], action), machine.lanes)
            machine.raise_failure()
            del builder.arrays[array.name]
            known.constants[array.name] = machine.memory[array.name].reshape(machine.shapes[array.name])
        else:
            builder.emit(action, self.place, scopes)
        return build(kind, axes, lambda *index: result(scopes[0], array.element, flat_position(shape, index)))


Builtin = Callable[..., Tensor]
Term = Callable[[Expr], Expr]
BUILTINS: dict[str, Builtin] = {}
_Function = TypeVar("_Function", bound=Builtin)


def builtin(function: _Function) -> _Function:
    BUILTINS[function.__name__.strip("_")] = function
    return function


def parameters_of(function: Builtin) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(function).parameters.values() if each.kind != each.KEYWORD_ONLY][1:]

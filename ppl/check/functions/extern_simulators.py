"""Draws from simulators that are written in Python.

A draw is a few uniform numbers, which seed the function's generator, and then an ordinary call of a procedure.
"""

import itertools
import math
import reprlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.check.context import Context
from ppl.check.functions.externs import TYPES, declared_axes, declared_kind, typed, wrong_result
from ppl.check.functions.sites import Site
from ppl.check.tensors import Axis, Tensor, build, placeholders
from ppl.errors import ModelError, Place
from ppl.ir.expressions import ONE, ZERO, Expr, Fault, Law, as_expr, equal, require
from ppl.ir.model import Kind
from ppl.ir.procedures import PYTHON_SIMULATOR, flat_position
from ppl.ir.statements import Procedure
from ppl.library.real import Uniform
from ppl.syntax import nodes

SEED_WORDS = 2  # of 53 bits each
# In additions. Nobody knows the true cost, so a plain call counts as slow, and is made one at a time.
COST, BATCHED_COST = 1e8, 20_000
REMEMBERED = 2**12  # the latest failures. Each is read as soon as the routine that met it returns.
SHOWN_FRAMES = 6


@dataclass(frozen=True)
class Batched:
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)


def batched(function: Callable[..., Any]) -> Batched:
    """Marks an `extern simulator` that does many simulations in a call, along the first axis of its arrays."""
    return Batched(function)


def draw_extern(node: nodes.Extern, arguments: Sequence[Tensor], context: Context, place: Place) -> Tensor:
    name, builder, kind = node.name.name, context.builder, declared_kind(node)
    site, function = Site(builder, name, place), context.host.functions[name]
    axes, is_batched = declared_axes(node, arguments, context), isinstance(function, Batched)
    varies = [not (builder.is_known(each) and each.element.symbols <= {*placeholders(each.rank)}) for each in arguments]
    if is_batched and not any(varies):
        hint = "it learns how many simulations are wanted from an unknown: pass one, or do not mark it `batched`"
        raise ModelError("wrong-arguments", f"`{name}` is batched, and is given only data", place, hint)
    shape, kinds = site.shape(axes), [each.kind for each in arguments]
    bridge = _Bridge(function, [each.name for each in node.parameters], kinds, varies, kind, tuple(shape))
    seeds = builder.store(Tensor(Law(Uniform, (ZERO, ONE), (place,) * 3), "real", (_axis(SEED_WORDS),)), place, "seed")
    procedure = Procedure(
        PYTHON_SIMULATOR,
        bridge.one,
        cost=BATCHED_COST if is_batched else COST,
        batch=bridge.many if is_batched else None,
    )
    # The values are followed by two reports: of a mistake that ends the fit, and of a failure of this simulation.
    size = math.prod(shape)
    flat = site.invoke(procedure, [seeds.tensor(), *arguments], [_axis(size + 2)])
    mistake, failure = flat.at(as_expr(size)), flat.at(as_expr(size + 1))

    def describe(report: float) -> str:
        return f"`{name}` {bridge.report(int(report))}"

    hint = "it is called with its arguments and `rng=`" + "; return NaN for the rows that fail" * is_batched
    fatal = Fault("extern-failed", describe, place, "make the function and its declaration agree", fatal=True)
    rejecting = Fault("simulator-failed", describe, place, hint)

    def element(*index: Expr) -> Expr:
        value = require(rejecting, equal(failure, 0), flat.at(flat_position(shape, index)), failure)
        return require(fatal, equal(mistake, 0), value, mistake)

    return build(kind, axes, element)


def _axis(size: int) -> Axis:
    return Axis(as_expr(size))


class _Bridge:
    """No exception can pass through native code, so what went wrong is kept here, under a number from 1."""

    def __init__(
        self,
        function: Callable[..., Any],
        names: list[str],
        kinds: list[Kind],
        varies: list[bool],
        returns: Kind,
        shape: tuple[int, ...],
    ) -> None:
        self._function, self._names, self._kinds, self._varies = function, names, kinds, varies
        self._returns, self._shape = returns, shape
        self._numbers = itertools.count(1)
        self._reports: dict[int, str | KeyboardInterrupt] = {}

    def one(self, seeds: Floats, *arguments: Floats) -> Floats:
        if isinstance(self._function, Batched):
            return np.asarray(self.many(seeds[None], *(np.asarray(each)[None] for each in arguments))[0])
        return np.asarray(self._call(seeds, arguments, ())[0])

    def many(self, seeds: Floats, *arguments: Floats) -> Floats:
        passed = [each if varies else each[0] for each, varies in zip(arguments, self._varies, strict=True)]
        return self._call(seeds[0], passed, (len(seeds),))

    def report(self, number: int) -> str:
        if isinstance(report := self._reports.get(number, "failed"), KeyboardInterrupt):
            raise report
        return report

    def _call(self, seeds: Floats, arguments: Sequence[Floats], leading: tuple[int, ...]) -> Floats:
        rows = np.zeros((math.prod(leading), math.prod(self._shape) + 2))
        values, mistakes, failures = rows[:, :-2], rows[:, -2], rows[:, -1]
        rng = np.random.default_rng([int(each * 2**53) for each in seeds])
        try:
            returned = self._function(*typed(arguments, self._kinds), rng=rng)
        except KeyboardInterrupt as interruption:
            mistakes[:] = self._remember(interruption)
            return rows
        except (Exception, SystemExit) as error:
            failures[:] = self._remember(f"{_raised(error)}, when given {self._shown(arguments)}")
            return rows
        is_nan = isinstance(returned, float) and math.isnan(returned)  # which may stand for a whole array
        if not is_nan and (mistake := wrong_result(returned, self._returns, (*leading, *self._shape), allow_nan=True)):
            mistakes[:] = self._remember(mistake)
            return rows
        values[...] = np.nan if is_nan else np.reshape(returned, values.shape)
        if (failed := np.isnan(values).any(axis=1)).any():
            pairs = zip(arguments, self._varies, strict=True)
            first = [each[failed.argmax()] if leading and varies else each for each, varies in pairs]
            failures[failed] = self._remember(f"returned NaN when given {self._shown(first)}")
        return rows

    def _remember(self, report: str | KeyboardInterrupt) -> int:
        number = next(self._numbers)
        self._reports[number] = report
        self._reports.pop(number - REMEMBERED, None)
        return number

    def _shown(self, arguments: Sequence[Floats]) -> str:
        values = (np.asarray(each, TYPES[kind]).tolist() for each, kind in zip(arguments, self._kinds, strict=True))
        return (
            ", ".join(f"{name}={reprlib.repr(each)}" for name, each in zip(self._names, values, strict=True))
            or "nothing"
        )


def _raised(error: BaseException) -> str:
    """With its traceback on the same line, from the outermost frame of the user's own."""
    steps = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        # Code that was sent to a worker loses its own file name, and keeps these.
        file = str(frame.f_globals.get("__file__") or frame.f_globals.get("__name__"))
        if file != __file__:
            steps.append(f"{Path(file).name}:{line} in {frame.f_code.co_name}")
    if len(steps) > SHOWN_FRAMES:
        steps[SHOWN_FRAMES // 2 : -SHOWN_FRAMES // 2] = ["..."]
    return f"raised {type(error).__name__}: {error}" + f" ({' > '.join(steps)})" * bool(steps)

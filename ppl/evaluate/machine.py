"""Runs statements on NumPy arrays, for a batch of runs at once."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.blas import NEVER_THREADED, OneThread
from ppl.evaluate.lanes import Lanes
from ppl.ir.expressions import (
    Apply,
    Const,
    Entry,
    Expr,
    Fault,
    Primitive,
    Read,
    Reduce,
    Require,
    Select,
    Symbol,
    Table,
    fresh,
)
from ppl.ir.plates import is_plate
from ppl.ir.procedures import Failure, shape_of, unpacked
from ppl.ir.statements import UNDEFINED, Add, Bind, Block, Call, Check, For, Let, Noise, Statement, When, While


class Machine:
    """A run that meets a fault is dropped at its next scope, and the others go on."""

    def __init__(self, constants: Mapping[str, Floats], runs: int = 1, rng: np.random.Generator | None = None) -> None:
        self.constants, self.rng = constants, rng
        self.lanes = Lanes(np.arange(runs))
        self.alive = np.ones(runs, dtype=bool)
        self.failures: dict[int, tuple[Fault, list[float]]] = {}
        self.memory: dict[str, Any] = {}  # flat, one run after another
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._results: dict[Expr, Any] = {}  # of calls: flat, and each lane's symbol says where its own starts

    def allocate(self, shapes: Mapping[str, tuple[int, ...]], summed: Collection[str] = ()) -> None:
        self.shapes |= shapes
        for name, shape in shapes.items():
            self.memory[name] = np.full(len(self.lanes) * math.prod(shape), 0.0 if name in summed else UNDEFINED)

    def run(self, body: Iterable[Statement], lanes: Lanes) -> None:
        for statement in body:
            lanes = lanes.where(self.alive[lanes.run])
            if not len(lanes):
                return
            lanes.known.clear()
            match statement:
                case Let(target, value) | Add(target, value):
                    write = self.put if isinstance(statement, Let) else self.accumulate
                    values, offsets = self.value(value, lanes), self._offsets(target, lanes)
                    self.memory[target.array] = write(self.memory[target.array], offsets, values)
                case Check(value):
                    self.value(value, lanes)
                case Block(_, inner):
                    for each in self._enter(statement, lanes):
                        self.run(inner, each)

    def value(self, node: Expr, lanes: Lanes) -> Any:
        """One value for each lane."""
        if node not in lanes.known:
            lanes.known[node] = self._compute(node, lanes) if len(lanes) else np.empty(0)
        return lanes.known[node]

    def holds(self, condition: Expr, lanes: Lanes) -> Bools:
        return np.asarray(self.plain(self.value(condition, lanes)) != 0)

    def extent(self, loop: For | Reduce, lanes: Lanes) -> tuple[Floats, Ints]:
        """Where a loop starts in each lane, and how many passes it makes."""
        start, stop = (self.plain(self.value(end, lanes)) for end in (loop.start, loop.stop))
        return start, np.where(self.alive[lanes.run] & (stop > start), np.minimum(stop - start, 2**53), 0).astype(int)

    def raise_failure(self) -> None:
        for fault, shown in self.failures.values():
            raise fault.error(shown)

    # The gradient overrides these five.

    def apply(self, primitive: Primitive, *arguments: Any) -> Any:
        if primitive.numpy:
            return np.asarray(primitive.numpy(*arguments), dtype=float)
        assert primitive.formula
        symbols = {fresh("x"): argument for argument in arguments}
        return at_points(primitive.formula(*symbols), symbols)

    def invoke(self, call: Call, *arguments: Any) -> Any:
        """Each argument has a row for each lane, and so has the result."""
        results = np.zeros((len(arguments[0]), call.size + 1))
        if call.procedure.batch:
            results[:, :-1] = call.procedure.batch(*arguments)
            return results
        with OneThread() if max(each[0].size for each in arguments) > NEVER_THREADED else nullcontext():
            for row, *values in zip(results, *arguments, strict=True):
                try:
                    row[:-1] = np.ravel(call.procedure.numpy(*values))
                except Failure as failure:
                    row[-1] = failure.status
        return results

    def put(self, array: Any, offsets: Ints, values: Any) -> Any:
        array[offsets] = values
        return array

    def accumulate(self, array: Any, offsets: Ints, values: Any) -> Any:
        np.add.at(array, offsets, values)
        return array

    def plain(self, values: Any) -> Any:
        """The values without their gradient."""
        return values

    def _enter(self, block: Block, lanes: Lanes) -> Iterator[Lanes]:
        match block.scope:
            case For(symbol) as loop:
                for _, inner in lanes.passes(symbol, *self.extent(loop, lanes), in_order=not is_plate(block)):
                    yield inner
            case When(condition):
                yield lanes.where(self.holds(condition, lanes))
            case While(condition):
                while len(lanes := lanes.where(self.holds(condition, lanes) & self.alive[lanes.run])):
                    yield lanes
                    lanes.known.clear()
            case Bind(symbol, value):
                yield lanes.naming(symbol, self.value(value, lanes))
            case Call(symbol, _, arguments, size) as call:
                values = [self._argument(argument, lanes) for argument in arguments]
                if len(rows := np.flatnonzero(self.alive[lanes.run])):
                    self._results[symbol] = self.invoke(call, *(each[rows] for each in values)).flatten()
                    yield lanes.take(rows).naming(symbol, np.arange(len(rows)) * (size + 1.0))
            case Noise(symbol, generator, arguments):
                values = [self.value(argument, lanes) for argument in arguments]
                alive = self.alive[lanes.run]
                if alive.any():
                    drawn = generator.numpy(self.rng, alive.sum(), *(each[alive] for each in values))
                    yield lanes.where(alive).naming(symbol, drawn.astype(float))

    def _argument(self, argument: Expr, lanes: Lanes) -> Any:
        (loops, element), shape, inner = unpacked(argument), shape_of(argument), lanes
        for loop, size in zip(loops, shape, strict=True):
            inner = inner.all_passes(loop.symbol, np.zeros(len(inner)), np.full(len(inner), size))[1]
        return self.value(element, inner).reshape((len(lanes), *shape))

    def _compute(self, node: Expr, lanes: Lanes) -> Any:
        match node:
            case Const(value):
                return np.broadcast_to(value, len(lanes))
            case Symbol():
                return lanes.symbols[node]
            case Read(array):
                memory = self.memory[array] if array in self.memory else self.constants[array].reshape(-1)
                return memory[self._offsets(node, lanes)] if len(memory) else np.full(len(lanes), np.nan)
            case Entry(named, position):
                return self._results[named][(self.value(named, lanes) + self.value(position, lanes)).astype(int)]
            case Apply(primitive, arguments):
                return self.apply(primitive, *[self.value(argument, lanes) for argument in arguments])
            case Select(condition, then, otherwise):
                taken, result = self.holds(condition, lanes), np.zeros(len(lanes))
                if taken.all() or not taken.any():
                    return self.value(then if taken[0] else otherwise, lanes)
                for branch, rows in (then, np.flatnonzero(taken)), (otherwise, np.flatnonzero(~taken)):
                    result = self.put(result, rows, self.value(branch, lanes.take(rows)))
                return result
            case Require(_, _, value):
                self._check(node, lanes)
                return self.value(value, lanes)
            case Reduce():
                return self._reduce(node, lanes)
            case Table(symbol, size, entry):
                counts = self.value(size, lanes).astype(int)
                rows, inner = lanes.all_passes(symbol, np.zeros(len(lanes)), counts)
                entries = np.zeros((len(lanes), counts.max()))
                entries[rows, inner.symbols[symbol].astype(int)] = self.value(entry, inner)
                return entries
        raise TypeError(f"{type(node).__name__} has no value")

    def _offsets(self, read: Read, lanes: Lanes) -> Ints:
        in_memory = read.array in self.memory
        shape = self.shapes[read.array] if in_memory else self.constants[read.array].shape
        offsets = lanes.run if in_memory else np.zeros(len(lanes), dtype=int)
        for position, size in zip(read.index, shape, strict=True):
            offsets = offsets * size + self.plain(self.value(position, lanes)).astype(int)
        # A run that has failed may hold any index, so it reads and writes its own first element.
        first = lanes.run * math.prod(shape) if in_memory else 0
        return np.where(self.alive[lanes.run], offsets, first) if self.failures else offsets

    def _check(self, node: Require, lanes: Lanes) -> None:
        failing = np.flatnonzero(~self.holds(node.condition, lanes) & self.alive[lanes.run])
        runs, firsts = np.unique(lanes.run[failing], return_index=True) if len(failing) else ((), failing)
        if len(runs):
            shown = [self.plain(self.value(each, lanes.take(failing[firsts]))) for each in node.shown]
            for row, run in enumerate(runs):
                self.failures.setdefault(int(run), (node.fault, [float(values[row]) for values in shown]))
            self.alive[runs] = False

    def _reduce(self, node: Reduce, lanes: Lanes) -> Any:
        start, counts = self.extent(node, lanes)
        pieces = lanes.passes(node.symbol, start, counts, in_order=False)
        if node.operation == "sum":
            result = np.zeros(len(lanes))
            for rows, inner in pieces:
                result = self.accumulate(result, rows, self.value(node.body, inner))
            return result
        peak, position = np.full(len(lanes), -np.inf), start.copy()
        for rows, inner in pieces:
            # A NaN wins, so that it is not lost.
            values, before = self.plain(self.value(node.body, inner)), peak.copy()
            np.maximum.at(peak, rows, values)
            wins = ((values == peak[rows]) & (values > before[rows])) | (np.isnan(values) & ~np.isnan(before[rows]))
            position[rows[wins][::-1]] = inner.symbols[node.symbol][wins][::-1]
        return peak if node.operation == "peak" else position


def at_points(expression: Expr, symbols: Mapping[Symbol, Floats], constants: Mapping[str, Floats] = {}) -> Floats:
    """An expression's value at each of some values of its symbols. A fault is raised as its error."""
    count = max((len(values) for values in symbols.values()), default=1)
    machine = Machine(constants)
    with np.errstate(all="ignore"):
        values = machine.value(expression, Lanes(np.zeros(count, dtype=int), dict(symbols)))
    machine.raise_failure()
    return np.asarray(values)

"""Computing, at compile time, whatever depends on data alone."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppl.arrays import Floats
from ppl.evaluate.machine import Machine, at_points
from ppl.ir.expressions import Const, Expr, Read, Symbol
from ppl.ir.names import fresh_name
from ppl.ir.rewriting import collected
from ppl.ir.statements import Call, For, Scope, When, While, operands


class Known:
    """The arrays whose values are known. Scopes that depend on anything else are taken to be always entered."""

    def __init__(self, constants: Mapping[str, Floats]) -> None:
        self.constants = dict(constants)

    def scopes(self, scopes: Iterable[Scope]) -> list[Scope]:
        """Those that depend on data alone."""
        known: list[Scope] = []
        symbols: set[Symbol] = set()
        for scope in scopes:
            if isinstance(scope, For | When | Call) and all(self._within(each, symbols) for each in operands(scope)):
                known.append(scope)
                symbols |= {scope.symbol} if isinstance(scope, For) else set()
        return known

    def knows(self, expression: Expr, scopes: Iterable[Scope] = ()) -> bool:
        if not expression.arrays <= self.constants.keys():
            return False
        return expression.symbols <= {scope.symbol for scope in self.scopes(scopes) if isinstance(scope, For)}

    def locates(self, element: Read, scopes: Sequence[Scope]) -> bool:
        """Whether data alone say which element it is."""
        return all(self.knows(position, scopes) for position in element.index)

    def is_certain(self, scopes: Sequence[Scope]) -> bool:
        """Whether every point that `points` gives is really reached."""
        return {scope for scope in scopes if isinstance(scope, For | When | While)} <= set(self.scopes(scopes))

    def is_fixed(self, scopes: Sequence[Scope]) -> bool:
        """Whether data alone are enough to enter them all."""
        return len(self.scopes(scopes)) == len(scopes)

    def points(self, scopes: Iterable[Scope], symbols: Iterable[Symbol]) -> dict[Symbol, Floats] | None:
        """The values that the symbols take together, with those that they rest on. None if they are never reached."""
        machine = Machine(self.constants)
        lanes = machine.lanes
        with np.errstate(all="ignore"):
            for scope in _relevant(self.scopes(scopes), set(symbols)):
                if isinstance(scope, When):
                    lanes = lanes.where(machine.holds(scope.condition, lanes))
                    continue
                start, counts = machine.extent(scope, lanes)
                lanes = lanes.all_passes(scope.symbol, start, counts)[1]
        machine.raise_failure()
        return lanes.symbols if len(lanes) else None

    def at(self, expression: Expr, points: Mapping[Symbol, Floats]) -> Floats:
        return at_points(expression, points, self.constants)

    def values(self, expression: Expr, scopes: Sequence[Scope] = ()) -> Floats:
        """Every value that a known expression takes, in the order of the loops."""
        points = self.points(scopes, expression.symbols)
        return np.empty(0) if points is None else self.at(expression, points)

    def most_passes(self, loop: For, outer: Sequence[Scope]) -> int:
        return int(np.clip(self.values(collected(loop.stop - loop.start), outer).max(initial=0), 0, 2**53))

    def tabulate(self, expression: Expr, scopes: Sequence[Scope]) -> Expr:
        """A known expression as a constant, or as a read of a new table. It stays as it is if that would be sparse."""
        points = self.points(scopes, expression.symbols)
        if points is None:
            return expression
        if not expression.symbols:
            return Const(float(self.at(expression, {})[0]))
        points = {symbol: values for symbol, values in points.items() if symbol in expression.symbols}
        lows = {symbol: float(values.min()) for symbol, values in points.items()}
        index = tuple((values - lows[symbol]).astype(int) for symbol, values in points.items())
        shape = tuple(int(positions.max()) + 1 for positions in index)
        if math.prod(shape) > 4 * len(index[0]) + 1024:
            return expression
        reached = np.zeros(shape, dtype=bool)
        reached[index] = True
        distinct = {
            symbol: each.astype(float) + lows[symbol] for symbol, each in zip(points, np.nonzero(reached), strict=True)
        }
        table = np.zeros(shape)
        table[reached] = self.at(expression, distinct)
        return Read(self.add("table", table), tuple(symbol - low for symbol, low in lows.items()))

    def add(self, stem: str, values: ArrayLike) -> str:
        name = fresh_name(stem)
        self.constants[name] = np.asarray(values, dtype=float)
        return name

    def _within(self, expression: Expr, symbols: set[Symbol]) -> bool:
        return expression.arrays <= self.constants.keys() and expression.symbols <= symbols


def _relevant(scopes: list[Scope], needed: set[Symbol]) -> list[For | When]:
    """Leaves out the loops that would only repeat the same points."""
    kept: list[For | When] = []
    for scope in reversed(scopes):
        if not isinstance(scope, For | When):
            continue
        match scope:
            case For(symbol, Const(start), Const(stop)) if symbol not in needed and start < stop:
                continue
        needed = needed.union(*(each.symbols for each in operands(scope)))
        kept.append(scope)
    return kept[::-1]

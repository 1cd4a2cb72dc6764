"""The points of a nest of loops, side by side, so that NumPy computes them all at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.ir.expressions import Expr, Symbol
from ppl.memory import reserve

FEW_LANES = 1 << 16


@dataclass(frozen=True)
class Lanes:
    """Each lane is one point: a run of the batch, and a value for each symbol in scope."""

    run: Ints
    symbols: dict[Symbol, Any] = field(default_factory=dict)
    known: dict[Expr, Any] = field(default_factory=dict)  # expressions computed since the last write

    def __len__(self) -> int:
        return len(self.run)

    def take(self, rows: Ints) -> Lanes:
        return Lanes(self.run[rows], {symbol: values[rows] for symbol, values in self.symbols.items()})

    def where(self, keep: Bools) -> Lanes:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def naming(self, symbol: Symbol, values: Any) -> Lanes:
        return Lanes(self.run, self.symbols | {symbol: values})

    def all_passes(self, symbol: Symbol, start: Floats, counts: Ints) -> tuple[Ints, Lanes]:
        """A lane for every pass of a loop in every lane, and the row that each came from."""
        reserve(counts.sum(dtype=float) * 8 * (len(self.symbols) + 4), "a loop of this length")
        rows = np.repeat(np.arange(len(self)), counts)
        steps = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return rows, self.take(rows).naming(symbol, start[rows] + steps)

    def passes(self, symbol: Symbol, start: Floats, counts: Ints, in_order: bool) -> Iterator[tuple[Ints, Lanes]]:
        """The same in pieces: one pass at a time where order matters, or where that saves memory and costs little."""
        longest = int(counts.max(initial=0))
        if not in_order and (longest > len(self) or longest * len(self) <= FEW_LANES):
            yield self.all_passes(symbol, start, counts)
            return
        for step in range(longest):
            rows = np.flatnonzero(step < counts)
            yield rows, self.take(rows).naming(symbol, start[rows] + step)

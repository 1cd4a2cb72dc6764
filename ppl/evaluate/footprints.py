"""Which elements of an array an access touches, and in which passes.

Every analysis of what rests on what, element by element, is made from these.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.evaluate.known import Known
from ppl.ir.expressions import Read, Symbol
from ppl.ir.rewriting import unchecked
from ppl.ir.statements import Scope, loop_symbols, loop_to


class Footprint(NamedTuple):
    offsets: Ints  # flat, one for each touch
    points: dict[Symbol, Floats]  # the index of each loop at each touch

    def among(self, passes: Mapping[Symbol, Floats]) -> Ints:
        """For each touch, the number of its pass among these, which are those of the outer loops, in order."""
        every, own = np.zeros(max(map(len, passes.values()), default=1)), np.zeros(len(self.offsets))
        for symbol, values in passes.items():
            width = np.ptp(values) + 1
            every, own = every * width + values, own * width + self.points[symbol]
        return np.searchsorted(every, own)


def footprint(
    access: Read, scopes: Sequence[Scope], shape: tuple[int, ...], known: Known, every_pass: bool = False
) -> Footprint:
    """Over the known loops. A random index may touch any position, and what is out of range is left out."""
    access, scopes = widened(access, scopes, shape, known)
    loops = loop_symbols(scopes)
    points = known.points(scopes, loops if every_pass else access.symbols)
    if points is None:
        return Footprint(np.empty(0, dtype=int), {symbol: np.empty(0) for symbol in loops})
    count = max(map(len, points.values()), default=1)
    offsets, inside = np.zeros(count), np.ones(count, dtype=bool)
    for position, size in zip(access.index, shape, strict=True):
        values = known.at(position, points)
        inside &= (values >= 0) & (values < size)
        offsets = offsets * size + values
    return Footprint(offsets[inside].astype(int), {symbol: values[inside] for symbol, values in points.items()})


def widened(access: Read, scopes: Sequence[Scope], shape: tuple[int, ...], known: Known) -> tuple[Read, list[Scope]]:
    """Without its checks, and with a loop over the whole axis in place of each random index."""
    index = [unchecked(position) for position in access.index]
    loops = {axis: loop_to(shape[axis], "k") for axis, at in enumerate(index) if not known.knows(at, scopes)}
    anywhere = (loops[axis].symbol if axis in loops else at for axis, at in enumerate(index))
    return access.with_children(*anywhere), [*scopes, *loops.values()]

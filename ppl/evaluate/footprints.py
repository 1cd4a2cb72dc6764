"""Which elements of an array an access touches."""

from collections.abc import Sequence

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.evaluate.known import Known
from ppl.ir.expressions import Read, Symbol
from ppl.ir.rewriting import unchecked
from ppl.ir.statements import For, Scope


def footprint(
    access: Read, scopes: Sequence[Scope], shape: tuple[int, ...], known: Known, every_pass: bool = False
) -> tuple[Ints, dict[Symbol, Floats]]:
    """The flat offset at each point of the known loops, and those points. What is out of range is left out."""
    loops = {scope.symbol for scope in scopes if isinstance(scope, For)}
    points = known.points(scopes, loops if every_pass else access.symbols)
    if points is None:
        return np.empty(0, dtype=int), {symbol: np.empty(0) for symbol in loops}
    count = max(map(len, points.values()), default=1)
    offsets, inside = np.zeros(count), np.ones(count, dtype=bool)
    for position, size in zip(access.index, shape, strict=True):
        values = known.at(unchecked(position), points)
        inside &= (values >= 0) & (values < size)
        offsets = offsets * size + values
    return offsets[inside].astype(int), {symbol: values[inside] for symbol, values in points.items()}

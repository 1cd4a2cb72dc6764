import itertools

import pytest

from ppl.ir.cost import cost
from ppl.ir.expressions import ZERO, as_expr, fresh
from ppl.ir.statements import Check, For, under


@pytest.mark.parametrize(("size", "depth"), [(1000, 2), (100, 3), (6, 4)])
def test_loops_that_each_stop_at_the_last_are_counted_to_within_twofold(size, depth):
    symbols = [fresh("i") for _ in range(depth)]
    loops = [For(symbol, ZERO, stop) for symbol, stop in zip(symbols, [as_expr(size), *symbols], strict=False)]
    passes = sum(1 for _ in itertools.combinations(range(size), depth))
    assert passes / 2 <= cost(under(loops, Check(ZERO))) <= 2 * passes

"""A stable merge sort, from the bottom up."""

from ppl.ir.expressions import ONE, ZERO, Expr, Read, equal, select
from ppl.library.functions import minimum
from ppl.native.procedures.assembly import Array, Assembly


def argsort(code: Assembly, status: Read, rows: Array) -> list[Array]:
    def precedes(a: Expr, b: Expr) -> Expr:
        return equal(a, a) & ~(a >= b)  # NaN goes last

    size, result = rows.shape[1], code.array(*rows.shape)
    with code.loop(0, rows.shape[0]) as row:
        order, merged, width = code.filled([size], lambda k: k), code.array(size), code.variable(1)
        with code.as_long_as(width < size):
            start = code.variable(0)
            with code.as_long_as(start < size):
                middle, stop = (code.variable(minimum(start + runs * width, size)) for runs in (1, 2))
                left, right = code.variable(start), code.variable(middle)
                with code.loop(start, stop) as k:
                    is_less = precedes(rows(row, order(right)), rows(row, order(left)))
                    from_right = code.variable(select(left < middle, select(right < stop, is_less, ZERO), ONE))
                    code.set(merged(k), order(select(from_right, right, left)))
                    code.set(right, right + from_right)
                    code.set(left, left + 1 - from_right)
                code.set(start, stop)
            code.fill(order, merged)
            code.set(width, 2 * width)
        with code.loop(0, size) as k:
            code.set(result(row, k), order(k))
    return [result]

"""`by=`: the rows of a long table, gathered by a column of labels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ppl.check.builder import axis_of
from ppl.check.functions.sites import Site
from ppl.check.tensors import Axis, Tensor, build, common_axes, loops_over
from ppl.errors import ModelError, Place
from ppl.ir.expressions import Expr, Read, as_expr, select
from ppl.ir.rewriting import substitute
from ppl.library.functions import minimum


class Groups:
    def __init__(self, site: Site, x: Tensor, by: Tensor, within: Tensor | None = None) -> None:
        """Of the rows of `x`. They keep their order in each group, unless there are times to sort them `within` it."""
        if not by.labels_of or by.rank != 1:
            raise ModelError("wrong-type", f"`by` must be a label column, and this is {by.describe()}", site.place)
        builder = self._builder = site.builder
        self._by = by
        [self._rows] = common_axes([x.axes[:1], by.axes], site.place)
        dimension, labels = builder.dimensions[by.labels_of], builder.values(by, site.place, "`by`")
        keys = [builder.values(within, site.place, "with `by`, `times`")] if within else []
        self._sorting = np.lexsort([*keys, labels])
        starts = np.searchsorted(np.sort(labels), np.arange(dimension.size + 1))
        self._order, self._starts = builder.known.add("order", self._sorting), builder.known.add("starts", starts)
        self._largest = np.diff(starts).max(initial=0)
        self.axis = axis_of(dimension)

    def size(self, group: Expr) -> Expr:
        return Read(self._starts, (group + 1,)) - Read(self._starts, (group,))

    def row(self, group: Expr, rank: Expr) -> Expr:
        return Read(self._order, (Read(self._starts, (group,)) + rank,))

    def share(self, value: Tensor, group: Expr, place: Place) -> Tensor:
        """The group's own part of a value that has an axis over the groups, and all of any other."""
        names = [each.dimension for each in value.axes]
        if self.axis.dimension in names:
            n = names.index(self.axis.dimension)
            return value.view(value.axes[:n] + value.axes[n + 1 :], lambda *at: value.at(*at[:n], group, *at[n:]))
        if self._rows.dimension and self._rows.dimension in names:
            groups = self.axis.dimension
            message = f"`{place.text}` has a value for each of `{self._rows}`, where `by` needs one for each `{groups}`"
            hint = f'index nothing by the labels, and declare a column that repeats as `real[{groups}] by "column"`'
            raise ModelError("axis-mismatch", message, place, hint)
        return value

    def padded(self, column: Tensor, group: Expr, if_empty: Expr) -> Tensor:
        """The group's values, with the last repeated so that all groups are one size."""
        size = self.size(group)

        def element(rank: Expr) -> Expr:
            return select(size > 0, column.at(self.row(group, minimum(rank, size - 1))), if_empty)

        return build(column.kind, [Axis(as_expr(self._largest))], element)

    def by_row(self, compute: Callable[[Expr], Tensor]) -> Tensor:
        """Computes a `padded` result once for each group, and gives it in the order of the table."""
        builder, [loop] = self._builder, loops_over([self.axis])
        builder.loop_dimensions[loop.symbol] = builder.dimensions[self.axis.dimension or ""]
        with builder.within(loop):
            padded = compute(loop.symbol)
        positions = builder.known.add("positions", self._sorting.argsort())

        def element(row: Expr, *rest: Expr) -> Expr:
            rank = Read(positions, (row,)) - Read(self._starts, (loop.symbol,))
            return substitute(padded.at(rank, *rest), {loop.symbol: self._by.at(row)})

        return build(padded.kind, [replace(self._rows, is_uniform=False), *padded.axes[1:]], element)

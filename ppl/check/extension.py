"""How a fitted program is checked again for a prediction, with longer axes and with values that may be changed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ppl.arrays import Bools, Ints
from ppl.check.builder import Array, Builder
from ppl.check.context import Context, Definition
from ppl.check.declarations import Declarations
from ppl.check.definitions import define
from ppl.check.expressions import evaluate
from ppl.check.functions.reductions import axis_number
from ppl.check.functions.sites import Site
from ppl.check.tensors import Tensor, build, placeholders
from ppl.errors import OptionError, Place
from ppl.ir.expressions import ZERO, Expr, Read, Reduce, Select, as_expr, equal, select
from ppl.ir.rewriting import renamed, unchecked
from ppl.syntax import nodes
from ppl.syntax.walk import walk

REDUCTIONS = (
    "sum",
    "mean",
    "var",
    "sd",
    "prod",
    "min",
    "max",
    "median",
    "quantile",
    "any",
    "all",
    "logsumexp",
    "argmax",
)
OF_SIZES = ("sqrt", "log")  # functions that take a size as a mere number
JITTER = 1e-8  # as a share of the variance


class Extension:
    def __init__(
        self,
        body: Sequence[nodes.Statement],
        fitted: Mapping[str, int],
        changed: Collection[str],
        arrays: Collection[str],
        is_rows: bool,
        kept_sizes: Collection[nodes.Node],
    ) -> None:
        """`fitted` has the size that each dimension had in the fit, and `arrays` the names that are not single values.

        A reduction keeps its fitted value if a draw rests on it. If only one of the `arrays` does, it keeps it where it
        is of data alone, or the request `is_rows`. Any other, such as a total over a forecast, takes in the whole axis.
        Where a draw rests on them, sizes that divide keep their fitted values, and so do the `kept_sizes`.
        """
        self._fitted, self._changed = fitted, changed
        self._keeping_all, self._keeping_data = _behind(body, arrays if is_rows else ()), _behind(body, arrays)
        self._statement: nodes.Statement | None = None
        self._kept, self._grown, self._in_reals = set(kept_sizes), set[nodes.Node](), set[nodes.Node]()
        self.real: Collection[str] = ()  # ints that a change may make fractions, as it may `cut = 1`
        self.start(Builder({}))

    def start(self, builder: Builder) -> None:
        self._builder, builder.extension = builder, self
        builder.widened.update(dict.fromkeys(self.real, "real"))
        self._unchanged: dict[str, str] = {}  # changed data, and what follows from them -> their values as given
        self._changed_rows: set[str | None] = set()

    def axes(self) -> dict[str, list[str | None]]:
        """The dimension that each axis of each array runs along, even where it is a little longer or shorter."""
        arrays = self._builder.arrays.values()
        sides = {each.name: [*(side for _, side in each.leading), *each.sides] for each in arrays}
        return {name: [side.dimension.name if side.dimension else None for side in own] for name, own in sides.items()}

    def run(
        self,
        node: nodes.Statement,
        context: Context,
        declarations: Declarations,
        run: Callable[[nodes.Statement], None],
    ) -> None:
        """One statement of the top level."""
        self._statement = node
        follows = not _mentions(node).isdisjoint(self._unchanged)
        if follows and isinstance(node, nodes.DerivedData):
            if node.name.name in declarations.observed or not _mentions(node).isdisjoint(self._builder.observed):
                message = (
                    f"`{node.name.name}` is made from observed data, or is observed, so what it reads cannot change"
                )
                raise OptionError("bad-change", message, node.name.place, f"change `{node.name.name}` itself")
            node = nodes.Assign(node.place, nodes.Target(node.name.place, node.name, ()), node.value)
        run(node)
        if isinstance(node, nodes.Data | nodes.DerivedData) and node.name.name in self._changed:
            self._open(node.name, context, declarations)
        elif (
            isinstance(node, nodes.Assign)
            and not node.target.indices
            and (follows or node.target.name.name in self._changed)
        ):
            name = node.target.name
            context.names[name.name] = Definition(self._builder.arrays[name.name], name.place)
            if follows and self._builder.is_known(value := self._as_given(evaluate(node.value, context))):
                self._unchanged[name.name] = self._builder.known.add(
                    "given", self._builder.values(value, name.place, "")
                )

    def arguments(self, site: Site, arguments: dict[str, Tensor]) -> dict[str, Tensor]:
        """Those of a reduction keep to the fitted rows, and to their fitted values."""
        if (
            site.name not in REDUCTIONS
            or "other" in arguments
            or self._statement not in self._keeping_data
            or not arguments["x"].axes
        ):
            return arguments
        x, axis, by = arguments["x"], arguments.get("axis"), arguments.get("by")
        if self._statement not in self._keeping_all and not self._builder.is_known(self._as_given(x)):
            return arguments
        along = [0] if by else [axis_number(site, x, axis)] if axis else range(x.rank)
        loops = [self._builder.loop_dimensions.get(each) for each in x.element.symbols - {*placeholders(x.rank)}]
        kept = [each.dimension for n, each in enumerate(x.axes) if n not in along]
        # A sum for each row, such as a convolution, is no statistic of the rows.
        indexed = {*kept, *(each.name if each else None for each in loops)}
        if any(x.axes[n].dimension in self._changed_rows - indexed for n in along) and all(loops):
            x = given if self._builder.is_known(given := self._as_given(x)) else x
        if not all(loops) or any(map(self._has_grown, indexed)):
            return {**arguments, "x": x}
        if by:
            return {**arguments, "x": self._filled(x), "by": self._fitted_groups(site, by)}
        axes = [
            replace(each, size=as_expr(self._fitted[each.dimension or ""])) if self._has_grown(each.dimension) else each
            for each in x.axes
        ]
        return {**arguments, "x": self._filled(replace(x, axes=tuple(axes)))}

    def value_of(self, node: nodes.Expression, evaluate: Callable[[], Tensor]) -> Tensor:
        """That of any expression, with the fitted size in the place of one that is kept."""
        if isinstance(node, nodes.Binary) and node.operator == "/":
            _gather(node.right, self._kept)
        value = evaluate()
        if value.kind == "real":
            _gather(node, self._in_reals)
        elif value.size_of and self._has_grown(value.size_of) and self._statement in self._keeping_all:
            if node in self._kept:
                return Tensor(as_expr(self._fitted[value.size_of]), "int")
            self._grown.add(node)
        return value

    @property
    def sizes_in_reals(self) -> set[nodes.Node]:
        """Those that have grown and went into a real number, as in `t - (T - 1) / 2`, and so count no elements."""
        return self._grown & self._in_reals

    def steadied(self, matrix: Tensor) -> Tensor:
        """New points may repeat or crowd the fitted ones, which leaves a covariance singular to within rounding."""
        if not (grown := [each.dimension or "" for each in matrix.axes if self._has_grown(each.dimension)]):
            return matrix
        first = self._fitted[grown[0]]
        return build("real", matrix.axes, lambda i, j: matrix.at(i, j) * (1 + JITTER * (equal(i, j) & (i >= first))))

    def order_of(self, times: Tensor, place: Place) -> Ints | None:
        """What sorts the times of an `ode`, where new ones fall among the fitted. A change needs them in order."""
        if self._changed or times.rank != 1 or not self._builder.is_known(times):
            return None
        if not self._has_grown(times.axes[0].dimension) or times.element.symbols - {*placeholders(1)}:
            return None
        values = self._builder.values(times, place, "`times`")
        return np.argsort(values, kind="stable") if (np.diff(values) < 0).any() else None

    def gaps(self, value: Tensor, place: Place) -> Bools:
        """The elements of derived data that rest on a cell which the new rows leave empty."""
        return self._builder.values(replace(value, element=_is_gap(value.element)), place, "").astype(bool)

    def or_else(self, value: Tensor, default: float) -> Tensor:
        """With the default for each element that rests on such a cell."""
        return replace(value, element=select(_is_gap(value.element), default, value.element))

    def _has_grown(self, dimension: str | None) -> bool:
        return dimension is not None and self._builder.dimensions[dimension].size > self._fitted[dimension]

    def _open(self, name: nodes.Name, context: Context, declarations: Declarations) -> None:
        """An input becomes a derived array, so that nothing is computed from it in advance."""
        if isinstance(like := context.find(name.name), Array):
            return
        assert isinstance(like, Tensor)
        known = self._builder.known
        source = self._unchanged[name.name] = known.add("given", known.constants.pop(name.name))
        del declarations.constants[name.name], context.names[name.name]
        value = like.view(like.axes, lambda *at: Read(source, at))
        define(nodes.Target(name.place, name, ()), [], value, context, drawn=False)
        context.names[name.name] = Definition(self._builder.arrays[name.name], name.place)
        self._changed_rows |= {each.dimension for each in like.axes[:1] if each.dimension}

    def _as_given(self, value: Tensor) -> Tensor:
        return _reading(value, self._unchanged)

    def _filled(self, x: Tensor) -> Tensor:
        """Under another name, observed data may have gaps beyond the rows that are read."""
        known = self._builder.known
        names = x.element.arrays & self._builder.observed.keys() & known.constants.keys()
        return _reading(x, {name: known.add("given", known.constants[name]) for name in names})

    def _fitted_groups(self, site: Site, by: Tensor) -> Tensor:
        """A new row counts only in a new group. In any other, it gets a label past the last."""
        if not (by.labels_of and by.rank == 1 and self._has_grown(rows := by.axes[0].dimension)):
            return by
        labels = self._builder.values(by, site.place, "`by`")
        is_late = (np.arange(len(labels)) >= self._fitted[rows or ""]) & (labels < self._fitted[by.labels_of])
        name = self._builder.known.add("groups", np.where(is_late, self._builder.dimensions[by.labels_of].size, labels))
        return by.view(by.axes, lambda row: Read(name, (row,)))


def needed_in_new_rows(body: Sequence[nodes.Statement]) -> set[str]:
    """The names that the model reads row by row, and not just to derive data or through a statistic."""
    found: set[str] = set()
    for statement in body:
        if isinstance(statement, nodes.Data | nodes.DerivedData | nodes.Function | nodes.Extern):
            continue
        calls = [each for each in walk(statement) if isinstance(each, nodes.Call)]
        whole = [each for each in calls if each.function.name in (*REDUCTIONS, "len") and len(each.arguments) == 1]
        skipped = {each.function for each in calls} | {each.arguments[0] for each in whole if not each.keywords}
        skipped |= {each.name for each in walk(statement) if isinstance(each, nodes.Keyword)}
        found |= {each.name for each in walk(statement) if isinstance(each, nodes.Name) and each not in skipped}
    return found


def _is_gap(root: Expr) -> Expr:
    @cache
    def is_gap(node: Expr) -> Expr:
        match node:
            case Select(condition, then, otherwise):
                return is_gap(condition) | select(condition, is_gap(then), is_gap(otherwise))
            case Reduce(_, symbol, start, stop, body):
                return Reduce("sum", symbol, start, stop, is_gap(body)) > 0
        inside = sum((is_gap(each) for each in node.children if each.arrays), ZERO) > 0
        return select(inside, 1, ~equal(node, node)) if isinstance(node, Read) else inside

    return is_gap(unchecked(root))


def _reading(value: Tensor, names: Mapping[str, str]) -> Tensor:
    return replace(value, element=renamed(value.element, names))


def _gather(root: nodes.Node, found: set[nodes.Node]) -> None:
    """Adds it, and all that arithmetic makes it from."""
    pending = [root]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            match node:
                case nodes.Binary(operator="+" | "-" | "*" | "/" | "//" | "**"):
                    pending += node.left, node.right
                case nodes.Unary(operator="-"):
                    pending.append(node.operand)
                case nodes.Call() if node.function.name in OF_SIZES:
                    pending += node.arguments


def _mentions(node: nodes.Node) -> set[str]:
    return {each.name for each in walk(node) if isinstance(each, nodes.Name)}


def _behind(body: Sequence[nodes.Statement], names: Collection[str]) -> set[nodes.Statement]:
    """The declarations, and the statements on which a draw or one of these names rests."""
    found: set[nodes.Statement] = set()
    read = set(names)
    for statement in reversed(body):
        if isinstance(statement, nodes.Function | nodes.Extern | nodes.Import):
            continue
        inside = list(walk(statement))
        derives = isinstance(statement, nodes.Assign | nodes.For | nodes.If)
        draws = any(isinstance(each, nodes.Draw | nodes.Observe | nodes.Factor) for each in inside)
        if draws or not derives or any(isinstance(each, nodes.Target) and each.name.name in read for each in inside):
            found.add(statement)
            read |= _mentions(statement)
    return found

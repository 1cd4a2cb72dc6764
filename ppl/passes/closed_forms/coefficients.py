"""A linear Gaussian model as sparse matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Unsuitable
from ppl.evaluate.lanes import Lanes
from ppl.evaluate.machine import Machine
from ppl.ir.expressions import Expr, Read, fresh
from ppl.ir.numbering import Numbering
from ppl.ir.statements import Equation, Factor, For, Scope, When
from ppl.library.laws import distribution
from ppl.memory import reserve
from ppl.passes.affine import Affine
from ppl.passes.closed_forms.gaussian import LinearModel, Residual
from ppl.passes.draft import Draft
from ppl.passes.finishing.fold import fold

MOST_COEFFICIENTS = 2**25
MOST_FILL = 2**20  # coefficients that derived values may add when they are written out, if the model has fewer
BYTES_PER_COEFFICIENT = 80  # while they are gathered


@dataclass(frozen=True)
class Map:
    """x -> matrix @ x + offset."""

    matrix: sparse.csr_array
    offset: Floats

    def rows(self, which: Ints) -> "Map":
        return Map(self.matrix[which], self.offset[which])

    def after(self, inner: "Map", limit: int) -> "Map":
        if np.diff(inner.matrix.indptr)[self.matrix.indices].sum() > limit:
            raise Unsuitable("the derived values depend on too many unknowns to be written out", None)
        return Map(self.matrix @ inner.matrix, self.matrix @ inner.offset + self.offset)


@dataclass(frozen=True)
class Coefficients:
    """Functions of the vector of unknowns."""

    residuals: Map  # independent and standard normal, but for one last row for each of `derived`, which is zero
    derived: Ints  # the entries of the vector that stand for derived values, if those could not be written out
    log_scale: float  # the log-determinant of what they were divided by
    arrays: Mapping[str, Map]  # each array that holds an unknown, flattened
    is_flat: Bools  # which unknowns have no proper prior
    written: int  # how many coefficients the model has as it is written


def coefficients(model: LinearModel, draft: Draft) -> Coefficients:
    """Every array but the model's own must be among the draft's constants."""
    targets = [draw.target for _, draw in model.unknowns] + [each.target for each in model.definitions]
    cells = _Cells({target.array: draft.shapes[target.array] for target in targets})
    is_free, is_flat = np.zeros((2, cells.size), dtype=bool)
    for equation, draw in model.unknowns:
        at = cells.of(draw.target, _Points.of(equation, draft))
        is_free[at], is_flat[at] = True, not distribution(draw.value).proper

    blocks, log_scale = [], 0.0
    for residual in model.residuals:
        points = _Points.of(residual.equation, draft)
        whiten, rows = _weights(residual, points), cells.map(residual.value, points)
        blocks.append(Map(whiten @ rows.matrix, whiten @ rows.offset))
        log_scale -= np.log(whiten.diagonal()).sum()
    residuals, step = _stacked(blocks, cells.size), _definitions(model, draft, cells, is_free)

    written = residuals.matrix.nnz + step.matrix.nnz
    is_kept, limit = is_free, min(max(MOST_FILL, 4 * written), 2 * MOST_COEFFICIENTS)
    try:
        whole = _written_out(step, is_free, limit)
        system = residuals.after(whole, limit)
    except Unsuitable:  # as in a long recursion, where each value would hold every shock before it
        if is_flat.any():  # the test for an improper posterior needs the definitions written out
            raise
        is_kept, identity = np.diff(step.matrix.indptr) > 0, sparse.eye_array(cells.size, format="csr")
        whole = Map(identity[:, np.flatnonzero(is_kept)], np.where(is_kept, 0, step.offset))
        constraints = Map(identity - step.matrix, -step.offset).rows(np.flatnonzero(is_kept & ~is_free))
        system = _stacked([residuals, constraints], cells.size).after(whole, written + cells.size)
    if not all(np.isfinite(each).all() for each in (system.matrix.data, system.offset, log_scale)):
        raise Unsuitable("a mean or a scale is undefined, or too large for a float", None)
    spans = {name: cells.part(np.arange(cells.size), name).ravel() for name in cells.shapes}
    arrays = {name: whole.rows(at) for name, at in spans.items() if is_kept[at].any()}
    return Coefficients(system, np.flatnonzero(~is_free[is_kept]), float(log_scale), arrays, is_flat[is_kept], written)


def _written_out(step: Map, is_free: Bools, limit: int) -> Map:
    """Each cell in terms of the unknowns alone. Each squaring doubles the depth of definitions that is resolved."""
    while not is_free[step.matrix.indices].all():
        step = step.after(step, limit)
    return Map(step.matrix[:, np.flatnonzero(is_free)], step.offset)


def _weights(residual: Residual, points: "_Points") -> sparse.csr_array:
    inner, rows = points.spread(residual.neighbours)
    columns = rows + inner.values(residual.shift).astype(int)
    weights = sparse.csr_array((inner.values(residual.weight), (rows, columns)), shape=(len(points), len(points)))
    weights.eliminate_zeros()
    return weights


def _definitions(model: LinearModel, draft: Draft, cells: "_Cells", is_free: Bools) -> Map:
    """Each cell in terms of those that it reads. An unknown is itself, and a cell that nothing defines is NaN."""
    free = np.flatnonzero(is_free)
    places, blocks = [free], [Map(sparse.eye_array(cells.size, format="csr")[free], np.zeros(len(free)))]
    for definition in model.definitions:
        points = _Points.of(definition.equation, draft)
        places.append(cells.of(definition.target, points))
        blocks.append(cells.map(definition.value, points))
    blocks.append(Map(sparse.csr_array((1, cells.size)), np.full(1, np.nan)))
    stacked, defined = _stacked(blocks, cells.size), np.concatenate(places)
    rows = np.full(cells.size, len(defined))
    rows[defined] = np.arange(len(defined))
    return stacked.rows(rows)


def _stacked(blocks: Sequence[Map], columns: int) -> Map:
    matrix = sparse.vstack([sparse.csr_array((0, columns)), *(each.matrix for each in blocks)], format="csr")
    return Map(matrix, np.concatenate([np.empty(0), *(each.offset for each in blocks)]))


@dataclass(frozen=True)
class _Points:
    """Every point of an equation's scopes, and then of any further ones."""

    equation: Equation
    draft: Draft
    scopes: tuple[Scope, ...]
    lanes: Lanes

    @staticmethod
    def of(equation: Equation, draft: Draft) -> "_Points":
        return _Points(equation, draft, (), Lanes(np.zeros(1, dtype=int))).inside(equation.scopes)

    def __len__(self) -> int:
        return len(self.lanes)

    def spread(self, scopes: Sequence[Scope]) -> tuple["_Points", Ints]:
        """The points inside further scopes, and which of these each came from."""
        row = fresh("row")
        inner = replace(self, lanes=self.lanes.naming(row, np.arange(len(self)))).inside(scopes)
        return inner, inner.lanes.symbols[row]

    def inside(self, scopes: Sequence[Scope]) -> "_Points":
        points = self
        for scope in scopes:
            points = _Points(self.equation, self.draft, (*points.scopes, scope), points._entering(scope))
        return points

    def values(self, expression: Expr) -> Floats:
        # Folding first keeps a sum over the data from being repeated at every point.
        term = Equation(self.scopes, Factor(expression), self.equation.place)
        [folded] = fold(self.draft.with_equations([term])).equations
        assert isinstance(folded.action, Factor)
        machine = Machine(self.draft.known.constants)
        values = machine.value(folded.action.value, Lanes(self.lanes.run, self.lanes.symbols))
        machine.raise_failure()
        return np.asarray(values)

    def _entering(self, scope: Scope) -> Lanes:
        if isinstance(scope, When):
            return self.lanes.where(self.values(scope.condition) != 0)
        assert isinstance(scope, For)
        start = self.values(scope.start)
        counts = np.maximum(self.values(scope.stop) - start, 0)
        _make_room(counts.sum())
        return self.lanes.all_passes(scope.symbol, start, counts.astype(int))[1]


class _Cells(Numbering):
    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(shapes)
        _make_room(self.size)
        self._gathered = 0

    def of(self, element: Read, points: _Points) -> Ints:
        return points.values(self.position(element)).astype(int)

    def map(self, value: Affine, points: _Points) -> Map:
        """A row for each point, and a column for each cell."""
        entries = [(np.empty(0), np.empty(0, dtype=int), np.empty(0, dtype=int))]
        for (scopes, element), coefficient in value.terms.items():
            inner, rows = points.spread(scopes)
            self._gathered += len(inner)
            _make_room(self._gathered)
            entries.append((inner.values(coefficient), rows, self.of(element, inner)))
        numbers, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array((numbers, (rows, columns)), shape=(len(points), self.size))
        matrix.eliminate_zeros()
        return Map(matrix, points.values(value.constant))


def _make_room(count: float) -> None:
    if count > MOST_COEFFICIENTS:
        raise Unsuitable(f"the linear system has over {MOST_COEFFICIENTS:,} coefficients", None)
    reserve(BYTES_PER_COEFFICIENT * count, "the linear system")

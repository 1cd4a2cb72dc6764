"""Reduces a long plate to sufficient statistics.

A term is read as a sum of data times atoms, which are its parts that depend on unknowns. Rows whose atoms are the same
form a group, and the data are summed within each. A square of such a sum, as in a normal density, keeps the triangular
factor of each group's rows instead, since raw sums of squares would cancel. What involves only atoms that all groups
share is pooled over them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.blas import OneThread
from ppl.evaluate.known import Known
from ppl.ir.expressions import (
    ONE,
    ZERO,
    Apply,
    Const,
    Expr,
    Read,
    Reduce,
    Require,
    Symbol,
    add,
    as_expr,
    divide,
    fresh,
    multiply,
    negate,
    subtract,
)
from ppl.ir.rewriting import replaced, subexpressions, substitute
from ppl.ir.statements import Add, Equation, For, loop_symbols
from ppl.library.functions import is_finite, square, total
from ppl.passes.draft import Draft

FEWEST_ROWS = 200
ROW_COST = 8  # of a row or a group, beside one for each column
MOST_WRITTEN_OUT = 4


@dataclass(frozen=True)
class _Atom:
    """With a loop, it stands for one atom in each pass."""

    value: Expr
    loop: For | None = None

    @property
    def width(self) -> int:
        return int(self.loop.passes or 0) if self.loop else 1


Form = dict[_Atom, Expr]  # each atom's coefficient, which depends on data alone


class _NoGain(Exception):
    pass


def summarise(draft: Draft) -> Draft:
    def summarised(equation: Equation) -> list[Equation]:
        action, known = equation.action, draft.known
        if not isinstance(action, Add) or action.target.index or not known.is_fixed(equation.scopes):
            return [equation]
        points = known.points(equation.scopes, loop_symbols(equation.scopes))
        if not points or len(next(iter(points.values()))) < FEWEST_ROWS:
            return [equation]
        try:
            loop, grouped, pooled = _Plate(points, known).summary(action.value)
        except _NoGain:
            return [equation]
        return [
            replace(equation, scopes=(loop,), action=Add(action.target, grouped)),
            replace(equation, scopes=(), action=Add(action.target, pooled)),
        ]

    return draft.with_equations(each for equation in draft.equations for each in summarised(equation))


class _Plate:
    def __init__(self, points: Mapping[Symbol, Floats], known: Known) -> None:
        self._points, self._known, self._rows = points, known, len(next(iter(points.values())))
        self._form = cache(self._linear_form)

    def summary(self, term: Expr) -> tuple[For, Expr, Expr]:
        """A loop over the groups, the term of each, and what is left once for them all."""
        checks = []
        while isinstance(term, Require):
            # What is not finite spoils the sum all the same, and such a check would differ in every row.
            if term.fault.code != "outside-domain" or not any(term.condition is is_finite(each) for each in term.shown):
                checks.append(term)
            term = term.value
        linear = dict(self._form(term))
        squares = [(self._form(root), linear.pop(atom)) for atom, root in self._squares(linear)]
        atoms = [*linear, *(atom for form, _ in squares for atom in form)]
        keys = self._keys([*(atom.value for atom in atoms), *(check.condition for check in checks)])
        groups, firsts = _groups([self._at(key) for key in keys], self._rows)
        shared = {atom for atom in atoms if atom.value.symbols.isdisjoint(self._points)}
        entries = sum(_width(form.keys() - shared) * _width(form) for form, _ in squares)
        each_group = ROW_COST + _width(linear.keys() - shared) + entries
        cost = len(firsts) * each_group + sum(_width(form.keys() & shared) ** 2 for form, _ in squares)
        if 2 * cost > self._rows * (ROW_COST + _width(atoms)):
            raise _NoGain

        loop = For(fresh("group"), ZERO, as_expr(len(firsts)))
        own, common = _split(linear, shared)
        sums = np.array([np.bincount(groups, column) for column in self._columns(own)], float).reshape(-1, len(firsts))
        grouped = self._combination(own, sums.T, loop.symbol)
        pooled = self._combination(common, np.array([column.sum() for column in self._columns(common)]))
        for form, weight in squares:
            own, common = _split(form, shared)
            factors, rows = _factors(list(self._columns(own | common)), groups), _width(own)
            grouped += weight * self._sum_of_squares(own | common, factors[:, :rows], loop.symbol)
            if common:
                stacked = np.concatenate(factors[:, rows:, rows:])
                pooled += weight * self._sum_of_squares(common, _factors([*stacked.T], np.zeros(len(stacked), int))[0])
        for check in reversed(checks):
            grouped = check.with_children(check.condition, grouped, *check.shown)
        by_group = {each: self._by_group(self._at(each)[firsts], loop.symbol) for each in (*keys, *self._points)}
        return loop, replaced(grouped, by_group), pooled

    def _is_data(self, node: Expr) -> bool:
        return node.arrays <= self._known.constants.keys()

    def _linear_form(self, node: Expr) -> Form:
        match node:
            case _ if self._is_data(node):
                return {_Atom(ONE): node}
            case Apply(primitive, (a,)) if primitive is negate:
                return {atom: -each for atom, each in self._form(a).items()}
            case Apply(primitive, (a, b)) if primitive in (add, subtract):
                first, second = self._form(a), self._form(b)
                return first | {atom: primitive(first.get(atom, ZERO), each) for atom, each in second.items()}
            case Apply(primitive, (a, b)) if primitive is divide and self._is_data(b):
                return {atom: each / b for atom, each in self._form(a).items()}
            case Apply(primitive, (a, b)) if primitive is multiply and a is not b:
                for several, one in (self._form(a), self._form(b)), (self._form(b), self._form(a)):
                    if len(one) == 1 and not (only := next(iter(one))).loop:
                        return _merged(
                            [(_Atom(k.value * only.value, k.loop), v * one[only]) for k, v in several.items()]
                        )
            case Reduce("sum", symbol, start, stop, body) if isinstance(start, Const) and isinstance(stop, Const):
                if not any(atom.loop for atom in self._form(body)):
                    loop = For(symbol, start, stop)
                    return {_Atom(atom.value, loop): each for atom, each in self._form(body).items()}
        return {_Atom(node): ONE}

    def _squares(self, form: Form) -> list[tuple[_Atom, Expr]]:
        return [
            (atom, atom.value.arguments[0])
            for atom, weight in form.items()
            if isinstance(atom.value, Apply) and atom.value.arguments and not atom.loop and isinstance(weight, Const)
            if atom.value is square(atom.value.arguments[0])
        ]

    def _keys(self, roots: Sequence[Expr]) -> list[Expr]:
        """The largest parts of the atoms that depend on the row and on nothing unknown."""
        keys, seen, pending = [], set(), list(roots)
        while pending:
            if (node := pending.pop()) in seen or node.symbols.isdisjoint(self._points):
                continue
            seen.add(node)
            if self._is_data(node) and node.symbols <= self._points.keys() and self._is_safe(node):
                keys.append(node)
            else:
                pending += node.children
        return keys

    def _is_safe(self, node: Expr) -> bool:
        """To compute in every row, although a branch may have kept some rows from it."""
        reads = [each for each in subexpressions(node) if isinstance(each, Read)]
        return all(at in self._points or isinstance(at, Const) for read in reads for at in read.index) and all(
            self._is_inside(read) for read in reads
        )

    def _is_inside(self, read: Read) -> bool:
        sizes = self._known.constants[read.array].shape
        positions = zip(map(self._at, read.index), sizes, strict=True)
        return all(values.min() >= 0 and values.max() < size for values, size in positions)

    def _at(self, node: Expr) -> Floats:
        if any(isinstance(each, Require) for each in subexpressions(node)):
            raise _NoGain
        return self._known.at(node, self._points)

    def _columns(self, form: Form) -> Iterator[Floats]:
        for atom, coefficient in form.items():
            for step in range(atom.width):
                fixed = {atom.loop.symbol: atom.loop.start + step} if atom.loop else {}
                if not np.isfinite(column := self._at(substitute(coefficient, fixed))).all():
                    raise _NoGain
                yield column

    def _combination(self, form: Form, table: Floats, *index: Expr) -> Expr:
        """The atoms, weighted by the columns of a table that has these leading positions."""
        result: Expr = ZERO
        for atom, stop in zip(form, np.cumsum([atom.width for atom in form], dtype=int), strict=True):
            columns = table[..., stop - atom.width : stop]
            if not columns.any():
                continue
            if loop := atom.loop:
                weight = Read(self._known.add("statistic", columns.copy()), (*index, loop.symbol - loop.start))
                result += Reduce("sum", loop.symbol, loop.start, loop.stop, weight * atom.value)
            else:
                result += Read(self._known.add("statistic", columns[..., 0].copy()), index) * atom.value
        return result

    def _sum_of_squares(self, form: Form, factors: Floats, *group: Expr) -> Expr:
        rows = factors.shape[-2]
        if rows > MOST_WRITTEN_OUT:
            return total(rows, lambda row: square(self._combination(form, factors, *group, row)))
        return sum((square(self._combination(form, factors[..., row, :], *group)) for row in range(rows)), ZERO)

    def _by_group(self, values: Floats, group: Symbol) -> Expr:
        """Positions that just count the groups stay a loop's index, so that they are read in order."""
        if (values == values[0] + np.arange(len(values))).all():
            return group + float(values[0])
        return Read(self._known.add("key", values), (group,))


def _width(atoms: Iterable[_Atom]) -> int:
    return sum(atom.width for atom in atoms)


def _split(form: Form, shared: Set[_Atom]) -> tuple[Form, Form]:
    return {atom: form[atom] for atom in form if atom not in shared}, {
        atom: form[atom] for atom in form if atom in shared
    }


def _merged(terms: Sequence[tuple[_Atom, Expr]]) -> Form:
    form: Form = {}
    for atom, coefficient in terms:
        form[atom] = form.get(atom, ZERO) + coefficient
    return form


def _groups(keys: Sequence[Floats], rows: int) -> tuple[Ints, Ints]:
    """Each row's group, and each group's first row."""
    groups, firsts = np.zeros(rows, dtype=int), np.zeros(1, dtype=int)
    for key in keys:
        codes = np.unique(key, return_inverse=True)[1]
        _, firsts, groups = np.unique(groups * (codes.max() + 1) + codes, return_index=True, return_inverse=True)
        if 2 * len(firsts) > rows:
            raise _NoGain
    return groups, firsts


def _factors(columns: list[Floats], groups: Ints) -> Floats:
    """R of the QR factorisation of each group's rows. Groups of like size are padded and done together."""
    counts, width = np.bincount(groups), len(columns)
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), dtype=int)
    places[order] = np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups[order]]
    factors, classes = np.empty((len(counts), width, width)), np.ceil(np.log2(np.maximum(counts, width)))
    for size_class in set(classes.tolist()):
        members = classes == size_class
        rows, slots = np.flatnonzero(members[groups]), np.cumsum(members) - 1
        stack = np.zeros((members.sum(), max(counts[members].max(), width), width))
        for position, column in enumerate(columns):
            stack[slots[groups[rows]], places[rows], position] = column[rows]
        with OneThread():
            factors[members] = np.linalg.qr(stack, mode="r")
    return factors

"""Gaussian processes: long normal vectors whose covariance depends on unknowns.

Data that are such a vector are weighed by one procedure, whose derivative is far cheaper than that of the
factorisation, the inverse and the sums that it stands for. One seen through normal noise leaves such data.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl.arrays import Floats
from ppl.evaluate.known import Known
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import Expr, Read, Table, as_expr, equal, fresh
from ppl.ir.model import Equations
from ppl.ir.names import part_name
from ppl.ir.procedures import tables
from ppl.ir.rewriting import item, substitute, unchecked
from ppl.ir.statements import Draw, Equation, Factor, loop_symbols
from ppl.library import linear_algebra
from ppl.library.functions import square, total
from ppl.library.kernels import is_semidefinite
from ppl.library.laws import distribution
from ppl.library.multivariate import MvNormal, entry
from ppl.passes.integration.readings import Edit, Formula, Readings, readings_of, whole_loops, written_out
from ppl.passes.plan import Plan

SHORTEST = 8  # a shorter vector is quick as it stands
MOST_READINGS = 2  # for each element: the integral costs the cube of their number


def process_law(equation: Equation, plan: Plan) -> MvNormal | None:
    if not isinstance(draw := equation.action, Draw) or not isinstance(law := distribution(draw.value), MvNormal):
        return None
    shape = plan.model.variables[draw.target.array].shape
    is_long = len(shape) == 1 and shape[0] >= SHORTEST and whole_loops(equation.scopes, draw.target, plan.model)
    return law if is_long and law.cov.arrays & computed_from(plan.model.equations, plan.sampled) else None


def weigh_data(edit: Edit, equation: Equation, law: MvNormal) -> None:
    name = equation.defines or ""
    edit.equations.remove(equation)
    [count] = edit.model.variables[name].shape
    _weigh(edit, name, count, partial(entry, law.cov), lambda i: Read(name, (i,)) - item(law.mu, i), equation)


def _weigh(edit: Edit, name: str, count: int, covariance: Formula, deviation: Formula, data: Equation) -> None:
    density = edit.call(
        part_name(name, "density"), linear_algebra.normal_density, (), *_system(count, covariance, deviation)
    )
    edit.equations.append(Equation((), Factor(density()), data.place))


def _is_valid(matrix: Table, model: Equations) -> bool:
    i, j = fresh("i"), fresh("j")
    return is_semidefinite(unchecked(written_out(entry(matrix, i, j), set(model.variables), model)), i, j)


def _system(count: int, matrix: Formula, column: Formula) -> tuple[Expr, Expr]:
    return tables((count, count), matrix), tables((count, 1), lambda i, _: column(i))


@dataclass(frozen=True)
class Process:
    """Its readings are numbered, leaving out the empty cells."""

    name: str
    prior: Equation
    law: MvNormal
    readings: Readings
    passes: Floats  # (loop, reading): where each is drawn
    data: Floats

    @staticmethod
    def found(prior: Equation, plan: Plan) -> "Process | None":
        model, name = plan.model, prior.defines or ""
        if not (law := process_law(prior, plan)) or not (readings := readings_of(name, plan)) or readings.inner:
            return None
        known, scopes = (
            Known({key: each for key, each in model.given.items() if key not in plan.sampled}),
            readings.equation.scopes,
        )
        if not scopes or not known.is_fixed(scopes) or not known.knows(readings.datum, scopes):
            return None
        points = known.points(scopes, symbols := loop_symbols(scopes))
        if not points:
            return None
        is_given = ~np.isnan(data := known.at(readings.datum, points))
        passes = np.array([points[each] for each in symbols])[:, is_given]
        is_cheaper = 0 < passes.shape[1] <= MOST_READINGS * model.variables[name].shape[0]
        return Process(name, prior, law, readings, passes, data[is_given]) if is_cheaper else None

    def integrate(self, edit: Edit) -> None:
        # To check a covariance costs as much as the integral, so one that is valid by its form stands in for its root.
        law, cov = self.prior.action.value, self.law.cov
        edit.drop(self.prior, law.with_children(self.law.mu, cov, cov, cov) if _is_valid(cov, edit.model) else law)
        self._give_tables(edit)
        residual = partial(self._residual, partial(item, self.law.mu))
        _weigh(edit, self.name, self.passes.shape[1], self._covariance, residual, self.readings.equation)

    def recover(self, edit: Edit) -> None:
        count = self.passes.shape[1]
        self._give_tables(edit)
        guess, error = edit.guess(self.prior), edit.define(part_name(self.name, "error"), [count])

        def missed(n: Expr) -> Expr:
            return self._residual(guess, n) - self._at(self.readings.noise, n) * error(n)

        weight = edit.call(
            part_name(self.name, "weight"), linear_algebra.solve, [count], *_system(count, self._covariance, missed)
        )
        edit.correct(self.prior, lambda i: guess(i) + total(count, lambda n: self._cross(i, n) * weight(n)))

    def _give_tables(self, edit: Edit) -> None:
        edit.array(part_name(self.name, "pass"), self.passes.shape, self.passes)
        edit.array(part_name(self.name, "datum"), self.data.shape, self.data)

    def _at(self, value: Expr, n: Expr) -> Expr:
        symbols = loop_symbols(self.readings.equation.scopes)
        return substitute(
            value, {each: Read(part_name(self.name, "pass"), (as_expr(k), n)) for k, each in enumerate(symbols)}
        )

    def _cross(self, i: Expr, n: Expr) -> Expr:
        """The covariance of an element and a reading."""
        return self._at(self.readings.gain, n) * entry(self.law.cov, i, self._at(self.readings.element.index[0], n))

    def _covariance(self, m: Expr, n: Expr) -> Expr:
        gain, position, noise = (
            self._at(each, m) for each in (self.readings.gain, *self.readings.element.index, self.readings.noise)
        )
        return gain * self._cross(position, n) + equal(m, n) * square(noise)

    def _residual(self, f: Formula, n: Expr) -> Expr:
        readings = self.readings
        signal = self._at(readings.gain, n) * f(self._at(readings.element.index[0], n))
        return Read(part_name(self.name, "datum"), (n,)) - self._at(readings.offset, n) - signal

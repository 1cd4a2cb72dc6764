"""Factor models: each row of the data is one linear map of that row's own normal scores, plus noise.

Without the scores, the rows are normal vectors that share one covariance.
"""

from dataclasses import dataclass

import numpy as np

from ppl.ir.expressions import ZERO, Expr, equal, fresh
from ppl.ir.names import part_name
from ppl.ir.procedures import tables
from ppl.ir.rewriting import item, substitute
from ppl.ir.statements import Draw, Equation, Factor, loop_symbols, loop_to
from ppl.library import linear_algebra
from ppl.library.functions import log, square, total
from ppl.library.laws import distribution
from ppl.library.multivariate import MvNormal, entry
from ppl.library.real import Normal
from ppl.library.special import LOG_ROOT_TWO_PI
from ppl.passes.integration.readings import Edit, Formula, Readings, readings_of, whole_loops
from ppl.passes.plan import Plan

FEWEST_ROWS, MOST_COLUMNS = 20, 64  # the integral costs the square of the columns for each row


@dataclass(frozen=True)
class Scores:
    name: str
    prior: Equation
    law: Normal | MvNormal
    readings: Readings
    rows: int
    columns: int
    factors: int

    @staticmethod
    def found(prior: Equation, plan: Plan) -> "Scores | None":
        model, draw = plan.model, prior.action
        if not isinstance(draw, Draw) or not isinstance(law := distribution(draw.value), Normal | MvNormal):
            return None
        name, shape = draw.target.array, model.variables[draw.target.array].shape
        if (
            len(shape) not in (1 + law.rank, 2)
            or shape[0] < FEWEST_ROWS
            or not whole_loops(prior.scopes, draw.target, model)
        ):
            return None
        if not (readings := readings_of(name, plan)):
            return None
        scopes, data = readings.equation.scopes, model.given[readings.datum.array]
        if data.ndim != 2 or data.shape[1] > min(MOST_COLUMNS, shape[0]) or np.isnan(data).any():
            return None
        own = (*scopes[:1], *readings.inner)
        if not whole_loops(scopes, readings.datum, model) or not whole_loops(own, readings.element, model):
            return None
        shared = readings.gain, readings.noise, law.sigma if isinstance(law, Normal) else law.cov
        if any(each.symbols.intersection(loop_symbols([scopes[0], prior.scopes[0]])) for each in shared):
            return None
        return Scores(name, prior, law, readings, shape[0], data.shape[1], shape[1] if shape[1:] else 1)

    def integrate(self, edit: Edit) -> None:
        edit.drop(self.prior)
        root, inverse = self._factored(edit, self._cross(edit))
        n, d = loop_symbols(loops := (loop_to(self.rows, "n"), loop_to(self.columns, "d")))
        white = total(self.columns, lambda e: inverse(d, e) * self._residual(self._mean, n, e))
        term = -0.5 * square(white) - (log(root(d, d)) + LOG_ROOT_TWO_PI)
        edit.equations.append(Equation(loops, Factor(term), self.readings.equation.place))

    def recover(self, edit: Edit) -> None:
        guess, error = edit.guess(self.prior), edit.define(part_name(self.name, "error"), (self.rows, self.columns))
        _, inverse = self._factored(edit, cross := self._cross(edit))

        def weight(k: Expr, d: Expr) -> Expr:
            return total(
                self.columns, lambda e: cross(k, e) * total(self.columns, lambda j: inverse(j, e) * inverse(j, d))
            )

        def missed(n: Expr, d: Expr) -> Expr:
            residual = self._residual(lambda *at: guess(*at[: len(self.prior.scopes)]), n, d)
            return residual - self._at(self.readings.noise, n, d) * error(n, d)

        weights = edit.define(part_name(self.name, "weight"), (self.factors, self.columns), weight)
        misses = edit.define(part_name(self.name, "missed"), (self.rows, self.columns), missed)
        edit.correct(
            self.prior,
            lambda n, *k: guess(n, *k) + total(self.columns, lambda d: weights(*k or [ZERO], d) * misses(n, d)),
        )

    def _at(self, value: Expr, *at: Expr) -> Expr:
        """At a row, a column and perhaps a factor."""
        symbols = loop_symbols([*self.readings.equation.scopes, *self.readings.inner])
        return substitute(value, dict(zip(symbols, at, strict=False)))

    def _of_prior(self, value: Expr, *at: Expr) -> Expr:
        return substitute(value, dict(zip(loop_symbols(self.prior.scopes), at, strict=False)))

    def _mean(self, n: Expr, k: Expr) -> Expr:
        return self._of_prior(self.law.mu if isinstance(self.law, Normal) else item(self.law.mu, k), n, k)

    def _loading(self, d: Expr, k: Expr) -> Expr:
        return self._at(self.readings.gain, ZERO, d, k)

    def _residual(self, score: Formula, n: Expr, d: Expr) -> Expr:
        deviation = self._at(self.readings.datum - self.readings.offset, n, d)
        if score(n, fresh("k")) is ZERO:
            return deviation
        return deviation - total(self.factors, lambda k: self._loading(d, k) * score(n, k))

    def _cross(self, edit: Edit) -> Formula:
        """The covariance of a score and a column."""

        def value(k: Expr, d: Expr) -> Expr:
            if isinstance(law := self.law, Normal):
                return square(self._of_prior(law.sigma, ZERO, k)) * self._loading(d, k)
            return total(self.factors, lambda j: entry(law.cov, k, j) * self._loading(d, j))

        return edit.define(part_name(self.name, "cross"), (self.factors, self.columns), value)

    def _factored(self, edit: Edit, cross: Formula) -> tuple[Formula, Formula]:
        """The Cholesky factor of a row's covariance, and its inverse."""

        def covariance(d: Expr, e: Expr) -> Expr:
            noise = equal(d, e) * square(self._at(self.readings.noise, ZERO, d))
            return total(self.factors, lambda k: self._loading(d, k) * cross(k, e)) + noise

        shape = self.columns, self.columns
        root = edit.call(part_name(self.name, "root"), linear_algebra.cholesky, shape, tables(shape, covariance))
        arguments = tables(shape, root), tables(shape, equal)
        return root, edit.call(part_name(self.name, "inverse"), linear_algebra.solve_lower, shape, *arguments)

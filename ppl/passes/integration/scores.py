"""Factor models: each row of the data is one linear map of that row's own normal scores, plus noise.

Without the scores, the rows are normal vectors that share one covariance. A Kalman filter along the columns
factorises it, at a cost that grows with the square of the factors and only in proportion to the columns.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl.ir.expressions import ZERO, Expr, as_expr, equal, fresh
from ppl.ir.names import part_name
from ppl.ir.rewriting import item, substitute
from ppl.ir.statements import Draw, Equation, Factor, loop_symbols, loop_to
from ppl.library.functions import log, sqrt, square, total
from ppl.library.laws import distribution
from ppl.library.multivariate import MvNormal, entry
from ppl.library.real import Normal
from ppl.library.special import LOG_ROOT_TWO_PI
from ppl.passes.integration.readings import Edit, Formula, Readings, readings_of, whole_loops
from ppl.passes.plan import Plan

FEWEST_ROWS, MOST_COLUMNS = 20, 64  # many rows cost the square of the columns each, unless they can be summarised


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
        edit.drop(self.prior, self.prior.action.value)
        variance, gain = self._gains(edit)
        residual, weight = (
            partial(self._residual, self._mean),
            self._table(edit, "scale", lambda d: 1 / sqrt(variance(d))),
        )
        n, d = loop_symbols(loops := (loop_to(self.rows, "n"), loop_to(self.columns, "d")))
        if self.rows * self.factors <= self.columns**2:
            white = self._filtered(edit, gain, self.rows, residual)[0](d, n) * weight(d)
        else:  # the filter as a matrix leaves a term that is linear in the data, so that the rows can be summarised
            surprise = self._filtered(edit, gain, self.columns, equal)[0]
            inverse = self._table(edit, "inverse", lambda d, e: surprise(d, e) * weight(d), self.columns)
            white = total(self.columns, lambda e: inverse(d, e) * residual(n, e))
        place = self.readings.equation.place
        volume = self.rows * (log(weight(d)) - LOG_ROOT_TWO_PI)
        edit.equations += [
            Equation(loops, Factor(-0.5 * square(white)), place),
            Equation(loops[1:], Factor(volume), place),
        ]

    def recover(self, edit: Edit) -> None:
        guess, error = edit.guess(self.prior), edit.define(part_name(self.name, "error"), (self.rows, self.columns))
        weight = self._filtered(edit, self._gains(edit)[1], self.columns, equal)[1]

        def missed(n: Expr, d: Expr) -> Expr:
            residual = self._residual(lambda *at: guess(*at[: len(self.prior.scopes)]), n, d)
            return residual - self._at(self.readings.noise, n, d) * error(n, d)

        misses = edit.define(part_name(self.name, "missed"), (self.rows, self.columns), missed)
        edit.correct(
            self.prior,
            lambda n, *k: guess(n, *k) + total(self.columns, lambda d: weight(*k or [ZERO], d) * misses(n, d)),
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
        return deviation - self._signal(d, partial(score, n))

    def _covariance(self, j: Expr, k: Expr) -> Expr:
        if isinstance(law := self.law, Normal):
            return equal(j, k) * square(self._of_prior(law.sigma, ZERO, k))
        return entry(law.cov, j, k)

    def _signal(self, d: Expr, score: Formula) -> Expr:
        return total(self.factors, lambda k: self._loading(d, k) * score(k))

    def _table(self, edit: Edit, stem: str, value: Formula, *sizes: int) -> Formula:
        """Its first axis is the columns."""
        return edit.define(part_name(self.name, stem), (self.columns, *sizes), value)

    def _gains(self, edit: Edit) -> tuple[Formula, Formula]:
        """Each column's variance given those before it, and how far a surprise in it moves each score."""
        square_of_factors = self.factors, self.factors
        spread = edit.array(part_name(self.name, "spread"), (self.columns + 1, *square_of_factors))
        edit.fill(square_of_factors, partial(spread, ZERO), self._covariance)
        cross = self._table(edit, "cross", lambda d, k: self._signal(d, partial(spread, d, k)), self.factors)
        noise = partial(self._at, self.readings.noise, ZERO)
        variance = self._table(edit, "variance", lambda d: self._signal(d, partial(cross, d)) + square(noise(d)))
        gain = self._table(edit, "gain", lambda d, k: cross(d, k) / variance(d), self.factors)
        edit.fill(
            (self.columns, *square_of_factors),
            lambda d, j, k: spread(d + 1, j, k),
            lambda d, j, k: spread(d, j, k) - gain(d, j) * cross(d, k),
        )
        return variance, gain

    def _filtered(self, edit: Edit, gain: Formula, count: int, row: Formula) -> tuple[Formula, Formula]:
        """For some rows of mean zero: each column less what those before it foretell, and the scores given them all."""
        score = edit.array(part_name(self.name, "score"), (self.columns + 1, self.factors, count))
        edit.fill((self.factors, count), partial(score, ZERO), lambda *_: ZERO)
        surprise = self._table(
            edit, "surprise", lambda d, n: row(n, d) - self._signal(d, lambda k: score(d, k, n)), count
        )
        edit.fill(
            (self.columns, self.factors, count),
            lambda d, k, n: score(d + 1, k, n),
            lambda d, k, n: score(d, k, n) + gain(d, k) * surprise(d, n),
        )
        return surprise, partial(score, as_expr(self.columns))

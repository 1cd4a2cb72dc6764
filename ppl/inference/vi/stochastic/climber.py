"""One approximation in motion: its factors, a step up the ELBO, and the average of a round of steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.tracer import getval

from ppl.arrays import Floats, Ints
from ppl.inference.gaussian import Gaussian
from ppl.inference.shape import Shape, Traced
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.families import Member
from ppl.inference.vi.joint import traced
from ppl.inference.vi.stochastic.adam import Adam
from ppl.inference.vi.stochastic.encoder import Encoder
from ppl.inference.vi.stochastic.estimates import Estimator
from ppl.inference.vi.stochastic.factors import Factor, Listed, Spread
from ppl.inference.vi.stochastic.points import Points
from ppl.inference.vi.tables import Tabled

OVERHEAD = 2e6  # of a step in Python, in the units of `Density.cost`
ENTRY_COST = 150  # of an entry of a point, outside the model
MOST_PAIRS = 16
RESCALING = 10  # steps between two looks at the curvature in the points
TABLE_PACE = 2.0
MOST_RETREATS = 100


@dataclass
class _Average:
    total: Floats
    counts: Floats

    @staticmethod
    def of(parameters: Floats) -> "_Average":
        return _Average(np.zeros_like(parameters), np.zeros((*parameters.shape[:-1], 1)))


class Climber:
    def __init__(
        self,
        estimator: Estimator,
        size: int,
        spread: Spread | None,
        points: Points | None,
        by_row: Listed | Encoder | None,
        tables: Sequence[Tabled],
        generator: np.random.Generator,
    ) -> None:
        self._estimator, self._size, self._generator = estimator, size, generator
        self.spread, self._points, self._by_row, self._tables = spread, points, by_row, tables
        self._factors: list[Factor] = [each for each in (spread, points, by_row) if each]
        self._columns = np.concatenate([np.zeros(0, dtype=int), *(each.columns for each in self._factors)])
        self._optimisers = [Adam(each.parameters.shape, each.travels) for each in self._factors]
        self._averages: dict[Factor | Tabled, _Average] = {}
        self._last: list[tuple[Factor, Ints | slice, Floats]] = []
        self.steps = self._retreats = 0

    @property
    def is_stuck(self) -> bool:
        """Whether no draw has had any density for a long while."""
        return self._retreats > MOST_RETREATS

    @property
    def pair_work(self) -> float:
        model = self._estimator.cost + ENTRY_COST * self._estimator.width
        return float(2 * model + sum(each.cost for each in self._tables))

    @property
    def pairs(self) -> int:
        """Of antithetic draws in a step: as many as cost no more than the step does in any case."""
        return int(np.clip(OVERHEAD / self.pair_work, 1, MOST_PAIRS))

    def step(self, rate: float, memory: float, haste: float) -> float:
        """Its estimate of the ELBO, which is NaN if no draw had any density."""
        rows, pairs = self._estimator.next_rows(), self.pairs
        tables = [each.table(each.parameters) for each in self._tables]
        points = np.empty((2 * pairs, self._estimator.width))
        for table in tables:
            points[:pairs, table.positions] = points[pairs:, table.positions] = table.draw(pairs, self._generator)
        places = [rows if each.parameters.ndim > 1 else slice(None) for each in self._factors]
        parameters = [each.parameters[at] for each, at in zip(self._factors, places, strict=True)]
        elbo, gradients = value_and_grad(self._elbo)(parameters, points, rows) if parameters else (0.0, [])
        if not parameters:
            elbo = _mean_of_valid(self._estimator(points, rows)[0])
        for each, table in zip(self._tables, tables, strict=True):
            each.parameters = each.parameters + TABLE_PACE * rate * each.natural_gradient(table, points[:pairs])
            self._record(each, slice(None))
        if not np.isfinite(elbo + sum(np.vdot(each, each) for each in gradients)):
            self._retreat()
            return np.nan
        if self._points and (self.steps < RESCALING or self.steps % RESCALING == 0):
            self._points.rescale(lambda at: self._estimator(at, rows)[1], points[0], self._generator)
        self.steps, self._retreats, self._last = self.steps + 1, 0, []
        for factor, optimiser, at, here, gradient in zip(
            self._factors, self._optimisers, places, parameters, gradients, strict=True
        ):
            pace = haste if isinstance(factor, Points) and isinstance(factor.basis, Shape) else 1
            move = pace * rate * factor.move(here, gradient, partial(optimiser.step, at=at, memory=memory))
            factor.parameters[at] = here + move
            self._last.append((factor, at, move))
            self._record(factor, at)
        return float(elbo) + sum(table.entropy for table in tables)

    def restart_average(self) -> None:
        self._averages.clear()

    def start_from(self, gaussian: Member) -> None:
        assert self.spread
        self.spread.start_from(gaussian)
        self._optimisers[0], self._last = Adam(self.spread.parameters.shape, self.spread.travels), []
        self.restart_average()

    def average(self) -> Approximation:
        """Of the steps since it was restarted (Polyak and Juditsky 1992)."""
        shared, none = self._estimator.shared, np.zeros(0, dtype=int)
        spread, points, by_row = self.spread, self._points, self._by_row
        own = self._averaged(by_row) if by_row else np.zeros(0)
        approximation = Approximation(
            size=self._size,
            spread=shared[spread.columns] if spread else none,
            gaussian=spread.anchor.moved(self._averaged(spread)) if spread else None,
            points=shared[points.columns] if points else none,
            peak=Gaussian(self._averaged(points), points.steady_basis) if points else None,
            own=self._estimator.own,
            moments=partial(_moments, by_row, own) if by_row else None,
            tables=tuple(each.table(self._averaged(each)) for each in self._tables),
        )
        if not isinstance(by_row, Encoder):
            return approximation
        centre = replace(approximation, moments=None).centre[shared]
        return replace(approximation, encoder=by_row.arrays(own) | {"shared": centre})

    def _elbo(self, parameters: Sequence[Traced], points: Floats, rows: Ints) -> Traced:
        """It fills in the continuous entries of the points."""

        def noise(width: int) -> Floats:
            half = self._generator.standard_normal((len(points) // 2, width))
            return np.vstack([half, -half])

        drawn = [factor.draw(parameters[number], rows, noise) for number, factor in enumerate(self._factors)]
        entries = anp.concatenate([each.points for each in drawn], axis=1) if drawn[1:] else drawn[0].points
        points[:, self._columns] = getval(entries)
        values, gradients = self._estimator(points, rows)
        valid = np.isfinite(values)
        log_ratios = np.where(valid, values - sum(each.log_density for each in drawn), 0)
        slopes = gradients[:, self._columns] + np.hstack([each.falls for each in drawn])
        return anp.sum(traced(entries, log_ratios, slopes) * (valid / valid.sum()))

    def _retreat(self) -> None:
        """Halfway back along the last step."""
        self._retreats += 1
        for factor, at, move in self._last:
            move /= 2
            factor.parameters[at] -= move

    def _record(self, factor: Factor | Tabled, at: Ints | slice) -> None:
        if isinstance(factor, Spread | Tabled) and factor.renew():
            self._averages.pop(factor, None)
        if factor not in self._averages:
            self._averages[factor] = _Average.of(factor.parameters)
        self._averages[factor].total[at] += factor.parameters[at]
        self._averages[factor].counts[at] += 1

    def _averaged(self, factor: Factor | Tabled) -> Floats:
        average = self._averages.get(factor) or _Average.of(factor.parameters)
        return np.where(average.counts > 0, average.total / np.maximum(average.counts, 1), factor.parameters)


def _moments(by_row: Listed | Encoder, parameters: Floats, rows: Ints) -> tuple[Floats, Floats]:
    return by_row.moments(parameters[rows] if parameters.ndim > 1 else parameters, rows)


def _mean_of_valid(values: Floats) -> float:
    valid = np.isfinite(values)
    return float(values[valid].sum() / valid.sum())

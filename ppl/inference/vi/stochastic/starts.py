"""Dividing the unknowns among the factors, and giving those somewhere to start."""

from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import OptionError
from ppl.inference.shape import Shape
from ppl.inference.start import find_starts
from ppl.inference.vi.families import Member
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.protocols import Plate, Variational
from ppl.inference.vi.stochastic.climber import Climber
from ppl.inference.vi.stochastic.encoder import Encoder
from ppl.inference.vi.stochastic.estimates import Estimator
from ppl.inference.vi.stochastic.factors import Listed, Spread
from ppl.inference.vi.stochastic.points import Points
from ppl.inference.vi.tables import Tabled

FIRST_SD = 0.1
NEAR, FAR = 0.5, 2.0  # from the model's origin: the first start, which suits a network's weights, and the others
SWEEPS = 20


@dataclass(frozen=True)
class Division:
    """Which unknowns each factor takes. The rest are discrete, or are the rows' own."""

    view: Variational
    plate: Plate | None
    spread: Ints  # positions in the vector
    points: Ints
    is_amortized: bool

    @staticmethod
    def of(view: Variational, batch: int | None, point: list[str], is_amortized: bool) -> "Division":
        plate = view.plate(batch) if batch or is_amortized else None
        shared = np.setdiff1d(plate.shared if plate else np.arange(view.size), np.flatnonzero(view.discrete))
        points = np.concatenate([np.zeros(0, dtype=int), *(view.positions[name] for name in point)])
        for position in np.setdiff1d(points, shared)[:1]:
            unknown = view.coordinate(int(position))
            why = "is discrete" if view.discrete[position] else "has a value for each row, so it cannot be in a batch"
            raise OptionError("bad-option", f"`point` names `{unknown.variable}`, which {why}", unknown.place)
        _refuse_moving(view, point, points)
        if plate and is_amortized and not plate.own.size:
            message = (
                f"the family `amortized` encodes each row's own unknowns, and the rows of `{plate.name}` have none"
            )
            hint = "give each row a continuous unknown, or use another family: finite ones are summed out exactly"
            raise OptionError("cannot-subsample", message, hint=hint)
        return Division(view, plate, np.setdiff1d(shared, points), np.sort(points), is_amortized)

    def climber(
        self, joint: Joint, estimator: Estimator, family: type[Member], number: int, generator: np.random.Generator
    ) -> Climber:
        start, shared, own = self._start(joint, number, generator), estimator.shared, estimator.own
        spread = points = by_row = None
        if len(self.spread):
            gaussian = family.near(start[self.spread], Shape(np.full(len(self.spread), FIRST_SD)))
            spread = Spread(gaussian, np.searchsorted(shared, self.spread))
        if len(self.points):
            points = Points(start[self.points], np.searchsorted(shared, self.points))
        if self.plate and own.size:
            columns = np.arange(len(shared), estimator.width)
            features = self.plate.features() if self.is_amortized else None
            by_row = (
                Listed(own, columns, start) if features is None else Encoder(own, columns, start, features, generator)
            )
        tables = self._tables(start, number, generator) if self.view.discrete.any() else []
        return Climber(estimator, self.view.size, spread, points, by_row, tables, generator)

    def _start(self, joint: Joint, number: int, generator: np.random.Generator) -> Floats:
        """A point of positive density."""
        view, seed = self.view, int(generator.integers(2**63))
        guess = view.origin + generator.uniform(-1, 1, view.size) * (FAR if number else NEAR)
        if not view.discrete.any() and np.isfinite(joint.value_and_gradient(guess[None])[0][0]):
            return guess
        if not view.discrete.any():
            return np.asarray(find_starts(view, replace(joint.run, seed=seed), 1, scatter=False).points[0])
        drawn = view.from_prior(1, seed)
        lowest = np.nan_to_num(view.bounds[0])
        guess = np.where(view.discrete, lowest if drawn is None or np.isnan(drawn).any() else np.floor(drawn[0]), guess)
        if not np.isfinite(joint.log_density(swept := view.swept(guess[None], seed, SWEEPS))[0]):
            guess = find_starts(view, replace(joint.run, seed=seed), 1).points[0]
            swept = view.swept(np.where(view.discrete, np.floor(guess), guess)[None], seed, SWEEPS)
        return np.asarray(swept[0])

    def _tables(self, start: Floats, number: int, generator: np.random.Generator) -> list[Tabled]:
        """The first start is uniform, unless the model rules out some values together."""
        view, (lowest, highest) = self.view, self.view.bounds
        anywhere = np.floor(lowest + (highest - lowest + 1) * generator.random((SWEEPS, view.size)))
        is_free = bool(np.isfinite(view.log_density(np.where(np.isnan(anywhere), start, anywhere))).all())
        return [
            Tabled(each, view.coordinate(first), (lowest[first], highest[first]), start, is_free and not number)
            for each in view.blankets()
            for first in [int(each.positions[0])]
        ]


def _refuse_moving(view: Variational, names: list[str], points: Ints) -> None:
    """To hold a point's entries must be to hold its value, which a bound or a covariance that is not held prevents."""
    if not names:
        return
    probes = np.tile(view.origin + 0.5, (2, 1))
    probes[1] += 0.25 * (~view.discrete & ~np.isin(np.arange(view.size), points))
    values = view.constrain(probes)
    for name in (name for name in names if not np.array_equal(values[name][0], values[name][1], equal_nan=True)):
        message = f"`point` names `{name}`, whose bounds or covariance depend on unknowns that are integrated out"
        place = view.coordinate(int(view.positions[name][0])).place
        raise OptionError("bad-option", message, place, "name those in `point` too")

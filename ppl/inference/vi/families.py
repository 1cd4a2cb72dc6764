"""The families of approximations.

A member's parameters describe a move away from itself, in its own units. So they start at zero, and near the optimum
the objective has about unit curvature in each, whatever the scales of the model.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

import autograd.numpy as anp
import numpy as np

from ppl.arrays import Floats
from ppl.errors import OptionError
from ppl.inference.vi.curvature import LEAST_CURVATURE, MOST_DENSE, Shape
from ppl.inference.vi.joint import Traced

FamilyName = Literal["mean-field", "low-rank", "full-rank"]

LEAST_PAIRS = 32  # of antithetic base draws
AFFORDABLE_WORK = 2e9  # for one value of the objective, in the units of `Density.cost`
RANK = 25
LOG_SCALE_UNIT = math.sqrt(0.5)  # the Fisher information of a log standard deviation is 2


class Gaussian(Protocol):
    """`moved`, and what follows from its result, are differentiable in the parameters."""

    @property
    def mean(self) -> Floats: ...

    @property
    def sd(self) -> Floats: ...

    @property
    def log_volume(self) -> Traced:
        """Half the log-determinant of the covariance."""

    @property
    def parameter_count(self) -> int: ...

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self: ...

    @staticmethod
    def pairs(size: int) -> int:
        """The fewest antithetic pairs of base draws that pin a member down."""

    @property
    def paces(self) -> Floats:
        """How fast each parameter may follow a noisy gradient. The first `size` move the mean."""

    @property
    def conditional_sd(self) -> Floats:
        """Roughly: the units in which to measure the curvature."""

    def moved(self, parameters: Traced) -> Self: ...

    def reshaped(self, shape: Shape) -> Self:
        """With what its parameters cannot change taken from the curvature."""

    def place(self, standard: Floats) -> Traced:
        """Standard normal rows -> draws."""

    def standardise(self, points: Traced) -> Traced:
        """The inverse of `place`."""

    def times_covariance(self, rows: Floats) -> Floats: ...

    def falls(self, standard: Floats) -> Floats:
        """Minus the gradient of its log-density at `place(standard)`."""


@dataclass(frozen=True)
class MeanField:
    mean: Floats
    sd: Floats
    guide: Shape  # the units of the mean, which must move along correlations that this family cannot hold

    @property
    def log_volume(self) -> Traced:
        return anp.sum(anp.log(self.sd))

    @property
    def parameter_count(self) -> int:
        return 2 * len(self.mean)

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        precisions = 1 + (shape.widths**-2 - 1) @ shape.directions**2
        return cls(mean, shape.scale / np.sqrt(np.maximum(precisions, LEAST_CURVATURE)), shape)

    @staticmethod
    def pairs(size: int) -> int:
        return LEAST_PAIRS

    @property
    def paces(self) -> Floats:
        return np.ones(self.parameter_count)

    @property
    def conditional_sd(self) -> Floats:
        return self.sd

    def reshaped(self, shape: Shape) -> Self:
        return replace(self, guide=shape)

    def moved(self, parameters: Traced) -> Self:
        size = len(self.mean)
        growth = anp.exp(LOG_SCALE_UNIT * parameters[size:])
        guide = Shape(self.guide.scale * growth, self.guide.directions, self.guide.widths)
        return type(self)(self.mean + self.guide.stretch(parameters[:size]), self.sd * growth, guide)

    def place(self, standard: Floats) -> Traced:
        return self.mean + standard * self.sd

    def standardise(self, points: Traced) -> Traced:
        return (points - self.mean) / self.sd

    def times_covariance(self, rows: Floats) -> Floats:
        return rows * self.sd**2

    def falls(self, standard: Floats) -> Floats:
        return standard / self.sd


@dataclass(frozen=True)
class LowRank:
    """Independent coordinates, stretched along the few directions in which the curvature is most extreme."""

    mean: Floats
    inner: Floats  # the standard deviations before the stretch
    shape: Shape
    guide: Shape

    @property
    def sd(self) -> Floats:
        directions, variances = self.shape.directions, self.inner**2
        extra = (self.shape.widths - 1)[:, None] * directions
        across = ((directions * variances) @ directions.T @ extra * extra).sum(axis=0)
        return np.asarray(self.shape.scale * np.sqrt(variances * (1 + 2 * (extra * directions).sum(axis=0)) + across))

    @property
    def log_volume(self) -> Traced:
        return anp.sum(anp.log(self.inner)) + self.shape.log_volume

    @property
    def parameter_count(self) -> int:
        return 2 * len(self.mean) + len(self.shape.widths)

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        losses = shape.widths**-2 + 2 * np.log(shape.widths)  # twice the divergence, and 1, if one were left out
        kept = np.sort(np.argsort(-losses, kind="stable")[: min(RANK, len(mean) - 1)])
        return cls(mean, np.ones(len(mean)), Shape(shape.scale, shape.directions[kept], shape.widths[kept]), shape)

    @staticmethod
    def pairs(size: int) -> int:
        return LEAST_PAIRS

    @property
    def paces(self) -> Floats:
        return np.ones(self.parameter_count)

    @property
    def conditional_sd(self) -> Floats:
        return self.inner * self.shape.scale

    def reshaped(self, shape: Shape) -> Self:
        return self.near(self.mean, shape)

    def moved(self, parameters: Traced) -> Self:
        size = len(self.mean)
        growth = anp.exp(LOG_SCALE_UNIT * parameters[size:])
        mean = self.mean + self.guide.stretch(parameters[:size] * self.inner)
        shape = replace(self.shape, widths=self.shape.widths * growth[size:])
        return type(self)(mean, self.inner * growth[:size], shape, self.guide)

    def place(self, standard: Floats) -> Traced:
        return self.mean + self.shape.stretch(standard * self.inner)

    def standardise(self, points: Traced) -> Traced:
        shape = self.shape
        return Shape(1 / self.inner, shape.directions, 1 / shape.widths).stretch((points - self.mean) / shape.scale)

    def times_covariance(self, rows: Floats) -> Floats:
        inward = replace(self.shape, scale=self.inner**2).stretch(rows * self.shape.scale)
        return np.asarray(self.shape.stretch(inward))

    def falls(self, standard: Floats) -> Floats:
        shape = self.shape
        return np.asarray(Shape(1 / shape.scale, shape.directions, 1 / shape.widths).stretch(standard / self.inner))


@dataclass(frozen=True)
class FullRank:
    mean: Floats
    root: Floats  # the covariance is `root.T @ root`
    log_volume: Traced

    @property
    def sd(self) -> Floats:
        return np.asarray(np.linalg.norm(self.root, axis=0))

    @property
    def parameter_count(self) -> int:
        return len(self.mean) + self.root.size

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        return cls(mean, shape.stretch(np.eye(len(mean))), shape.log_volume)

    @staticmethod
    def pairs(size: int) -> int:
        return max(LEAST_PAIRS, math.ceil(1.5 * size))

    @property
    def paces(self) -> Floats:
        """The noise of a whole row of correlations adds up in one variance."""
        size = len(self.mean)
        return np.concatenate([np.ones(size), np.where(np.eye(size), 1, min(1, 2 / math.sqrt(size))).ravel()])

    @property
    def conditional_sd(self) -> Floats:
        return np.asarray(1 / np.linalg.norm(np.linalg.inv(self.root), axis=1))

    @property
    def shape(self) -> Shape:
        _, widths, directions = np.linalg.svd(self.root / self.conditional_sd)
        return Shape(self.conditional_sd, directions, widths)

    def reshaped(self, shape: Shape) -> Self:
        return self.near(self.mean, shape)

    def moved(self, parameters: Traced) -> Self:
        size = len(self.mean)
        square = anp.reshape(parameters[size:], (size, size))
        log_growth = LOG_SCALE_UNIT * anp.diag(square)
        factor = anp.triu(square, 1) + anp.diag(anp.exp(log_growth))
        mean = self.mean + anp.dot(parameters[:size], self.root)
        return type(self)(mean, anp.dot(factor, self.root), self.log_volume + anp.sum(log_growth))

    def place(self, standard: Floats) -> Traced:
        return self.mean + anp.dot(standard, self.root)

    def standardise(self, points: Traced) -> Traced:
        return anp.dot(points - self.mean, np.linalg.inv(self.root))

    def times_covariance(self, rows: Floats) -> Floats:
        return rows @ self.root.T @ self.root

    def falls(self, standard: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.root, standard.T).T)


FAMILIES: dict[FamilyName, type[Gaussian]] = {"mean-field": MeanField, "low-rank": LowRank, "full-rank": FullRank}


def choose_family(size: int, cost: float, asked: FamilyName | None) -> FamilyName:
    if asked == "full-rank" and size > MOST_DENSE:
        raise OptionError(
            "family-too-large",
            f"the full-rank family takes at most {MOST_DENSE:,} unknowns, and this model has {size:,}",
            hint="use the family `low-rank`, or the method `nuts`",
        )
    if asked:
        return asked
    pairs = FullRank.pairs(size)
    affordable = pairs <= 2 * LEAST_PAIRS or 2 * pairs * (cost + size**2) <= AFFORDABLE_WORK
    return "full-rank" if affordable and size <= MOST_DENSE else "low-rank"


def log_density(gaussian: Gaussian, standard: Traced) -> Traced:
    """At the points `gaussian.place(standard)`."""
    return -(anp.sum(standard**2, axis=1) + standard.shape[1] * math.log(2 * math.pi)) / 2 - gaussian.log_volume


def distance(first: Gaussian, second: Gaussian) -> Floats:
    """How far apart the means are in each coordinate, in standard deviations."""
    return np.asarray(np.abs(first.mean - second.mean) / np.maximum(first.sd, second.sd))

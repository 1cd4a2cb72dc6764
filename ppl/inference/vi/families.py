"""The families of approximations.

A member's parameters describe a move away from itself, in its own units. So they start at zero, and near the optimum
the objective has about unit curvature in each, whatever the scales of the model. The first `size` move the mean.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import autograd.numpy as anp
import numpy as np

from ppl.arrays import Floats
from ppl.errors import OptionError
from ppl.inference.gaussian import Dense, Gaussian
from ppl.inference.shape import MOST_DENSE, Shape, Traced
from ppl.inference.vi.curvature import LEAST_CURVATURE

FamilyName = Literal["mean-field", "low-rank", "full-rank"]

LEAST_PAIRS = 32  # of antithetic base draws
AFFORDABLE_WORK = 2e9  # for one value of the objective, in the units of `Density.cost`
RANK = 25
LOG_SCALE_UNIT = math.sqrt(0.5)  # the Fisher information of a log standard deviation is 2


@dataclass(frozen=True)
class LowRank(Gaussian):
    """Independent coordinates, stretched along the few directions in which the curvature is most extreme."""

    name: ClassVar[FamilyName] = "low-rank"
    root: Shape
    guide: Shape  # the units of the mean, which must move along correlations that this family cannot hold

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        losses = shape.widths**-2 + 2 * np.log(shape.widths)  # twice the divergence, and 1, if one were left out
        kept = np.sort(np.argsort(-losses, kind="stable")[: min(RANK, len(mean) - 1)])
        return cls(mean, Shape(shape.scale, shape.directions[kept], shape.widths[kept]), shape)

    @staticmethod
    def pairs(size: int) -> int:
        """The fewest antithetic pairs of base draws that pin a member down."""
        return LEAST_PAIRS

    @property
    def paces(self) -> Floats:
        """How fast each parameter may follow a noisy gradient."""
        return np.ones(2 * len(self.mean) + len(self.root.widths))

    @property
    def conditional_sd(self) -> Floats:
        """Roughly: the units in which to measure the curvature."""
        return np.asarray(self.root.inner * self.root.scale)

    def reshaped(self, shape: Shape) -> Self:
        """With what its parameters cannot change taken from the curvature."""
        return self.near(self.mean, shape)

    def moved(self, parameters: Traced) -> Self:
        """Its draws are differentiable in the parameters."""
        size, root = len(self.mean), self.root
        growth = anp.exp(LOG_SCALE_UNIT * parameters[size:])
        mean = self.mean + self.guide.stretch(parameters[:size] * root.inner)
        grown = replace(root, widths=root.widths * growth[size:], inner=root.inner * growth[:size])
        return type(self)(mean, grown, self.guide)

    def log_growth(self, parameters: Traced) -> Traced:
        """What that move adds to its entropy."""
        return LOG_SCALE_UNIT * anp.sum(parameters[len(self.mean) :])


class MeanField(LowRank):
    name = "mean-field"

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        precisions = 1 + (shape.widths**-2 - 1) @ shape.directions**2
        return cls(mean, Shape(shape.scale / np.sqrt(np.maximum(precisions, LEAST_CURVATURE))), shape)

    def reshaped(self, shape: Shape) -> Self:
        return type(self)(self.mean, Shape(self.sd), shape)


@dataclass(frozen=True)
class FullRank(Gaussian):
    name: ClassVar[FamilyName] = "full-rank"
    root: Dense

    @classmethod
    def near(cls, mean: Floats, shape: Shape) -> Self:
        return cls(mean, Dense(shape.stretch(np.eye(len(mean)))))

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
        return 1 / self.root.inverse.transposed.sd

    @property
    def shape(self) -> Shape:
        _, widths, directions = np.linalg.svd(self.root.matrix / self.conditional_sd)
        return Shape(self.conditional_sd, directions, widths)

    def reshaped(self, shape: Shape) -> Self:
        return self.near(self.mean, shape)

    def moved(self, parameters: Traced) -> Self:
        size, matrix = len(self.mean), self.root.matrix
        square = anp.reshape(parameters[size:], (size, size))
        factor = anp.triu(square, 1) + anp.diag(anp.exp(LOG_SCALE_UNIT * anp.diag(square)))
        return type(self)(self.mean + anp.dot(parameters[:size], matrix), Dense(anp.dot(factor, matrix)))

    def log_growth(self, parameters: Traced) -> Traced:
        return LOG_SCALE_UNIT * anp.sum(parameters[len(self.mean) :: len(self.mean) + 1])


Member = LowRank | FullRank
FAMILIES: dict[FamilyName, type[Member]] = {each.name: each for each in (MeanField, LowRank, FullRank)}


def choose_family(size: int, cost: float, asked: FamilyName | None) -> type[Member]:
    if asked == "full-rank" and size > MOST_DENSE:
        raise OptionError(
            "family-too-large",
            f"the full-rank family takes at most {MOST_DENSE:,} unknowns, and this model has {size:,}",
            hint="use the family `low-rank`, or the method `nuts`",
        )
    if asked:
        return FAMILIES[asked]
    pairs = FullRank.pairs(size)
    affordable = pairs <= 2 * LEAST_PAIRS or 2 * pairs * (cost + size**2) <= AFFORDABLE_WORK
    return FullRank if affordable and size <= MOST_DENSE else LowRank

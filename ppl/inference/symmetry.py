"""Components that can be relabelled, or factors that can be turned, with no change to the density.

Each such change gives a copy of the posterior that predicts the same, and chains that keep to different copies can be
neither compared nor averaged. So each draw is carried to the copy that is nearest to the rest (Stephens 2000), by an
assignment or by the orthogonal Procrustes problem. Every change is a matrix that acts along one dimension.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.blas import OneThread

Kind = Literal["rotated", "relabelled and reflected", "relabelled"]  # each takes in those after it

ROUNDS, MOST_ROWS, BLOCK_VALUES = 4, 400, 2**20  # to find the middle of the draws
STUCK = 0.2  # the variance between relabelled chains, as a share of that within them
TRIALS = 8


@dataclass(frozen=True)
class Block:
    """An array in the vector."""

    positions: Ints  # in the array's shape, with -1 where an element is not there
    axes: tuple[int, ...]  # which run along the dimension
    is_signed: bool = False  # it may be any real number
    is_stick: bool = False  # its last axis holds the cuts of a `Dirichlet`
    names_one: bool = False  # its values are positions along the dimension

    def read(self, points: Floats) -> Floats:
        values = np.where(self.positions >= 0, points[:, self.positions], 0)
        if not self.is_stick:
            return values
        used = np.logaddexp(0, values)
        return np.asarray(np.where(self.positions >= 0, values - used, 0) - np.cumsum(used, axis=-1) + used)

    def write(self, points: Floats, values: Floats) -> None:
        if self.is_stick:
            left = np.logaddexp.accumulate(values[..., ::-1], axis=-1)[..., ::-1]
            values = values - np.roll(left, -1, axis=-1)
        points[:, self.positions[self.positions >= 0]] = values[:, self.positions >= 0]


@dataclass(frozen=True)
class Symmetry:
    dimension: str
    size: int
    blocks: tuple[Block, ...]
    kind: Kind = "relabelled"

    def changed(self, points: Floats, matrices: Floats) -> Floats:
        """Each of the (n, size) points under its own matrix."""
        points = points.copy()
        for block in self.blocks:
            values, own = block.read(points), matrices if block.is_signed else np.abs(matrices)
            for axis in block.axes:
                last = np.moveaxis(values, 1 + axis, -1)
                turned = last.reshape(len(points), -1, self.size) @ own.transpose(0, 2, 1)
                values = np.moveaxis(turned.reshape(last.shape), -1, 1 + axis)
            if block.names_one:
                old = np.floor(values).clip(0, self.size - 1).astype(int).reshape(len(points), -1)
                values = np.take_along_axis(own.argmax(axis=1), old, 1).reshape(values.shape) + values % 1
            block.write(points, values)
        return points

    def at_random(self, count: int, random: np.random.Generator) -> Floats:
        """Matrices, none of which leaves a component as it was."""
        if self.kind == "rotated" and self.size > 1:
            return np.asarray(np.linalg.qr(random.standard_normal((count, self.size, self.size)))[0])
        matrices = np.zeros((count, self.size, self.size))
        for matrix in matrices:
            order = random.permutation(self.size)
            matrix[order, np.roll(order, 1)] = 1
            matrix[order[0]] *= 1 if self.kind == "relabelled" else -1
        return matrices

    def splits(self, point: Floats, count: int, random: np.random.Generator) -> Floats:
        """Points in which one component has become a twin of another, each time another pair."""
        pairs = np.resize(random.permutation(np.argwhere(~np.eye(self.size, dtype=bool))), (count, 2))
        matrices = np.tile(np.eye(self.size), (count, 1, 1))
        matrices[np.arange(count), pairs[:, 0]] = np.eye(self.size)[pairs[:, 1]]
        return self.changed(np.tile(point, (count, 1)), matrices)

    def aligned(self, points: Floats, like: Floats) -> Floats:
        """Each of the (n, size) points in the copy that is nearest to the middle of those `like`."""
        middle, weights = self._middle(like[:: -(-len(like) // MOST_ROWS)])
        parts = np.array_split(points, min(len(points), 1 + points.size // BLOCK_VALUES))
        return np.vstack([self.changed(each, self._nearest(self._features(each), middle, weights)) for each in parts])

    def towards(self, points: Floats, other: Floats) -> Floats:
        """Each of the (n, size) points in the copy that is nearest to that one."""
        [target] = self._features(other[None])
        return self.changed(points, self._nearest(self._features(points), target, np.ones(target.shape[1])))

    def all_towards(self, points: Floats, other: Floats) -> Floats:
        """Points that are aligned, under the one change that takes their mean nearest to that point."""
        features, [target] = self._features(points), self._features(other[None])
        weights = 1 / (features.var(axis=0).mean(axis=0) + 1e-12)
        matrix = self._nearest(features.mean(axis=0)[None], target, weights)
        return self.changed(points, matrix.repeat(len(points), axis=0))

    def holds_back(self, chains: Floats) -> bool:
        """Whether some half of a chain has kept to one copy, where a free one would have passed through them all.

        Factors that turn freely average to zero, and mix slowly, so they always count as held back.
        """
        if self.kind == "rotated":
            return True
        halves = [half for chain in chains for half in np.array_split(chain[:: -(-len(chain) // MOST_ROWS)], 2)]
        [matrix], gaps = self.at_random(1, np.random.default_rng(0)), []
        for half in filter(len, halves):
            own, other = (
                self._features(each) for each in (half, self.changed(half, np.tile(matrix, (len(half), 1, 1))))
            )
            gaps.append(
                np.square(own.mean(axis=0) - other.mean(axis=0)) / (own.var(axis=0) + other.var(axis=0) + 1e-300)
            )
        return bool(np.mean(gaps, axis=0).max() > STUCK)

    def _columns(self, points: Floats) -> Iterator[tuple[Block, Floats]]:
        """What each array says of each component, (n, component, column). A square one says its diagonal."""
        for block in self.blocks:
            if block.axes and not block.names_one:
                values = np.moveaxis(
                    block.read(points), [1 + axis for axis in block.axes], range(1, 1 + len(block.axes))
                )
                for _ in block.axes[1:]:
                    values = np.einsum("nkk...->nk...", values)
                yield block, values.reshape(len(points), self.size, -1)

    def _features(self, points: Floats) -> Floats:
        return np.concatenate([values for _, values in self._columns(points)], axis=2)

    def _is_signed(self) -> Floats:
        point = np.zeros((1, 1 + max(block.positions.max() for block in self.blocks)))
        signs = [
            np.full(values.shape[2], block.is_signed and len(block.axes) == 1) for block, values in self._columns(point)
        ]
        return np.concatenate(signs, dtype=float) if self.kind != "relabelled" else np.zeros(sum(map(len, signs)))

    def _middle(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean of the features once they are aligned, and the weight of each column."""
        features = self._features(points)
        middle, spread = features[0], features.var(axis=(0, 1)) + 1e-12
        weights = 1 / spread
        for _ in range(ROUNDS):
            aligned = self._features(self.changed(points, self._nearest(features, middle, weights)))
            middle, weights = aligned.mean(axis=0), 1 / (aligned.var(axis=0).mean(axis=0) + 1e-3 * spread)
        return self._canonical(middle, weights), weights

    def _canonical(self, middle: Floats, weights: Floats) -> Floats:
        """One copy of it, whatever the seed: along the principal axes of the first array, or else in rising order."""
        if self.kind == "rotated":
            width = next(block.positions.size for block in self.blocks) // self.size
            middle = np.linalg.svd((first := middle[:, : max(width, self.size)]) @ first.T)[0].T @ middle
        if (is_signed := self._is_signed()).any():
            signed = (middle * is_signed)[:, : is_signed.argmax() + max(self.size, 8)]
            largest = np.take_along_axis(signed, np.abs(signed).argmax(axis=1)[:, None], 1)
            middle = np.where((largest < 0) & (is_signed > 0), -middle, middle)
        if self.kind == "rotated":
            return middle
        separations = middle.var(axis=0) * weights
        return np.asarray(middle[np.argsort(middle[:, np.argmax(separations >= separations.max() / 4)])])

    def _nearest(self, features: Floats, middle: Floats, weights: Floats) -> Floats:
        is_signed = self._is_signed()
        signed, plain = ((middle * weights * each) @ features.transpose(0, 2, 1) for each in (is_signed, 1 - is_signed))
        if self.kind == "rotated":
            left, _, right = np.linalg.svd(signed)
            return np.asarray(left @ right)
        closeness = np.abs(signed) + plain - (np.square(features) @ weights)[:, None] / 2
        picks = closeness.argmax(axis=2)
        for row in np.flatnonzero((np.sort(picks) != np.arange(self.size)).any(axis=1)):
            from scipy.optimize import linear_sum_assignment

            picks[row] = linear_sum_assignment(closeness[row], maximize=True)[1]
        return np.asarray(np.eye(self.size)[picks] * np.where(signed < 0, -1, 1))


def confirmed(candidate: Symmetry, points: Floats, log_density: Callable[[Floats], Floats]) -> Symmetry | None:
    """With the widest kind of change that leaves the density as it is at these points."""
    blocks, size = candidate.blocks, candidate.size
    kinds: list[Kind] = ["relabelled and reflected"] * any(each.is_signed for each in blocks)
    if all(each.is_signed and len(each.axes) == 1 for each in blocks):
        # A lone vector that is free to turn is a direction, and no set of factors.
        kinds = ["rotated", *kinds] if sum(each.positions.size for each in blocks) > size**2 + 1 else kinds
    random = np.random.default_rng(0)
    rows = np.resize(points, (TRIALS, points.shape[1]))
    heights = log_density(rows)
    for kind in [*kinds, "relabelled"][: None if size > 1 else -1]:
        symmetry = replace(candidate, kind=kind)
        others = log_density(symmetry.changed(rows, symmetry.at_random(len(rows), random)))
        if np.isfinite(heights).all() and np.allclose(others, heights, rtol=1e-11, atol=1e-8):
            return symmetry
    return None


def aligned(symmetries: Sequence[Symmetry], points: Floats, like: Floats | None = None) -> Floats:
    """Of (..., size). They are aligned with each other, or with other points that already are."""
    if not symmetries:
        return points
    rows = points.reshape(-1, points.shape[-1])
    with OneThread(), np.errstate(all="ignore"):
        for symmetry in symmetries:
            rows = symmetry.aligned(rows, rows if like is None else like.reshape(-1, rows.shape[1]))
    return rows.reshape(points.shape)


def aligned_with_widths(
    symmetries: Sequence[Symmetry], points: Floats, widths: Floats, like: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each width goes where its coordinate does, as some small steps from each point show."""
    steps = 1e-4 * widths * np.random.default_rng(0).choice([-1.0, 1.0], (TRIALS, *widths.shape))
    centres, *moved = aligned(symmetries, np.array([points, *(points + steps)]), like)
    return centres, np.maximum(1e4 * np.sqrt(np.square(moved - centres).mean(axis=0)), widths.min())

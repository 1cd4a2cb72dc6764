"""The curvature at a peak, from differences of the gradient, and the directions in which it has none."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.optimiser import Iterate
from ppl.inference.point.surface import Surface

# Curvatures are those of a matrix with a unit diagonal.
WEAK = 1e-4  # which is measured again, with more care
LEAST = 1e-12
LEAST_BY_ITERATION, ITERATIONS = 1e-7, 400


@dataclass(frozen=True)
class Curvature:
    scale: Floats  # (size,), with 0 for an entry that is held
    axes: Floats  # (rank, size), orthonormal in units of `scale`, the weakest first
    values: Floats  # (rank,), with 0 for those that are within their error of it

    @property
    def root(self) -> Floats:
        """One standard error along each axis that has some curvature."""
        firm = self.values != 0
        return np.asarray(self.axes[firm] * self.scale / np.sqrt(np.abs(self.values[firm, None])))

    @property
    def flat(self) -> Floats:
        return np.asarray(self.axes[self.values <= 0] * self.scale)


def _step(surface: Surface, here: Iterate, widths: Floats) -> float:
    """In widths: small, unless rounding would then swamp the differences."""
    furthest = np.divide(np.abs(here.position), widths, out=np.zeros_like(widths), where=widths > 0).max()
    return float(np.clip(np.sqrt(2e-16 * furthest + surface.objective.noise), 1e-4, 1e-2))


def dense(surface: Surface, here: Iterate, widths: Floats) -> Curvature:
    free, step = np.flatnonzero(widths), _step(surface, here, widths)
    steps = (
        here.position + np.maximum(step * widths, np.spacing(np.abs(here.position)))
    ) - here.position  # as they will be once rounded
    matrix = surface.bend(here, np.diag(steps)[free])[:, free] * np.outer(widths[free] / steps[free], widths[free])
    matrix = np.clip(np.nan_to_num(matrix), -1e100, 1e100)
    diagonal, scale = np.abs(matrix.diagonal()), widths.copy()
    factors = np.where(diagonal > WEAK, diagonal, 1) ** -0.5
    scale[free] *= factors
    values, vectors = np.linalg.eigh((matrix + matrix.T) * np.outer(factors, factors) / 2)
    axes = np.zeros((len(free), len(widths)))
    axes[:, free] = vectors.T
    if (weak := np.abs(values) < WEAK + 10 * step**2).any():
        rough = [
            surface.bend(here, h * axes[weak] * scale) @ (axes[weak] * scale).T / h
            for h in step * np.array([10, 20, 40])
        ]
        fine, coarse = (4 * rough[0] - rough[1]) / 3, (4 * rough[1] - rough[2]) / 3
        found, rotation = np.linalg.eigh(np.nan_to_num((fine + fine.T) / 2, posinf=0, neginf=0))
        # A ridge that curves has as much curvature as the gradient has size.
        error = np.linalg.norm((fine - coarse) @ rotation, axis=0) + np.abs(here.gradient * scale).max(initial=0)
        values[weak], axes[weak] = np.where(np.abs(found) > LEAST + 4 * error, found, 0), rotation.T @ axes[weak]
    order = np.argsort(values, kind="stable")
    return Curvature(scale, axes[order], values[order])


def weakest(surface: Surface, here: Iterate, widths: Floats) -> Curvature:
    """A flat axis, if there is one: it is what conjugate gradients leave of a random move as they undo it."""
    step = _step(surface, here, widths)

    def bend(move: Floats) -> Floats:
        length = step / np.linalg.norm(move)
        return np.asarray(widths * surface.bend(here, (length * widths * move)[None])[0] / length)

    move = surface.generator.standard_normal(len(widths)) * (widths > 0)
    direction = residual = -bend(move)
    for _ in range(ITERATIONS):
        if move @ move < 1e-6:
            break
        if -(move @ residual) < LEAST_BY_ITERATION * (move @ move):
            return Curvature(widths, move[None] / np.linalg.norm(move), np.zeros(1))
        image, before = bend(direction), residual @ residual
        if not direction @ image > 0:
            return Curvature(widths, direction[None] / np.linalg.norm(direction), np.zeros(1))
        length = before / (direction @ image)
        move, residual = move + length * direction, residual - length * image
        direction = residual + (residual @ residual) / before * direction
    return Curvature(widths, np.empty((0, len(widths))), np.empty(0))


def is_creased(surface: Surface, here: Iterate, widths: Floats) -> bool:
    """Whether the gradient jumps here, so that the curvature depends on the step that measures it."""
    move = _step(surface, here, widths) * widths * surface.generator.standard_normal(len(widths))
    near, far = widths * surface.bend(here, np.array([move, 10 * move]))
    return bool(np.abs(near - far / 10).max() > 0.1 * np.abs(near).max() + 1e-6 + 100 * surface.objective.noise)


def polished(surface: Surface, here: Iterate, root: Floats) -> Iterate:
    """Newton's steps, judged by the gradient, which still tells points apart once their values are equal."""
    for _ in range(8):
        pull = root @ here.gradient
        there = surface.at(here.position + pull @ root)
        is_better = np.linalg.norm(root @ there.gradient) < np.linalg.norm(pull) / 2
        if not is_better or there.value < here.value - 100 * surface.rounding(here):
            break
        here = there
    return here

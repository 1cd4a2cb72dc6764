"""Chains in which compiled updates redraw some coordinates, and NUTS moves the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.inference.conditionals import FIRST_WIDTH, Conditionals, Update
from ppl.inference.kernels.chains import OPERATIONS_PER_CYCLE, Chains, Draws
from ppl.inference.protocols import Run

MOST_THINNING = 64
DRAW_WORK = 1e7  # thinning stops short of spending more on one draw
MEMORY = 0.25  # the correlation of one draw with the next, which thinning aims for


class Alternation(Chains):
    """`size`, the metric and draws with gradients cover the coordinates that NUTS moves. All else covers them all."""

    def __init__(self, model: Conditionals, run: Run, count: int, thin: int | None) -> None:
        """With no `thin`, the warm-up finds how many rounds make a draw."""
        self._may_thin = thin is None
        self.moving = np.flatnonzero(~model.redrawn).astype(np.int64)
        super().__init__("nuts", model, run, count, size=len(self.moving))
        self._updates: list[Sequence[Update]] = [model.updates() for _ in range(count)]
        self._whole, length = model.size, max([model.size + 1, *(each.length for each in self._updates[0])])
        # For each chain: the model's result, the whole vector with what the updates tune, and the updates' result.
        self._buffers = np.zeros((count, 1 + model.size + 2 * length + 8))
        self._joint, results = np.split(self._buffers[:, 1 + model.size :], [length], axis=1)
        rows = [
            [(each.address, each.workspace.ctypes.data, each.length, result.ctypes.data) for each in updates]
            for updates, result in zip(self._updates, results, strict=True)
        ]
        self._table = np.array(rows, dtype=np.int64)
        self._price = round(model.update_cost / OPERATIONS_PER_CYCLE / self.step_work)  # in calls of the model

        records = self.records
        records["joint"], records["joint_size"] = [each.ctypes.data for each in self._joint], model.size
        records["updates"], records["update_count"] = [each.ctypes.data for each in self._table], len(rows[0])
        records["moving"], records["update_evaluations"] = self.moving.ctypes.data, self._price
        records["thinning"] = thin or 1
        self._evaluations_per_draw = (thin or 1) * (self._price + 1 + 9.0 * bool(self.size))
        records["seed"] = np.random.default_rng([count, run.seed]).integers(2**63, size=count)

    @property
    def sweeps(self) -> int:
        return int(self.records["stream"].sum()) // max(1, len(self._updates[0]))

    @property
    def gradients(self) -> int:
        return self.evaluations - self.sweeps * self._price if self.size else 0

    def move_to(self, points: Floats) -> None:
        self._joint[:, : self._whole], self._joint[:, self._whole + 1 :] = points, FIRST_WIDTH
        super().move_to(points[:, self.moving])

    def advance(self, length: int, stage: str, *, gradients: bool = False, points: Floats | None = None) -> Draws:
        whole = np.empty((self.count, length, self._whole))
        draws = super().advance(length, stage, gradients=gradients, points=whole)
        if not self.size:
            draws.statistics["step_size"] = 1  # there are no steps, but the warm-up takes their log
        if gradients:
            if self._may_thin and len(draws) >= 20 and len(self.moving) < self._whole:
                self._thin(draws.points)
            return replace(draws, points=draws.points[:, :, self.moving])
        brinks = draws.points[draws.statistics["diverging"]].sum(axis=0)
        brinks[self.moving] = draws.brinks
        return replace(draws, brinks=brinks)

    def check(self) -> None:
        for updates in self._updates:
            for update in updates:
                update.check()
        super().check()

    def _thin(self, window: Floats) -> None:
        """Rounds are cheap beside keeping and judging draws, so take enough for the slowest coordinate to forget."""
        with np.errstate(all="ignore"):
            centred = window - window.mean(axis=(0, 1))
            squares = centred * centred
            total = squares.sum(axis=(0, 1))
            correlations = 1 - (np.diff(window, axis=1) ** 2).sum(axis=(0, 1)) / (2 * total)
            # The correlation of a coordinate that seldom moves rests on few draws.
            noise = 3 * np.sqrt(np.einsum("cdi,cdi->i", squares, squares) * (1 - correlations**2)) / total
            memory = np.clip(np.nan_to_num(correlations - noise).max(), MEMORY, MEMORY**0.25)
        now = int(self.records["thinning"][0])
        affordable = now * DRAW_WORK * self.count / self.work_per_draw
        wanted = round(now * np.log(MEMORY) / np.log(memory))
        self.records["thinning"] = max(now, int(min(wanted, affordable, MOST_THINNING)))

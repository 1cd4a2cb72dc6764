"""A set of chains: the memory that a kernel works in, and the threads that run it."""

import ctypes
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from ppl.arrays import AnyArray, Floats
from ppl.inference.kernels import loader
from ppl.inference.kernels.layout import CHAIN, ENTRIES, HEADER, HISTORY, LANES, POSITION, STATES, STATISTICS
from ppl.inference.protocols import Density, Run, available_cores
from ppl.inference.shape import Shape
from ppl.native.capsules import numpy_sampler
from ppl.native.storage import aligned

MAX_DEPTH = 20
# Work is counted in rough processor cycles, of which a core has a few thousand million in a second.
OPERATIONS_PER_CYCLE = 8  # of those that `Density.cost` counts
SLICE_WORK = 1e9  # between two reports of progress
THREAD_WORK = 1e7  # less is not worth handing to threads

# A generator's own `ctypes` gives the same pointer, but builds three function objects first.
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


Metric = Shape  # a guess at the posterior's, with no `inner`


@dataclass(frozen=True)
class Draws:
    points: Floats  # (chain, draw, size)
    statistics: AnyArray  # (chain, draw) of `STATISTICS`
    brinks: Floats  # (size,): the sum of the last positions reached before divergences
    gradients: Floats | None = None

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def followed_by(self, more: "Draws") -> "Draws":
        points, statistics = np.hstack([self.points, more.points]), np.hstack([self.statistics, more.statistics])
        return Draws(points, statistics, self.brinks + more.brinks)


class Chains:
    """Each chain has its own random stream and memory, so the number of threads cannot change a draw."""

    def __init__(self, kernel: str, density: Density, run: Run, count: int, *, size: int | None = None) -> None:
        self.run, self.count, self.size = run, count, density.size if size is None else size
        self._entry = loader.entry(kernel, run)
        self._width = width = -(-self.size // LANES) * LANES
        self._needs_gradient = kernel != "metropolis" and self.size > 0
        self._generators = [np.random.SFC64([ENTRIES.index(kernel), chain, run.seed]) for chain in range(count)]
        self._discrete = density.discrete.astype(float)
        vectors = 2 + 3 * (MAX_DEPTH + 2) if kernel == "nuts" else 4 + 2 * HISTORY
        self._memory = aligned(count * (STATES * (HEADER + 4 * width) + vectors * width)).reshape(count, -1)
        self._evaluations_per_draw = 10.0

        self.records = records = np.zeros(count, CHAIN)
        self._addresses = _rows(records)
        self.aim_at(density)
        records["generator"] = [_capsule_pointer(each.capsule, b"BitGenerator") for each in self._generators]
        records["uniform"] = numpy_sampler("random_standard_uniform")
        records["normals"] = numpy_sampler("random_standard_normal_fill")
        records["memory"], records["discrete"] = _rows(self._memory), self._discrete.ctypes.data
        records["size"], records["width"] = self.size, width

    @property
    def evaluations(self) -> int:
        return sum(self.records["evaluations"].tolist())

    @property
    def work(self) -> float:
        return self.evaluations * self.step_work

    @property
    def work_per_draw(self) -> float:
        """For one draw from every chain, going by the latest."""
        return self.count * self._evaluations_per_draw * self.step_work

    def aim_at(self, density: Density) -> None:
        """Sample this density from now on. It has as many coordinates as the last."""
        self.density = density
        self._models = [density.kernel(gradient=self._needs_gradient) for _ in range(self.count)]
        self.records["model"] = [model.address for model in self._models]
        self.records["workspace"] = [model.workspace.ctypes.data for model in self._models]
        self.step_work = density.cost / OPERATIONS_PER_CYCLE + 250 + 7 * self._width  # a call, and our share

    def move_to(self, points: Floats) -> None:
        first = HEADER + POSITION * self._width
        self._memory[:, first : first + self.size] = points

    def use(self, metric: Metric) -> None:
        rank = len(metric.widths)
        self.metric, self._metric_rows = metric, aligned((2 + rank) * self._width).reshape(2 + rank, self._width)
        self._metric_rows[0, : self.size] = metric.scale
        self._metric_rows[1, :rank] = metric.widths - 1
        self._metric_rows[2:, : self.size] = metric.directions
        first, row = self._metric_rows.ctypes.data, self._metric_rows.strides[0]
        records = self.records
        records["scale"], records["stretches"], records["directions"] = first, first + row, first + 2 * row
        records["rank"] = rank

    def advance(self, length: int, stage: str, *, gradients: bool = False, points: Floats | None = None) -> Draws:
        """Make that many draws in each chain, or fewer if the run is stopped."""
        records = self.records
        points = np.empty((self.count, length, self.size)) if points is None else points
        slopes = np.empty((self.count, length, self.size)) if gradients else None
        statistics, brinks = np.zeros((self.count, length), STATISTICS), np.zeros((self.count, self._width))
        records["points"], records["statistics"], records["brinks"] = _rows(points), _rows(statistics), _rows(brinks)
        records["gradients"] = 0 if slopes is None else _rows(slopes)
        records["done"] = done = 0
        while done < length and not self.run.stop.is_set():
            before = self.evaluations
            count = min(length - done, max(4, int(SLICE_WORK / self.work_per_draw)))
            records["until"] = done + count
            self._call(count)
            self.check()
            self._evaluations_per_draw = max(1.0, (self.evaluations - before) / (count * self.count))
            done = min(records["done"].tolist())
            self.run.progress(stage, done, length)
        slopes = None if slopes is None else slopes[:, :done]
        return Draws(points[:, :done], statistics[:, :done], brinks.sum(axis=0)[: self.size], slopes)

    def check(self) -> None:
        """Raise any fatal fault that the chains have met."""
        for model in self._models:
            model.check()

    def _call(self, count: int) -> None:
        # Nothing can stop a call in this thread, so its worst case must be short too.
        most_evaluations = 2 ** int(self.records["max_depth"][0]) * max(1, int(self.records["thinning"][0]))
        worst = count * self.count * most_evaluations * self.step_work
        if count * self.work_per_draw < THREAD_WORK and worst < 2 * SLICE_WORK and not self._models[0].calls_out:
            for address in self._addresses:
                self._entry(address)
            return
        with ThreadPoolExecutor(min(self.run.cores, self.count)) as threads:
            calls = [threads.submit(self._run_chain, chain) for chain in range(self.count)]
            try:
                while wait(calls, timeout=0.1).not_done and not self.run.stop.is_set():
                    for call in filter(Future.done, calls):
                        call.result()  # a failure stops the other chains
            finally:
                if not all(call.done() for call in calls):
                    self.records["stop"] = 1
        for call in calls:
            call.result()

    def _run_chain(self, chain: int) -> None:
        # A helper spins while it waits, so each must have a real core.
        spare = max(0, min(self.run.cores, available_cores()) - self.count)
        with self._models[chain].helped_by(len(range(chain, spare, self.count))):
            self._entry(self._addresses[chain])


def _rows(array: AnyArray) -> list[int]:
    first, stride = array.ctypes.data, array.strides[0]
    return [first + row * stride for row in range(len(array))]

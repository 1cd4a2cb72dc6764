"""A model with a simulator in Python, as ABC sees it.

Such a simulation is never run twice: it may be slow, may ignore its generator, or may depend on the rest of a batch.
"""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import compile_for, split
from ppl.api.views.simulator import FEATURES, LOG_LIKELIHOOD, SimulatorView
from ppl.arrays import Floats, Ints
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.ir.names import owner
from ppl.passes import likelihood_free
from ppl.passes.structure import python_simulators

if TYPE_CHECKING:
    from ppl.api.compiled import Function

BLOCK = 256  # the simulations in one call of a batched function
BLOCK_STREAMS = 0x3C6EF372FE94F82B  # sets the random numbers of a block apart from those of its proposals


class ExternalView(SimulatorView):
    @property
    def external(self) -> "ExternalView":
        return self

    @cached_property
    def block(self) -> int:
        return BLOCK if any(call.batch for call, _ in python_simulators(self._model)) else 1

    @property
    def carried(self) -> int:
        return self._simulation.source.size(self._simulation.source.outputs)

    def simulate(self, points: Floats, seed: int, numbers: Ints, give_up: float = math.inf) -> Floats:
        if self.block == 1:
            rows = self._run(points, Streams(seed, numbers), self.faults)
        else:
            rows = np.empty((len(points), self.carried))
            for start in range(0, len(points), self.block):
                some = slice(start, start + self.block)
                streams = Streams(seed ^ BLOCK_STREAMS, numbers[some], keyed=False)
                rows[some] = self._run(points[some], streams, self.faults)
        return np.hstack([rows[:, FEATURES + np.flatnonzero(self._compared)], rows])

    def unpack(self, carried: Floats) -> tuple[Floats, dict[str, Floats]]:
        log_likelihood = carried[:, LOG_LIKELIHOOD]
        return np.where(log_likelihood < np.inf, log_likelihood, -np.inf), self._unknowns_in(carried)

    def replay(self, points: Floats, seed: int, numbers: Ints) -> dict[str, Floats]:
        names = list(dict.fromkeys(map(owner, self._layout.arrays)))
        function = self._compiled.function("named", partial(likelihood_free.named, self._model, self._layout, names))
        return split(function(points, FaultLog(), Streams(seed, numbers, keyed=False)), names, function.source.shapes)

    @cached_property
    def _simulation(self) -> "Function":
        # Only the NumPy target brings all the rows of a block to a call at once.
        return super()._simulation if self.block == 1 else compile_for("numpy", self._routine())

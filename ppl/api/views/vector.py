"""What the views that see the unknowns as one vector have in common."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import Compiled, compile_for
from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.inference.protocols import Coordinate
from ppl.ir.model import Equations
from ppl.ir.names import owner
from ppl.ir.statements import Routine
from ppl.passes.layout import Layout
from ppl.results.quantities import Quantity, element_name

if TYPE_CHECKING:
    from ppl.api.compiled import Function

PRIOR_STREAMS = 0x5BD1E9955BD1E995  # sets the seed of prior draws apart from that of simulations


class View:
    """Each fit has a view of its own, so that it counts its own faults. The views that it leads to share the count."""

    def __init__(
        self,
        model: Equations,
        layout: Layout,
        dimensions: Mapping[str, Dimension],
        compiled: Compiled,
        faults: FaultLog | None = None,
    ) -> None:
        self._model, self._layout, self._dimensions, self._compiled = model, layout, dimensions, compiled
        self.size, self.discrete = layout.size, layout.discrete
        self.faults = FaultLog() if faults is None else faults

    def coordinate(self, position: int) -> Coordinate:
        part, index = self._layout.locate(position)
        name = owner(part)
        variable = self._model.variables[name]
        labels = Quantity.of(variable).labels(self._dimensions)
        flat = int(np.ravel_multi_index(index, variable.shape)) if index else 0
        return Coordinate(name, element_name(name, labels, flat), variable.place)

    @cached_property
    def positions(self) -> dict[str, Ints]:
        arrays = self._layout.arrays
        owners = np.repeat([owner(part) for part in arrays], [len(free.discrete) for free in arrays.values()])
        return {name: np.flatnonzero(owners == name) for name in map(owner, arrays)}

    def _starts(self, make: Callable[[], Routine], count: int, seed: int) -> Floats | None:
        """From a routine that draws the vector from the prior. None if the prior cannot be drawn from."""

        def compiled() -> "Function | None":
            try:
                return compile_for(self._compiled.target, make())
            except ModelError as error:
                if error.code == "cannot-simulate":
                    return None
                raise

        if (function := self._compiled.kept("starts", compiled)) is None:
            return None
        return function(np.empty((count, 0)), FaultLog(), Streams(seed ^ PRIOR_STREAMS, np.arange(count), keyed=False))


def or_impossible(log_density: Floats) -> Floats:
    return np.where(log_density < np.inf, log_density, -np.inf)

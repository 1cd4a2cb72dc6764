"""What the views that see the unknowns as one vector have in common."""

from collections.abc import Mapping

import numpy as np

from ppl.api.compiled import Compiled
from ppl.arrays import Floats
from ppl.data.dataset import Dimension
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Coordinate
from ppl.ir.model import Equations, owner
from ppl.passes.layout import Layout

PRIOR_STREAMS = 0x5BD1E9955BD1E995  # sets the seed of prior draws apart from that of simulations


class View:
    """Each fit has a view of its own, so that it counts its own faults."""

    def __init__(
        self, model: Equations, layout: Layout, dimensions: Mapping[str, Dimension], compiled: Compiled
    ) -> None:
        self._model, self._layout, self._dimensions, self._compiled = model, layout, dimensions, compiled
        self.size, self.discrete = layout.size, layout.discrete
        self.faults = FaultLog()

    def coordinate(self, position: int) -> Coordinate:
        part, index = self._layout.locate(position)
        name = owner(part)
        variable = self._model.variables[name]
        axes = [self._dimensions[each].labels if each else None for each in variable.dimensions]
        labels = ",".join(str(each[at] if each else at) for each, at in zip(axes, index, strict=True))
        return Coordinate(name, f"{name}[{labels}]" if index else name, variable.place)


def or_impossible(log_density: Floats) -> Floats:
    return np.where(log_density < np.inf, log_density, -np.inf)

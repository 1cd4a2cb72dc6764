"""What can be checked of a program before there are any data: its names, types and named shapes."""

from collections.abc import Mapping, Sequence

import numpy as np

from ppl.arrays import Floats
from ppl.check.context import Host
from ppl.check.program import check
from ppl.data.dataset import Dimension, Nested, Request
from ppl.errors import Error, Place
from ppl.ir.model import Variable
from ppl.syntax import nodes

STAND_IN_SIZE = 6
WHATEVER_THE_DATA = {
    *("unknown-name", "wrong-type", "wrong-shape", "wrong-arguments", "axis-mismatch", "label-as-number"),
    *("defined-twice", "misplaced", "recursion", "not-a-distribution", "not-implemented"),
}


class _StandIn:
    """Data of the declared types and made-up sizes."""

    def __init__(self) -> None:
        self._dimensions: dict[str, Dimension] = {}

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        return self._dimensions.setdefault(dimension.name, dimension)

    def dimension(self, name: str, place: Place) -> Dimension:
        return self.declare(Dimension(name, STAND_IN_SIZE), place)

    def read(self, request: Request, default: Nested | None) -> Floats:
        shape = [self.dimension(a, request.place).size if isinstance(a, str) else a for a in request.axes]
        value = 0 if request.labels_of else STAND_IN_SIZE if request.kind == "int" and not shape else 1
        return np.broadcast_to(float(value), shape)

    def absence(self, request: Request) -> Exception:
        raise AssertionError("everything is given")


def check_without_data(modules: Sequence[nodes.Module], host: Host) -> Mapping[str, Variable]:
    """The variables, at made-up sizes. There are none if the made-up data do not suit the program."""
    try:
        return check(modules, _StandIn(), host).equations.variables
    except Error as error:
        if error.code in WHATEVER_THE_DATA:
            raise
        return {}

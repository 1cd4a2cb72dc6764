"""Draws from a model's prior, and data from those."""

import warnings
from collections.abc import Mapping

import numpy as np

from ppl.api.compiled import Target, compile_for, split
from ppl.arrays import AnyArray, Floats
from ppl.errors import ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.ir.cost import cost
from ppl.ir.model import Equations
from ppl.memory import reserve
from ppl.passes import routines
from ppl.passes.structure import python_simulators
from ppl.results.quantities import in_own_type

TRIES_FOR_EACH, PYTHON_TRIES = 10_000, 64
BATCH_WORK = 2e7  # Ctrl-C is heard between batches


def simulate(
    model: Equations, count: int, seed: int, fixed: Mapping[str, Floats], target: Target
) -> dict[str, AnyArray]:
    """Rejected simulations are drawn again, so the result is conditional on every `observe`."""
    names = [name for name, variable in model.variables.items() if variable.role not in ("input", "hidden")]
    if not model.variables:
        return {}
    routine = routines.simulated(model, fixed, names)
    width = routine.size(routine.outputs)
    reserve(3 * 8.0 * count * width, f"{count:,} simulations")
    is_batched = any(procedure.batch for procedure, _ in python_simulators(model))
    function, faults = compile_for("numpy" if is_batched else target, routine), FaultLog()
    largest_batch = max(1, int(BATCH_WORK / (cost(routine.body) + 10 * width)))
    batches: list[Floats] = []
    tried = accepted = 0
    while accepted < count:
        is_broken = not accepted and tried >= PYTHON_TRIES and faults.errors()[0][0].code == "simulator-failed"
        if is_broken or tried >= TRIES_FOR_EACH * (accepted + 10):
            error, _ = faults.errors()[0]
            message = f"{tried - accepted:,} of {tried:,} simulations were rejected: {error.message}"
            raise ModelError(error.code, message, error.place, error.hint)
        numbers = tried + np.arange(min(max(count - accepted, tried), largest_batch))
        rows = function(np.empty((len(numbers), 0)), faults, Streams(seed, numbers, keyed=False))
        batches.append(rows[rows[:, 0] == 1])
        tried, accepted = tried + len(rows), accepted + len(batches[-1])
    for error, rejected in faults.errors():
        if error.code != "zero-probability":
            warnings.warn(
                f"{error.place}: {rejected:,} of {tried:,} simulations were rejected: {error.message}", stacklevel=3
            )
    arrays = split(np.concatenate(batches)[:count], routine.outputs, routine.shapes)
    return {name: in_own_type(arrays[name], model.variables[name].kind) for name in names}

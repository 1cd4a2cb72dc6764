"""Computes a fit's other variables from the ones that it holds, the same each time they are asked for."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import compile_for, quickest_target, split
from ppl.arrays import Floats, Ints
from ppl.errors import InferenceError, Unsuitable
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.ir.model import Equations
from ppl.passes.fitted import completion

if TYPE_CHECKING:
    from ppl.api.compiled import Function

# These set the random numbers of each stage apart from each other, and from those of the method.
STATE_STREAMS, PREDICTION_STREAMS = 0x2545F4914F6CDD1D, 0x1B03738712FAD5C9
BLOCK_VALUES = 2**22


class Completion:
    """Arrays here have one leading axis, over the draws."""

    def __init__(self, model: Equations, at_hand: Collection[str], maximise: bool = False) -> None:
        self._model, self._at_hand, self._maximise = model, list(at_hand), maximise
        self._derivations: dict[tuple[str, int], Function | None] = {}
        self._groups: dict[int, Function] = {}

    def variable(self, name: str, draws: Mapping[str, Floats], seed: int, numbers: Ints) -> Floats:
        if function := self._derivation(name, draws, len(numbers)):
            return _run(function, draws, Streams(seed, numbers, keyed=False))[name]
        values = np.empty((len(numbers), *self._model.variables[name].shape))
        groups = self._undrawn.needed_by(name)
        routines = [each.source for each in (self._states, *map(self._group, groups))]
        step = max(1, BLOCK_VALUES // max(1, sum(each.size(each.shapes) for each in routines)))
        for start in range(0, len(numbers), step):
            rows = slice(start, start + step)
            block = {key: each[rows] for key, each in draws.items()}
            block |= self._drawn(groups, block, seed, numbers[rows])
            values[rows] = block[name] if name in block else self.variable(name, block, seed, numbers[rows])
        return values

    def unknowns(self, draws: Mapping[str, Floats], seed: int, numbers: Ints) -> dict[str, Floats]:
        """Those that were summed out or left for later."""
        return self._drawn(range(len(self._undrawn.groups)), draws, seed, numbers)

    def _drawn(self, groups: Iterable[int], draws: Mapping[str, Floats], seed: int, numbers: Ints) -> dict[str, Floats]:
        states = _run(self._states, draws, Streams(seed ^ STATE_STREAMS, numbers))
        found: dict[str, Floats] = {}
        for group in groups:
            streams = Streams(seed ^ (PREDICTION_STREAMS * (group + 1) % 2**63), numbers)
            found |= _run(self._group(group), {**draws, **states}, streams)
        return found

    def _group(self, group: int) -> "Function":
        if group not in self._groups:
            self._groups[group] = compile_for("native", self._undrawn.routine(group))
        return self._groups[group]

    def _derivation(self, name: str, at_hand: Collection[str], runs: int) -> "Function | None":
        if (key := (name, len(at_hand))) not in self._derivations:
            routine = completion.derived(self._model, name, at_hand)
            self._derivations[key] = compile_for(quickest_target(routine, runs), routine) if routine else None
        return self._derivations[key]

    @cached_property
    def _states(self) -> "Function":
        try:
            routine = completion.states(self._model, self._at_hand, self._maximise)
        except Unsuitable as unsuitable:
            message = f"this fit has marginal probabilities and no draws: {unsuitable.obstacle.reason}"
            hint = "ask for `mean` or `probabilities` of an unknown, or fit with `gibbs` for draws"
            raise InferenceError("no-draws", message, unsuitable.obstacle.place, hint) from None
        # What is random is always native, since each target has streams of its own.
        return compile_for(quickest_target(routine, 1) if self._maximise else "native", routine)

    @cached_property
    def _undrawn(self) -> completion.Undrawn:
        return completion.Undrawn(self._model, self._at_hand, self._states.source.outputs)


def _run(function: "Function", arrays: Mapping[str, Floats], streams: Streams) -> dict[str, Floats]:
    routine, runs, faults = function.source, len(streams.numbers), FaultLog()
    columns = [arrays[name].reshape(runs, routine.size([name])) for name in routine.inputs]
    outputs = function(np.hstack([np.empty((runs, 0)), *columns]), faults, streams)
    for error, _ in faults.errors():
        raise error
    return split(outputs, routine.outputs, routine.shapes)

"""Runs a continuation for each draw of a fit."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy.sparse import csr_array

from ppl.api.compiled import compile_for, quickest_target
from ppl.api.prediction.sources import Elements, Patched, Source
from ppl.arrays import Floats, Ints
from ppl.errors import ModelError, OptionError, Unsuitable
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.ir.cost import cost
from ppl.ir.statements import Call, Noise, parts
from ppl.memory import reserve
from ppl.passes.prediction.continuation import Continuation

BLOCK_VALUES, BLOCK_WORK = 2**22, 2e8  # Ctrl-C is heard between blocks
RETRIED_AT_ONCE, IDLE_ROUNDS = 512, 20
REPEATS_WORK = 3e9


class Step:
    def __init__(self, continuation: Continuation, runs: int, faults: FaultLog) -> None:
        routine = continuation.routine
        self._taken, self._given, self._faults = continuation.taken, continuation.given, faults
        inside = list(parts(routine.body))
        self.is_random = any(isinstance(part, Noise) for part in inside)
        self.cost = cost(routine.body, masks=routine.constants) + 4 * routine.size([*routine.inputs, *routine.outputs])
        is_batched = any(isinstance(part, Call) and part.procedure.batch for part in inside)
        # What is random is always native, since each target has streams of its own.
        target = "numpy" if is_batched else "native" if self.is_random else quickest_target(routine, runs)
        self._function, self._width = compile_for(target, routine), routine.size(routine.outputs)
        self._block = max(1, int(min(BLOCK_VALUES / (routine.size(routine.inputs) + 1), BLOCK_WORK / self.cost)))

    def __call__(self, source: Source, rows: Ints, random: np.random.Generator) -> Patched:
        """The source, with the wanted elements drawn. The rows count from 0."""
        reserve(32.0 * len(rows) * self._width, "the predictions")
        outputs = np.empty((len(rows), self._width))
        for block in np.array_split(rows, math.ceil(len(rows) / self._block)):
            columns = [source(name, offsets, block) for name, offsets in self._taken.items()]
            outputs[block] = self._until_accepted(np.hstack([np.empty((len(block), 0)), *columns]), random)
        patches, start = {}, 1
        for name, offsets in self._given.items():
            patches[name], start = Elements(offsets, outputs[:, start : start + len(offsets)]), start + len(offsets)
        return Patched(source, patches)

    def _until_accepted(self, inputs: Floats, random: np.random.Generator) -> Floats:
        """A run that fails is drawn again from the same draw of the fit."""
        faults = FaultLog()

        def run(rows: Floats) -> Floats:
            return self._function(rows, faults, Streams(int(random.integers(2**63)), np.arange(len(rows)), keyed=False))

        outputs, idle = run(inputs), 0
        while len(failed := np.flatnonzero(outputs[:, 0] != 1)):
            if not self.is_random or idle == IDLE_ROUNDS:
                error, _ = faults.errors()[0]
                message = f"some of the fit's draws give no prediction: {error.message}"
                raise ModelError(error.code, message, error.place, error.hint)
            again = np.repeat(failed, max(1, min(RETRIED_AT_ONCE, self._block) // len(failed)))
            tried = run(inputs[again])
            accepted = tried[:, 0] == 1
            outputs[again[accepted]], idle = tried[accepted], 0 if accepted.any() else idle + 1
        self._faults.add(faults.tallies())
        return outputs


def affordable(cost_of_a_run: float, runs: int, least: int, most: int) -> int:
    """How many times over. It rests on a count of operations, so one seed gives one result on any machine."""
    return int(np.clip(REPEATS_WORK / (1 + cost_of_a_run * runs), least, most))


def streams(seed: int, purpose: int) -> Callable[[int], np.random.Generator]:
    """A generator for each repeat."""
    return lambda repeat: np.random.default_rng([seed, purpose, repeat])


def totals_by(groups: Ints, terms: Floats, count: int) -> Floats:
    """(draw, group), from (draw, term). A term that is NaN was not computed, and adds nothing."""
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))
    return np.asarray(members @ np.where(np.isnan(terms), 0, terms).T).T


@contextmanager
def refusing(hint: str | None = None) -> Iterator[None]:
    """Tells the user why a pass does not apply."""
    try:
        yield
    except Unsuitable as unsuitable:
        raise OptionError("cannot-predict", unsuitable.obstacle.reason, unsuitable.obstacle.place, hint) from None

"""Simulations at the workers of an executor. Machine code cannot travel, so each worker compiles the program once."""

import copy
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from ppl.api.compiled import Target, usable
from ppl.api.views.simulator import SimulatorView
from ppl.arrays import Floats
from ppl.errors import Error, InferenceError, OptionError
from ppl.evaluate.faults import FaultLog, Tally

if TYPE_CHECKING:
    from ppl.api.model import Model

POLL_SECONDS = 0.05
KEPT_FITS = 4  # whose compiled simulators a worker holds

Answer = tuple[Floats, tuple[Tally, ...], float]  # the rows, their faults and the seconds that they took

_simulators: dict[str, SimulatorView] = {}
_lock = threading.Lock()


class Workforce:
    """The executor stays the caller's, and is not shut down."""

    def __init__(self, executor: object, model: "Model", target: Target, faults: FaultLog) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, Executor):
            wanted = "a `concurrent.futures.Executor` or a Dask client"
            raise OptionError("bad-option", f"`executor` must be {wanted}, not {executor!r}")
        self._executor, self._faults, self._token = executor, faults, uuid.uuid4().hex
        with _blaming("the program's Python functions cannot be sent to the workers"):
            program = model.program
            self._recipe = cloudpickle.dumps((program.sources, model.dataset, program.functions, usable(target)))

    def simulate(self, calls: Sequence[tuple[Any, ...]], check: Callable[[], None]) -> tuple[list[Floats], float]:
        answers: dict[int, Answer] = {}
        pending: dict[Future[Answer | None], int] = {}

        def submit(position: int, recipe: bytes | None) -> None:
            with _blaming("the executor took no work"):
                pending[self._executor.submit(_simulate, self._token, recipe, calls[position])] = position

        try:
            for position in range(len(calls)):
                submit(position, None)
            while pending:
                done = wait(pending, POLL_SECONDS, FIRST_COMPLETED).done
                check()
                for future in done:
                    with _blaming("a worker failed"):
                        position, answer = pending.pop(future), future.result()
                    if answer is None:  # that worker is new to this fit
                        submit(position, self._recipe)
                    else:
                        answers[position] = answer
        finally:
            for future in pending:
                future.cancel()
        parts, tallies, seconds = zip(*(answers[position] for position in range(len(calls))), strict=True)
        self._faults.add(each for some in tallies for each in some)
        return list(parts), sum(seconds)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:
        hint = "each worker needs this release of PML, and the packages that the functions import"
        raise InferenceError("executor-failed", f"{what}: {type(error).__name__}: {error}", hint=hint) from error


def _simulate(token: str, recipe: bytes | None, arguments: tuple[Any, ...]) -> Answer | None:
    """What a worker runs. None asks for the recipe."""
    with _lock:
        if token not in _simulators:
            if recipe is None:
                return None
            _simulators[token] = _built(recipe)
            for old in list(_simulators)[:-KEPT_FITS]:
                del _simulators[old]
        simulator = copy.copy(_simulators[token])
    simulator.faults, began = FaultLog(), time.perf_counter()
    return simulator.simulate(*arguments), simulator.faults.tallies(), time.perf_counter() - began


def _built(recipe: bytes) -> SimulatorView:
    from ppl.api.program import restore

    sources, dataset, functions, target = pickle.loads(recipe)
    if usable(target) != target:  # its random streams would not be those that the fit replays
        raise InferenceError("executor-failed", "a worker cannot run native code", hint="set `target` to `numpy`")
    simulator = restore(sources, dataset, functions).simulator(target)
    simulator.simulate(np.empty((0, simulator.size)), 0, np.empty(0, dtype=int))  # so that its copies are compiled
    return simulator

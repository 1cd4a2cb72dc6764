"""A model's work at an executor's workers. Machine code cannot travel, so each worker compiles the program once."""

import copy
import math
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import cloudpickle
import numpy as np

from ppl.api.compiled import Target, usable
from ppl.arrays import Floats
from ppl.errors import Error, InferenceError, OptionError
from ppl.evaluate.faults import FaultLog, Tally

if TYPE_CHECKING:
    from ppl.api.model import Model

POLL_SECONDS = 0.05
KEPT_JOBS = 4  # whose compiled models a worker holds

Answer = TypeVar("Answer")  # never None
Simulated = tuple[Floats, tuple[Tally, ...], float]  # the rows, their faults and the seconds that they took

_jobs: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()


class Workforce(Generic[Answer]):
    """Each worker makes its job from the model once, by `prepare`. The executor is not shut down."""

    def __init__(self, executor: object, model: "Model", prepare: Callable[["Model"], Callable[..., Answer]]) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, Executor):
            wanted = "a `concurrent.futures.Executor` or a Dask client"
            raise OptionError("bad-option", f"`executor` must be {wanted}, not {executor!r}")
        self._executor, self._token = executor, uuid.uuid4().hex
        with _blaming("the program's Python functions cannot be sent to the workers"):
            program = model.program
            self._recipe = cloudpickle.dumps((program.sources, model.dataset, program.functions, prepare))

    def map(
        self, calls: Sequence[tuple[Any, ...]], check: Callable[[], None] = lambda: None, ahead: float = math.inf
    ) -> Generator[Answer, None, None]:
        """The job's answer to each, in order, with up to `ahead` sent at a time. While it waits, it calls `check`."""
        answers: dict[int, Answer] = {}
        unsent = deque(range(len(calls)))
        pending: dict[Future[Answer | None], int] = {}

        def submit(position: int, recipe: bytes | None) -> None:
            with _blaming("the executor took no work"):
                pending[self._executor.submit(_answer, self._token, recipe, calls[position])] = position

        def collect() -> None:
            while unsent and len(pending) < ahead:
                submit(unsent.popleft(), None)
            done = wait(pending, POLL_SECONDS, FIRST_COMPLETED).done
            check()
            for future in sorted(done, key=pending.__getitem__):
                with _blaming("a worker failed"):
                    position, answer = pending.pop(future), future.result()
                if answer is None:  # that worker is new to this job
                    submit(position, self._recipe)
                else:
                    answers[position] = answer

        try:
            for position in range(len(calls)):
                while position not in answers:
                    collect()
                yield answers.pop(position)
        finally:
            for future in pending:
                future.cancel()


class RemoteSimulator:
    def __init__(self, executor: object, model: "Model", target: Target, faults: FaultLog) -> None:
        self._workforce, self._faults = Workforce(executor, model, partial(_simulating, usable(target))), faults

    def simulate(self, calls: Sequence[tuple[Any, ...]], check: Callable[[], None]) -> tuple[list[Floats], float]:
        parts, tallies, seconds = zip(*self._workforce.map(calls, check), strict=True)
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


def _answer(token: str, recipe: bytes | None, arguments: tuple[Any, ...]) -> Any:
    """What a worker runs. None asks for the recipe."""
    with _lock:
        if token not in _jobs:
            if recipe is None:
                return None
            _jobs[token] = _built(recipe)
            for old in list(_jobs)[:-KEPT_JOBS]:
                del _jobs[old]
        job = _jobs[token]
    return job(*arguments)


def _built(recipe: bytes) -> Any:
    from ppl.api.program import restore

    sources, dataset, functions, prepare = pickle.loads(recipe)
    return prepare(restore(sources, dataset, functions))


def _simulating(target: Target, model: "Model") -> Callable[..., Simulated]:
    def simulate(*arguments: Any) -> Simulated:
        own, began = copy.copy(simulator), time.perf_counter()
        own.faults = FaultLog()
        return own.simulate(*arguments), own.faults.tallies(), time.perf_counter() - began

    if usable(target) != target:  # its random streams would not be those that the fit replays
        raise InferenceError("executor-failed", "a worker cannot run native code", hint="set `target` to `numpy`")
    simulator = model.simulator(target)
    simulator.simulate(np.empty((0, simulator.size)), 0, np.empty(0, dtype=int))  # so that its copies are compiled
    return simulate

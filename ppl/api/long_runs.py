"""What a long fit needs: a time limit, checkpoints, and a check that a saved fit can be resumed."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.api.compiled import Target
from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted, setting_on_interrupt
from ppl.api.saved import open_fit
from ppl.arrays import Floats
from ppl.data.dataset import Dataset
from ppl.errors import DataError, Error, InferenceError, OptionError
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Run
from ppl.results.atomic import check_writable
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.api.model import Model
    from ppl.api.witness import Call, Witness

FilePath = str | os.PathLike[str]

QUIET_SECONDS = 2.0  # the least time between checkpoints, and before the first
WORK_TO_SAVING = 30  # and the least, as a multiple of the time that the last one took


def until_stopped(work: Callable[[Run], Posterior], run: Run, timeout: float | None) -> tuple[Posterior, bool]:
    """The result, and whether Ctrl-C was pressed. That sets `run.stop`, and so does the end of the time."""
    stop, expired, has_begun = run.stop, threading.Event(), threading.Event()

    def progress(stage: str, done: float, total: float | None) -> None:
        if done:
            has_begun.set()
        run.progress(stage, done, total)

    def expire() -> None:
        if not stop.is_set():
            expired.set()
            stop.set()

    timer = threading.Timer(min(timeout or 0, threading.TIMEOUT_MAX), expire)
    try:
        if timeout is not None:
            timer.start()
        with setting_on_interrupt(stop, has_begun):
            posterior = work(replace(run, progress=progress))
    except InferenceError:
        if expired.is_set():
            message = f"the `timeout` of {timeout:g} s ran out before there were any draws"
            raise InferenceError("timed-out", message, hint="give the fit more time") from None
        if stop.is_set():
            raise Interrupted(None) from None
        raise
    finally:
        timer.cancel()
    if expired.is_set() and posterior.interrupted:
        cure = "Go on from this fit with `resume`." if posterior.state else "Give it more time."
        cost, *rest = posterior.problems or ("The fit had not finished.",)  # a method says first what a stop cost it
        posterior = replace(posterior, problems=(f"The `timeout` of {timeout:g} s ran out. {cost} {cure}", *rest))
    return posterior, stop.is_set() and not expired.is_set()


class Checkpoints:
    """The clock decides only which are saved. A run goes on from any of them to the same answer."""

    def __init__(
        self, destination: FilePath | Callable[[Fit], None], as_fit: Callable[[Posterior], Fit], resumed: Fit | None
    ) -> None:
        if not callable(destination):
            check_writable(_path("checkpoint", destination, "a function"))
            _check_expendable(Path(destination).expanduser(), resumed)
        self._destination, self._as_fit = destination, as_fit
        self._due = time.monotonic() + QUIET_SECONDS

    def offer(self, so_far: Callable[[], Posterior | None]) -> None:
        if (began := time.monotonic()) >= self._due and (posterior := so_far()):
            self._save(self._as_fit(posterior))
            ended = time.monotonic()
            self._due = ended + max(QUIET_SECONDS, WORK_TO_SAVING * (ended - began))

    def close(self, fit: Fit) -> None:
        """A file ends up with the fit that is returned."""
        if not callable(self._destination):
            self._save(fit)

    def _save(self, fit: Fit) -> None:
        try:
            self._destination(fit) if callable(self._destination) else fit.save(self._destination)
        except Error as error:  # a full disk must not end the run
            warnings.warn(f"no checkpoint was saved: {error.message}", stacklevel=2)


def _check_expendable(path: Path, resumed: Fit | None) -> None:
    """A script that is run again after a crash must not replace its hours of work with two seconds of it."""
    if not path.exists() or not path.stat().st_size:
        return
    try:
        there = open_fit(path)
    except DataError:
        hint, what = "choose another path", "a file that is no readable fit"
    else:
        if resumed and _identity(there) == _identity(resumed) and _same(there.dataset, resumed.dataset):
            return
        hint = "choose another path, or delete the file" + ", or go on from it with `resume`" * (not resumed)
        what = f"an earlier fit{', which is unfinished' * there.posterior.interrupted}"
    raise OptionError("bad-option", f"`checkpoint` would overwrite {path}, {what}", hint=hint)


def _identity(fit: Fit) -> tuple[object, ...]:
    return list(fit.sources.values()), fit.method, fit.seed, fit.options


def witness_of(model: "Model", target: Target, executor: object, run: Run) -> "Witness":
    """For a program with Python functions. A run that resumes is refused if they have changed."""
    from ppl.api.witness import Witness

    def simulate(calls: "list[Call]") -> list[Floats]:
        if executor is None:
            return [simulator.simulate(*call) for call in calls]
        from ppl.api.remote import RemoteSimulator  # the functions may run only there

        return RemoteSimulator(executor, model, target, FaultLog()).simulate(calls, run.check)[0]

    simulator, earlier = model.simulator(target), (run.resume or {}).get("witness") or ()
    witness = Witness(simulator.external.block if simulator.external else 1, earlier)
    if earlier and witness.sees_a_change(simulate):
        names = " or ".join(f"`{name}`" for name in model.program.externs)
        hint = "give the functions that it began with, or fit again without `resume`"
        raise _refusal(f"the Python function {names} has changed, since the same simulations give other results", hint)
    return witness


def to_resume(resume: Fit | FilePath, model: "Model", asked: Mapping[str, Any]) -> Fit:
    """The earlier fit, if it is of this model and agrees with each setting that is not None."""
    fit = resume if isinstance(resume, Fit) else open_fit(_path("resume", resume, "a fit"))
    state = fit.posterior.state or {}
    if list(fit.sources.values()) != list(model.program.sources.values()):
        raise _refusal("it is a fit of another program")
    if not _same(fit.dataset, model.dataset):
        raise _refusal("it is a fit of other data")
    if fit.posterior.interrupted and not state:
        raise OptionError("cannot-resume", f"a fit by `{fit.method}` cannot be resumed", hint="fit again")
    had = {"method": fit.method, "seed": fit.seed, "target": state.get("target", asked["target"]), **fit.options}
    for name, value in asked.items():
        if value is not None and value != had.get(name):
            raise _refusal(f"its `{name}` was {had.get(name, 'not set')}, and not {value}")
    return fit


def _same(left: Dataset, right: Dataset) -> bool:
    return (
        left.dimensions == right.dimensions
        and left.arrays.keys() == right.arrays.keys()
        and all(np.array_equal(values, right.arrays[name], equal_nan=True) for name, values in left.arrays.items())
    )


def _refusal(why: str, hint: str | None = None) -> Error:
    hint = hint or "give the program, the data and the settings that it began with, or fit again without `resume`"
    return OptionError("cannot-resume", f"the fit cannot be resumed: {why}", hint=hint)


def _path(option: str, value: object, other: str) -> FilePath:
    if not isinstance(value, str | os.PathLike):
        raise OptionError("bad-option", f"`{option}` must be a path or {other}, not {value!r}")
    return value

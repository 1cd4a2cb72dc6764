"""A fit from the command line: its progress is shown, and it is saved and summarised even if it is interrupted."""

import itertools
import os
import signal
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.cli.output import Status, as_typed, show, strict_json, tell
from ppl.cli.progress import Progress, progress_bar
from ppl.errors import Error, printable


def see_through(
    make_fit: Callable[[Progress | None, Callable[[Fit], None]], Fit], arguments: Namespace, source: str
) -> Status:
    """`make_fit` may save as it goes by the function that it is given. Only a finished fit replaces another's file."""
    out, spare, checkpoints = arguments.out, _place_for_unfinished(arguments, source), set[str]()

    def checkpoint(fit: Fit) -> None:
        fit.save(spare)
        checkpoints.add(spare)

    try:
        with progress_bar() as progress:
            fit = make_fit(progress, checkpoint)
    except Interrupted as interruption:
        if interruption.fit is None:
            raise
        _rescue(interruption.fit, spare)
        with suppress(KeyboardInterrupt):
            _print(interruption.fit, arguments)
        return Status.INTERRUPTED
    try:
        if fit.posterior.interrupted and spare != out and (out or fit.posterior.state):
            _rescue(fit, spare)
        else:
            _save(fit, arguments, source)
            for path in checkpoints - {out}:
                Path(path).expanduser().unlink(missing_ok=True)
        _print(fit, arguments)
    except KeyboardInterrupt:
        _rescue(fit, spare)
        return Status.INTERRUPTED
    return Status.of(fit.problems)


def _place_for_unfinished(arguments: Namespace, source: str) -> str:
    """`--out` if nothing there would be lost, or else a fresh name: beside that, or after `source`."""
    out: str | None = arguments.out
    if out is not None and (out == getattr(arguments, "resume", None) or not Path(out).expanduser().exists()):
        return out
    stem = Path(source).stem if out is None else Path(out).expanduser().with_suffix("")
    return _fresh_name(f"{stem}-interrupted")


def _fresh_name(stem: str) -> str:
    names = (f"{stem}{f'-{number}' * (number > 1)}.nc" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _save(fit: Fit, arguments: Namespace, source: str) -> None:
    try:
        if arguments.out is not None:
            fit.save(arguments.out)
    except Error:
        with suppress(Error):
            fit.save(path := _fresh_name(f"{Path(source).stem}-rescued"))
            tell(f"the fit is saved in {printable(path)} instead")
        _print(fit, arguments)  # the figures, at least, outlive a full disk
        raise


def _print(fit: Fit, arguments: Namespace) -> None:
    if not arguments.json:
        show([f"{fit.summary()}\n"])
        return
    result = {
        "method": fit.method,
        "reason": fit.reason,
        "seed": fit.seed,
        "summary": fit.summary(),
        "log_evidence": fit.log_evidence,
        "diagnostics": fit.diagnostics,
        "problems": fit.problems,
    }
    show([strict_json(result)])


def _rescue(fit: Fit, path: str) -> None:
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # people press Ctrl-C twice
    try:
        fit.save(path)
        tell(f"interrupted: the work so far is saved in {printable(path)}")
        if fit.posterior.state:
            tell(f"to go on, add: --resume {as_typed([path])}")
    except Error as error:
        tell(str(error))
    finally:
        signal.signal(signal.SIGINT, handler)

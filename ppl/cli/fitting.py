"""A fit from the command line: its progress is shown, and it is saved and summarised even if it is interrupted."""

import itertools
import os
import shlex
import signal
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.cli.output import Status, show, strict_json, tell
from ppl.cli.progress import Progress, progress_bar
from ppl.errors import Error, printable


def see_through(make_fit: Callable[[Progress | None], Fit], arguments: Namespace, source: str) -> Status:
    """With no `--out`, unfinished work goes to a fresh file that is named after `source`."""
    try:
        with progress_bar() as progress:
            fit = make_fit(progress)
    except Interrupted as interruption:
        if interruption.fit is None:
            raise
        _rescue(interruption.fit, arguments.out, source)
        with suppress(KeyboardInterrupt):
            _print(interruption.fit, arguments)
        return Status.INTERRUPTED
    if arguments.out is None and fit.posterior.state:
        _rescue(fit, None, source)
    try:
        _save(fit, arguments)
        _print(fit, arguments)
    except KeyboardInterrupt:
        _rescue(fit, arguments.out, source)
        return Status.INTERRUPTED
    return Status.of(fit.problems)


def _save(fit: Fit, arguments: Namespace) -> None:
    try:
        if arguments.out is not None:
            fit.save(arguments.out)
    except Error:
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


def _rescue(fit: Fit, out: str | None, source: str) -> None:
    path = out or _fresh_name(Path(source).stem)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # people press Ctrl-C twice
    try:
        fit.save(path)
        tell(f"interrupted: the work so far is saved in {printable(path)}")
        if fit.posterior.state:
            tell(f"to go on, add: --resume {printable(shlex.quote(path))}")
    except Error as error:
        tell(str(error))
    finally:
        signal.signal(signal.SIGINT, handler)


def _fresh_name(stem: str) -> str:
    names = (f"{stem}-interrupted{f'-{number}' * (number > 1)}.nc" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

"""`ppl fit`: fit, save and summarise."""

import itertools
import os
import signal
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.cli.files import open_model
from ppl.cli.output import Status, show, strict_json, tell
from ppl.cli.progress import progress_bar
from ppl.errors import Error, printable


def run(arguments: Namespace) -> Status:
    model = open_model(arguments)
    settings = {"seed": arguments.seed, "cores": arguments.cores, "target": arguments.target}
    try:
        with progress_bar() as progress:
            fit = model.fit(arguments.method, progress=progress, **settings, **arguments.options)
    except Interrupted as interruption:
        if interruption.fit is None:
            raise
        _rescue(interruption.fit, arguments)
        with suppress(KeyboardInterrupt):
            _print(interruption.fit, arguments)
        return Status.INTERRUPTED
    try:
        _save(fit, arguments)
        _print(fit, arguments)
    except KeyboardInterrupt:
        _rescue(fit, arguments)
        return Status.INTERRUPTED
    return Status.PROBLEMS if fit.problems else Status.DONE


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


def _rescue(fit: Fit, arguments: Namespace) -> None:
    path = arguments.out or _fresh_name(Path(arguments.model).stem)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # people press Ctrl-C twice
    try:
        fit.save(path)
        tell(f"interrupted: the work so far is saved in {printable(path)}")
    except Error as error:
        tell(str(error))
    finally:
        signal.signal(signal.SIGINT, handler)


def _fresh_name(stem: str) -> str:
    names = (f"{stem}-interrupted{f'-{number}' * (number > 1)}.nc" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

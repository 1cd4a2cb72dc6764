"""A fit from the command line: its progress is shown, and it is saved and summarised even if it is interrupted."""

import itertools
import os
import signal
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted, replacing_handlers
from ppl.cli.output import Status, as_typed, show, strict_json, tell
from ppl.cli.progress import Progress, progress_bar
from ppl.errors import Error, printable


@replacing_handlers(signal.SIG_DFL, signal.default_int_handler)  # so `kill` and a closed terminal act as Ctrl-C
def see_through(
    make_fit: Callable[[Progress | None, Callable[[Fit], None]], Fit], arguments: Namespace, source: str
) -> Status:
    """`make_fit` may save as it goes by the function that it is given. Only a finished fit replaces another's file."""
    out, spare = arguments.out, _Spare(arguments, source)
    try:
        with progress_bar() as progress:
            fit = make_fit(progress, spare.save)
    except Interrupted as interruption:
        if interruption.fit is None:
            raise
        _rescue(interruption.fit, spare)
        with suppress(KeyboardInterrupt):
            _print(interruption.fit, arguments)
        return Status.INTERRUPTED
    try:
        if fit.posterior.interrupted and (spare.path != out if out else fit.posterior.state):
            _rescue(fit, spare)
        else:
            _save(fit, arguments, source)
            if spare.path and spare.path != out:
                Path(spare.path).unlink(missing_ok=True)
        _print(fit, arguments)
    except KeyboardInterrupt:
        _rescue(fit, spare)
        return Status.INTERRUPTED
    return Status.of(fit.problems)


class _Spare:
    """For unfinished work: `--out` if nothing there would be lost, or else a fresh file beside it or after `source`."""

    def __init__(self, arguments: Namespace, source: str) -> None:
        out: str | None = arguments.out
        is_free = out and (out == getattr(arguments, "resume", None) or not Path(out).expanduser().exists())
        self.path = out if is_free else None
        self._stem = Path(source).stem if out is None else Path(out).expanduser().with_suffix("")

    def save(self, fit: Fit) -> None:
        if self.path:
            fit.save(self.path)
        else:
            self.path = _save_afresh(fit, f"{self._stem}-interrupted")


def _save_afresh(fit: Fit, stem: str) -> str:
    """The name is taken by making its file, since a cluster stops many jobs at once."""
    path = next(filter(_is_ours, (f"{stem}{f'-{number}' * (number > 1)}.nc" for number in itertools.count(1))))
    try:
        fit.save(path)
    except BaseException:
        with suppress(OSError):
            Path(path).unlink()
        raise
    return path


def _is_ours(path: str) -> bool:
    try:
        Path(path).touch(exist_ok=False)
    except OSError:  # unless the name is taken, the save will say why
        return not os.path.lexists(path)
    return True


def _save(fit: Fit, arguments: Namespace, source: str) -> None:
    try:
        if arguments.out is not None:
            fit.save(arguments.out)
    except Error:
        with suppress(Error):
            path = _save_afresh(fit, f"{Path(source).stem}-rescued")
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


@replacing_handlers(signal.default_int_handler, signal.SIG_IGN)  # people press Ctrl-C twice
def _rescue(fit: Fit, spare: _Spare) -> None:
    try:
        spare.save(fit)
    except Error as error:
        tell(str(error))
        return
    tell(f"interrupted: the work so far is saved in {printable(str(spare.path))}")
    if fit.posterior.state:
        tell(f"to go on, add: --resume {as_typed([str(spare.path)])}")

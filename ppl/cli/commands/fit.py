"""`ppl fit`: fit, save and summarise."""

import itertools
import os
import shlex
import signal
import sys
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.api.model import Model
from ppl.cli.arguments import Parser, add_model, add_seed, value_of
from ppl.cli.cluster import client_of
from ppl.cli.files import open_model
from ppl.cli.output import Status, show, strict_json, tell
from ppl.cli.progress import progress_bar
from ppl.errors import Error, printable
from ppl.inference.methods import METHODS


def add_arguments(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("--method", default="auto", help="how to fit; auto, the default, picks and says why")
    add_seed(parser)
    parser.add_argument("--cores", type=int, metavar="N", help="the most cores to use; all by default")
    parser.add_argument("--target", default="native", help="native, the default, or numpy")
    parser.add_argument("--out", metavar="FILE", help="save the fit as NetCDF; ABC saves as it goes")
    parser.add_argument("--timeout", type=value_of, metavar="SECONDS", help="stop then, with the draws so far")
    parser.add_argument("--resume", metavar="FILE", help="go on with an unfinished ABC fit")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="simulate on this Dask cluster")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def run(arguments: Namespace) -> Status:
    arguments.out = arguments.resume if arguments.out is None else arguments.out
    model = open_model(arguments)
    settings = {name: getattr(arguments, name) for name in ("seed", "cores", "target", "timeout", "resume")}
    settings["checkpoint"] = (lambda fit: fit.save(arguments.out)) if _saves_as_it_goes(model, arguments) else None
    try:
        # What a user's function prints must not get into the table or the JSON.
        with client_of(arguments.scheduler) as client, progress_bar() as progress, redirect_stdout(sys.stderr):
            fit = model.fit(arguments.method, progress=progress, executor=client, **settings, **arguments.options)
    except Interrupted as interruption:
        if interruption.fit is None:
            raise
        _rescue(interruption.fit, arguments)
        with suppress(KeyboardInterrupt):
            print_fit(interruption.fit, arguments)
        return Status.INTERRUPTED
    if arguments.out is None and fit.posterior.state:
        _rescue(fit, arguments)
    try:
        _save(fit, arguments)
        print_fit(fit, arguments)
    except KeyboardInterrupt:
        _rescue(fit, arguments)
        return Status.INTERRUPTED
    return Status.PROBLEMS if fit.problems else Status.DONE


def _saves_as_it_goes(model: Model, arguments: Namespace) -> bool:
    if arguments.out is None or arguments.resume is not None:
        return arguments.out is not None
    name = arguments.method
    with suppress(Error):  # the fit will raise it, after any that comes first
        name = model.choice(arguments.options)[0] if name == "auto" else name
    return name in METHODS and "checkpoint" in METHODS[name].heeds


def _save(fit: Fit, arguments: Namespace) -> None:
    try:
        if arguments.out is not None:
            fit.save(arguments.out)
    except Error:
        print_fit(fit, arguments)  # the figures, at least, outlive a full disk
        raise


def print_fit(fit: Fit, arguments: Namespace) -> None:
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
        if fit.posterior.state:
            tell(f"to go on, add: --resume {printable(shlex.quote(path))}")
    except Error as error:
        tell(str(error))
    finally:
        signal.signal(signal.SIGINT, handler)


def _fresh_name(stem: str) -> str:
    names = (f"{stem}-interrupted{f'-{number}' * (number > 1)}.nc" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

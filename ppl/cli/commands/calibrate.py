"""`ppl calibrate`: simulation-based calibration of a model and a method, or of those of a saved fit."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.cli.arguments import Parser, add_data, add_functions, add_seed, value_of
from ppl.cli.files import open_model, open_saved
from ppl.cli.functions import with_functions
from ppl.cli.output import Status, show, strict_json, tell
from ppl.cli.progress import progress_bar
from ppl.errors import OptionError
from ppl.workflow.calibration import ROUNDS, CalibrationInterrupted, calibrate
from ppl.workflow.calibration_result import plot_format


def add_arguments(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL|FIT", help="a .pml file, or a saved fit with its method and options")
    add_data(parser)
    add_functions(parser)
    parser.add_argument("--method", help="how to fit; by default that of the fit, or else auto")
    parser.add_argument("--rounds", type=value_of, default=ROUNDS, metavar="N", help=f"data sets; {ROUNDS} by default")
    parser.add_argument("--only", action="append", metavar="NAME", help="judge this variable alone; repeatable")
    add_seed(parser)
    parser.add_argument("--cores", type=int, metavar="N", help="the most cores to use; all by default")
    parser.add_argument("--out", metavar="FILE", help="plot the ranks in a .png or .svg file")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def run(arguments: Namespace) -> Status:
    subject, status = _subject(arguments), None
    if arguments.out is not None:
        plot_format(arguments.out)
    for name in arguments.options.keys() & {"model", "names"}:
        raise OptionError("usage", f"there is no option `--{name}`", hint="see `ppl calibrate --help`")
    settings = {"rounds": arguments.rounds, "names": arguments.only, "seed": arguments.seed, "cores": arguments.cores}
    try:
        with progress_bar() as progress, redirect_stdout(sys.stderr):  # a user's function may print
            result = calibrate(subject, arguments.method, progress=progress, **settings, **arguments.options)
    except CalibrationInterrupted as interruption:
        result, status = interruption.calibration, Status.INTERRUPTED
        tell(f"interrupted after {result.rounds:,} rounds")
    show([strict_json(result.to_dict()) if arguments.json else f"{result}\n"])
    if arguments.out is not None:
        result.plot(arguments.out)
    return status or (Status.DONE if result.passed else Status.PROBLEMS)


def _subject(arguments: Namespace) -> Model | Fit:
    if Path(arguments.model).suffix == ".pml":
        return open_model(arguments)
    if arguments.data or arguments.set:
        raise OptionError("usage", "a saved fit has its own data", hint="leave out --data and --set")
    return with_functions(open_saved(arguments, arguments.model), arguments.model, arguments)

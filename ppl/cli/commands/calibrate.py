"""`ppl calibrate`: simulation-based calibration of a model and a method, or of those of a saved fit."""

from argparse import Namespace

from ppl.cli.arguments import Parser, value_of
from ppl.cli.files import open_subject
from ppl.cli.flags import add_cores, add_json, add_only, add_out, add_seed, add_subject
from ppl.cli.output import Status, show, strict_json, tell
from ppl.cli.progress import progress_bar
from ppl.errors import OptionError
from ppl.workflow.calibration import ROUNDS, CalibrationInterrupted, calibrate
from ppl.workflow.calibration.result import plot_format


def add_arguments(parser: Parser) -> None:
    add_subject(parser, "a .pml file, or a saved fit with its method and options")
    parser.add_argument("--method", help="how to fit; by default that of the fit, or else auto")
    parser.add_argument("--rounds", type=value_of, default=ROUNDS, metavar="N", help=f"data sets; {ROUNDS} by default")
    add_only(parser)
    add_seed(parser)
    add_cores(parser)
    add_out(parser, "plot the ranks in a .png or .svg file")
    add_json(parser)


def run(arguments: Namespace) -> Status:
    subject, status = open_subject(arguments), None
    if arguments.out is not None:
        plot_format(arguments.out)
    for name in arguments.options.keys() & {"model", "names"}:
        raise OptionError("usage", f"there is no option `--{name}`", hint="see `ppl calibrate --help`")
    settings = {"rounds": arguments.rounds, "names": arguments.only, "seed": arguments.seed, "cores": arguments.cores}
    try:
        with progress_bar() as progress:
            result = calibrate(subject, arguments.method, progress=progress, **settings, **arguments.options)
    except CalibrationInterrupted as interruption:
        result, status = interruption.calibration, Status.INTERRUPTED
        tell(f"interrupted after {result.rounds:,} rounds")
    show([strict_json(result.to_dict()) if arguments.json else f"{result}\n"])
    if arguments.out is not None:
        result.plot(arguments.out)
    return status or Status.of(result.findings)

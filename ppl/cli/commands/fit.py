"""`ppl fit`: fit, save and summarise."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.cli.arguments import Parser, value_of
from ppl.cli.cluster import client_of
from ppl.cli.files import open_model
from ppl.cli.fitting import see_through
from ppl.cli.flags import add_cores, add_json, add_model, add_out, add_seed
from ppl.cli.output import Status
from ppl.cli.progress import Progress
from ppl.errors import Error
from ppl.inference.methods import METHODS


def add_arguments(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("--method", default="auto", help="how to fit; auto, the default, picks and says why")
    add_seed(parser)
    add_cores(parser)
    parser.add_argument("--target", default="native", help="native, the default, or numpy")
    add_out(parser, "save the fit as NetCDF; ABC saves as it goes")
    parser.add_argument("--timeout", type=value_of, metavar="SECONDS", help="stop then, with the draws so far")
    parser.add_argument("--resume", metavar="FILE", help="go on with an unfinished ABC fit")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="simulate on this Dask cluster")
    add_json(parser)


def run(arguments: Namespace) -> Status:
    arguments.out = arguments.resume if arguments.out is None else arguments.out
    model = open_model(arguments)
    settings = {name: getattr(arguments, name) for name in ("seed", "cores", "target", "timeout", "resume")}

    def fit(progress: Progress | None, checkpoint: Callable[[Fit], None]) -> Fit:
        settings["checkpoint"] = checkpoint if _saves_as_it_goes(model, arguments) else None
        with client_of(arguments.scheduler) as client:
            return model.fit(arguments.method, progress=progress, executor=client, **settings, **arguments.options)

    return see_through(fit, arguments, arguments.model)


def _saves_as_it_goes(model: Model, arguments: Namespace) -> bool:
    if arguments.out is None or arguments.resume is not None:
        return arguments.out is not None
    name = arguments.method
    with suppress(Error):  # the fit will raise it, after any that comes first
        name = model.choice(arguments.options)[0] if name == "auto" else name
    return name in METHODS and "checkpoint" in METHODS[name].heeds

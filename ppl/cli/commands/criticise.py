"""`ppl criticise`: predictive checks of a model or a saved fit, and a fit's sensitivity to its priors."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

from ppl.cli.arguments import Parser, add_data, add_functions, add_seed, value_of
from ppl.cli.files import open_model, open_saved
from ppl.cli.functions import with_functions
from ppl.cli.output import Status, show, strict_json
from ppl.errors import Error, OptionError
from ppl.inference.options import checked
from ppl.results.table import Table
from ppl.workflow.checks import posterior_check, prior_check
from ppl.workflow.findings import Findings
from ppl.workflow.sensitivity import sensitivity

TITLES = {"prior": "prior predictive check", "posterior": "posterior predictive check", "sensitivity": "sensitivity"}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("model", metavar="FIT|MODEL", help="a saved fit, or a .pml file for the prior check alone")
    add_data(parser)
    add_functions(parser)
    parser.add_argument("--draws", type=value_of, metavar="N", help="how many simulations; up to 2,000 by default")
    add_seed(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")


def run(arguments: Namespace) -> Status:
    checks, problems = _checks(arguments)
    done: dict[str, Findings] = {}
    skipped: dict[str, Error] = {}
    for name, check in checks.items():
        try:
            with redirect_stdout(sys.stderr):  # what a user's function prints must not get into the tables
                done[name] = check()
        except Error as error:
            skipped[name] = error
    if not done:
        raise next(iter(skipped.values()))
    findings = [finding for each in done.values() for finding in each.findings]
    if arguments.json:
        results = {name: each.to_dict() for name, each in done.items()}
        reasons = {name: error.message for name, error in skipped.items()}
        show([strict_json({**results, "skipped": reasons, "findings": findings, "problems": problems})])
    else:
        notes = [f"No {TITLES[name]}: {'; '.join(filter(None, [e.message, e.hint]))}." for name, e in skipped.items()]
        tables = [*(replace(each, problems=[]).table() for each in done.values()), Table([], [], [], notes, problems)]
        show(["\n\n".join(filter(None, (each.text() for each in tables))), "\n"])
    return Status.PROBLEMS if findings or problems else Status.DONE


def _checks(arguments: Namespace) -> tuple[dict[str, Callable[[], Findings]], list[str]]:
    """Those that apply, and the problems of any fit."""
    given = {name: value for name in ("draws", "seed") if (value := getattr(arguments, name)) is not None}
    options = {name: checked(name, value, int) for name, value in given.items()}
    if Path(arguments.model).suffix == ".pml":
        return {"prior": partial(prior_check, open_model(arguments), **options)}, []
    if arguments.data or arguments.set:
        hint = "to score other data, use `ppl predict --score`"
        raise OptionError("usage", "a saved fit has its own data, and takes no --data or --set", hint=hint)
    fit = with_functions(open_saved(arguments, arguments.model), arguments.model, arguments)
    return {
        "prior": partial(prior_check, fit, **options),
        "posterior": partial(posterior_check, fit, **options),
        "sensitivity": partial(sensitivity, fit),
    }, fit.problems

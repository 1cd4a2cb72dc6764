"""`ppl criticise`: predictive checks of a model or a saved fit, and a fit's sensitivity to its priors."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ppl.api.fit import Fit
from ppl.cli.arguments import Parser, value_of
from ppl.cli.files import open_subject
from ppl.cli.flags import add_json, add_seed, add_subject
from ppl.cli.output import Status, show, strict_json
from ppl.errors import Error
from ppl.inference.options import checked
from ppl.results.table import Table
from ppl.workflow.criticism.checks import posterior_check, prior_check
from ppl.workflow.criticism.findings import Findings
from ppl.workflow.criticism.sensitivity import sensitivity

TITLES = {"prior": "prior predictive check", "posterior": "posterior predictive check", "sensitivity": "sensitivity"}


def add_arguments(parser: Parser) -> None:
    add_subject(parser, "a saved fit, or a .pml file for the prior check alone")
    parser.add_argument("--draws", type=value_of, metavar="N", help="how many simulations; up to 2,000 by default")
    add_seed(parser)
    add_json(parser)


def run(arguments: Namespace) -> Status:
    checks, problems = _checks(arguments)
    done: dict[str, Findings] = {}
    skipped: dict[str, Error] = {}
    for name, check in checks.items():
        try:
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
    return Status.of([*findings, *problems])


def _checks(arguments: Namespace) -> tuple[dict[str, Callable[[], Findings]], list[str]]:
    """Those that apply, and the problems of any fit."""
    given = {name: value for name in ("draws", "seed") if (value := getattr(arguments, name)) is not None}
    options = {name: checked(name, value, int) for name, value in given.items()}
    if not isinstance(fit := open_subject(arguments), Fit):
        return {"prior": partial(prior_check, fit, **options)}, []
    return {
        "prior": partial(prior_check, fit, **options),
        "posterior": partial(posterior_check, fit, **options),
        "sensitivity": partial(sensitivity, fit),
    }, fit.problems

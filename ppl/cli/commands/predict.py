"""`ppl predict`: replicates, new rows, forecasts and interventions from a saved fit, or scores of held-out rows."""

from argparse import Namespace

from ppl.cli.arguments import Parser, value_of
from ppl.cli.flags import add_out
from ppl.cli.output import Status
from ppl.cli.questions import add_changes, add_question, answer, changes_of, open_question
from ppl.errors import OptionError


def add_arguments(parser: Parser) -> None:
    add_question(parser)
    add_changes(parser)
    parser.add_argument("--score", action="store_true", help="score the outcomes in the data, and flag outliers")
    add_out(parser, "write the table as CSV too")
    parser.add_argument("--draws", type=value_of, metavar="N", help="how many draws; as many as the fit has by default")
    parser.add_argument("--each-draw", action="store_true", help="write every draw to --out, in place of the table")


def run(arguments: Namespace) -> Status:
    if arguments.score and any(getattr(arguments, key) for key in ("change", "since", "afresh", "draws", "each_draw")):
        raise OptionError("usage", "--score takes none of --change, --since, --afresh, --draws and --each-draw")
    if arguments.each_draw and arguments.out is None:
        raise OptionError("usage", "--each-draw needs a file to write to", hint="add `--out draws.csv`")
    asked = {**changes_of(arguments), "draws": arguments.draws}
    fit, sources, values = open_question(arguments)
    if arguments.score:
        scores = fit.log_predictive(*sources, seed=arguments.seed, **values)
        facts = {"total": scores.total, "outliers": scores.outliers, "summary": scores.by_element()}
        return answer(arguments, scores, {"seed": scores.seed, **facts, "notes": scores.notes}, scores.problems)
    prediction = fit.predict(*sources, seed=arguments.seed, **asked, **values)  # type: ignore[arg-type]
    facts = {"seed": prediction.seed, "summary": prediction.summary(), "notes": prediction.notes}
    return answer(
        arguments, prediction, facts, prediction.problems, prediction.draw_rows() if arguments.each_draw else None
    )

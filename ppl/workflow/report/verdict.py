"""Whether to believe a fit: the method's checks of itself, and then the checks of the model."""

from collections.abc import Mapping, Sequence
from functools import partial

from ppl.api.fit import Fit
from ppl.display.markup import Markup, joined, prose, tag
from ppl.display.page import attempt, paragraph
from ppl.errors import OptionError
from ppl.inference.methods import Answer, answer_of
from ppl.workflow.criticism import checks
from ppl.workflow.criticism.findings import Findings
from ppl.workflow.criticism.sensitivity import sensitivity
from ppl.workflow.report.predictive import affordable_replicates, observed
from ppl.workflow.report.words import table_of

FEWEST_REPLICATES = 40  # that the report can afford, for it to run a check that takes 200 or more
MEANINGS: dict[Answer | None, str] = {
    "exact": "The posterior was computed exactly.",
    "chains": "The draws come from Markov chains, which must agree and be long enough.",
    "weighed": "The draws began as draws from the prior, and were weighed by the data.",
    "abc": (
        "The posterior is approximate: it rests on simulations that came near the data, without matching them exactly."
    ),
    "synthetic": "The posterior is approximate: it treats summaries of simulated data as normally distributed.",
    "approximate": "The posterior is approximate: a simpler distribution stands in for it, and may be too narrow.",
    "beliefs": "The probabilities come from belief propagation, which is approximate where the model has loops.",
    "point": "This is a single best estimate, and no posterior. Any standard errors come from the curvature there.",
}


def check_model(fit: Fit) -> dict[str, Findings | Markup]:
    """What each check found, or why it was not made. With no data, there is nothing to hold the model to."""
    if not observed(fit):
        return {}
    makers = {"No predictive check": _predictive_check, "No check of the priors": sensitivity}
    return {what: attempt(what, partial(make, fit)) for what, make in makers.items()}


def verdict(fit: Fit, found: Mapping[str, Findings | Markup]) -> Markup:
    meaning = MEANINGS.get(answer_of(fit.method), "")
    if fit.problems:
        boxes = [_box("bad", "Do not rely on this fit.", meaning, fit.problems)]
    else:
        boxes = [_box("good", "The computation reported no problems.", meaning, [])]
    for each in found.values():
        if not isinstance(each, Findings):
            boxes.append(each)
        elif each.findings:
            boxes.append(_box("doubtful", each.verdict, "", each.findings))
        elif each.rows and not fit.problems:  # a fit that cannot be trusted earns no reassurance
            boxes.append(_box("good", each.verdict, "", []))
    return joined(boxes)


def details(found: Mapping[str, Findings | Markup]) -> Markup:
    made = [each for each in found.values() if isinstance(each, Findings) and each.rows]
    return joined(
        tag(
            "details",
            tag("summary", each.title),
            paragraph(each.verdict),
            table_of(each.table()),
            **({"open": ""} if each.findings else {}),
        )
        for each in made
    )


def _predictive_check(fit: Fit) -> Findings:
    if (count := affordable_replicates(fit)) < FEWEST_REPLICATES:
        raise OptionError("bad-option", "it would take too long here. `ppl criticise` makes it")
    return checks.posterior_check(fit, draws=max(count, checks.FEWEST_DRAWS))


def _box(kind: str, headline: str, text: str, points: Sequence[str]) -> Markup:
    items = tag("ul", *(tag("li", prose(point)) for point in points)) if points else ""
    return tag("div", tag("p", tag("strong", prose(headline)), " ", prose(text)), items, class_=f"verdict {kind}")

"""A fit as one page of HTML, for a reader who did not make it."""

import os

from ppl.api.fit import Fit
from ppl.api.program import TEXT
from ppl.display.page import attempt, page
from ppl.errors import OptionError
from ppl.extras import extra
from ppl.results.atomic import check_writable
from ppl.results.tidy import write_text


def report(fit: Fit, path: str | os.PathLike[str], *, title: str | None = None) -> None:
    """Write the page. A part that cannot be made says why, in its place."""
    if not isinstance(fit, Fit):
        hint = "give it `model.fit()` or `ppl.open_fit(path)`"
        raise OptionError("bad-option", f"a report is of a fit, not of a {type(fit).__name__}", hint=hint)
    check_writable(path)
    with extra("plots", "a report"):
        from ppl.display.figures import styled
        from ppl.workflow.report import posterior, predictive, sampling, selection, verdict, words

    with styled():
        shown, checks = selection.Selection(fit), verdict.check_model(fit)
        makers = {
            "Verdict": lambda: verdict.verdict(fit, checks),
            "Model": lambda: words.program(fit),
            "Estimates": lambda: words.estimates(shown.summary),
            "Prior and posterior": lambda: posterior.against_priors(shown),
            "Arrays": lambda: posterior.arrays(shown),
            "Fit to the data": lambda: predictive.over_the_data(fit),
            "Model checks": lambda: verdict.details(checks),
            "Pairs": lambda: sampling.pairs(shown),
            "The run": lambda: sampling.run(shown),
        }
        sections = [(heading, attempt("Not shown", make)) for heading, make in makers.items()]
    name = next(iter(fit.sources))
    title = title or ("A fit" if name == TEXT else f"A fit of {name}")
    write_text([page(title, words.subtitle(fit), sections, words.footer(fit))], path)

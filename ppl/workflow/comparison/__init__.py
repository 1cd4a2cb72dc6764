"""Which of several models of the same data does best, and by how much."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ppl.api.fit import Fit
from ppl.errors import OptionError
from ppl.inference.methods import METHODS
from ppl.inference.options import checked
from ppl.results.table import Printed, Table
from ppl.results.tidy import named_frame
from ppl.workflow.comparison import scores
from ppl.workflow.comparison.same_data import matched, unlike_limits, unlike_measures
from ppl.workflow.extracts import outcomes
from ppl.workflow.wording import figure, some_of

if TYPE_CHECKING:
    from ppl.api.prediction.result import Prediction

By = Literal["loo", "evidence"]
SMALL_DIFFERENCE = 4  # in elpd. Below it the standard error is itself unreliable (Sivula and others 2025)
STRENGTHS = {100: "decisively", 10: "strongly", 3: "moderately"}  # by the Bayes factor
COLUMNS = {
    "elpd": ("elpd", ".1f"),
    "log_evidence": ("log evidence", ".2f"),
    "se": ("se", ""),
    "difference": ("difference", ""),
    "difference_se": ("se", ""),
    "weight": ("weight", ".3f"),
    "parameters": ("parameters", ".1f"),
    "pareto_k": ("max k", ".2f"),
    "hits": ("hits", ",.0f"),
}


@dataclass(frozen=True, repr=False)
class Comparison(Printed):
    by: By
    fits: Mapping[str, Fit]
    rows: Mapping[str, Mapping[str, float]]  # the best first
    verdict: str
    problems: list[str]
    notes: list[str]
    pointwise: Mapping[str, Mapping[str, Any]]  # by leave-one-out: each fit's observations, their elpd and their k
    seed: int

    @property
    def best(self) -> str:
        return next(iter(self.rows))

    @property
    def weights(self) -> dict[str, float]:
        return {label: row["weight"] for label, row in self.rows.items()}

    def __getitem__(self, label: str) -> Mapping[str, float]:
        return self.rows[label]

    def predict(self, *sources: Any, seed: int | None = None, **options: Any) -> "Prediction":
        """As `Fit.predict`, with each model supplying its weight's share of the draws."""
        from ppl.workflow.comparison.averaging import averaged

        return averaged(self.fits, self.weights, self.problems, sources, seed, options)

    def to_frame(self) -> Any:
        """A pandas data frame of `rows`."""
        return named_frame("model", self.rows)

    def table(self) -> Table:
        keys = list(self.rows[self.best])
        forms = {key: COLUMNS[key][1] or COLUMNS[keys[0]][1] for key in keys}
        rows = [[label, *(figure(row[key], forms[key]) for key in keys)] for label, row in self.rows.items()]
        title = "Compared by leave-one-out, with stacking weights" if self.by == "loo" else "Compared by evidence"
        return Table([title, self.verdict], [COLUMNS[key][0] for key in keys], rows, self.notes, self.problems)

    def to_dict(self) -> dict[str, Any]:
        rest = {key: getattr(self, key) for key in ("verdict", "problems", "notes", "pointwise", "seed")}
        return {"by": self.by, "best": self.best, "models": self.rows, **rest}


def compare(
    fits: Mapping[str, Fit],
    by: By | None = None,
    *,
    seed: int | None = None,
    simulations: int | None = None,
    tolerance: float | None = None,
) -> Comparison:
    """By leave-one-out, unless a model has no likelihood. The last two options are for a comparison by ABC."""
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(isinstance(each, Fit) for each in fits.values()):
        hint = 'write `ppl.compare({"a": model_a.fit(), "b": model_b.fit()})`'
        raise OptionError("bad-option", "`compare` takes two or more fits, each under a name", hint=hint)
    fits = {str(label): fit for label, fit in fits.items()}
    models = {label: fit.model for label, fit in fits.items()}
    has_simulator = any(model.equations.comparisons for model in models.values())
    chosen: By = checked("by", by, By) if by is not None else "evidence" if has_simulator else "loo"
    is_abc = chosen == "evidence" and any(map(_needs_abc, fits.values()))
    if not is_abc and (simulations, tolerance) != (None, None):
        raise OptionError("bad-option", "`simulations` and `tolerance` are for the evidence of fits by ABC")
    seed = next(iter(fits.values())).seed if seed is None else checked("seed", seed, int)
    names = matched(models)
    if is_abc:
        simulations = None if simulations is None else checked("simulations", simulations, int)
        tolerance = None if tolerance is None else checked("tolerance", tolerance, float)
        found = scores.by_abc(fits, names, seed, simulations, tolerance)
    else:
        found = scores.by_loo(fits, names) if chosen == "loo" else scores.by_evidence(fits, seed)
    own = [f"`{label}`: {problem}" for label, fit in fits.items() for problem in fit.problems]
    unlike = [] if is_abc else [*unlike_measures(models, names), *unlike_limits(models, names)]
    problems = list(dict.fromkeys([*own, *found.problems, *unlike]))
    notes = list(found.notes)
    if not any(map(outcomes, models.values())):
        notes.append("No data are drawn with `~`, so only arrays of the same name were seen to be the same.")
    rows = _rows(list(fits), found, "elpd" if chosen == "loo" else "log_evidence")
    verdict = _loo_verdict(rows) if chosen == "loo" else _evidence_verdict(rows)
    verdict += " But see the problems." * bool(problems)
    return Comparison(chosen, fits, rows, verdict, problems, notes, found.pointwise, seed)


def _needs_abc(fit: Fit) -> bool:
    return fit.log_evidence is None and METHODS[fit.method].view in ("simulator", "summaries", "filter")


def _rows(labels: list[str], found: scores.Scores, key: str) -> dict[str, dict[str, float]]:
    return {
        labels[n]: {
            key: float(found.values[n]),
            "se": float(found.errors[n]),
            "difference": float(found.values[n]) - float(found.values.max()),
            "difference_se": float(found.difference_errors[n]),
            "weight": float(found.weights[n]),
            **found.details[n],
        }
        for n in np.argsort(-found.values, kind="stable")
    }


def _loo_verdict(rows: Mapping[str, Mapping[str, float]]) -> str:
    best, second, *_ = rows
    gaps = {label: (-row["difference"], row["difference_se"]) for label, row in rows.items() if label != best}
    if close := [label for label, (gap, error) in gaps.items() if not gap >= SMALL_DIFFERENCE or gap < 2 * error]:
        return f"`{best}` scores highest, but these data do not show that it predicts better than {some_of(close)}."
    gap, error = gaps[second]
    return f"`{best}` predicts best: it is {gap:.1f} ± {figure(error)} ahead of `{second}`."


def _evidence_verdict(rows: Mapping[str, Mapping[str, float]]) -> str:
    best, second, *_ = rows
    gap, error = -rows[second]["difference"], rows[second]["difference_se"]
    if gap == math.inf:
        return f"The data favour `{best}`: no other model came near them."
    factor = f"{math.exp(gap):.3g}" if gap < math.log(1000) else f"about 10^{gap / math.log(10):.0f}"
    for least, strength in STRENGTHS.items():
        if gap > max(math.log(least), 2 * error):
            return f"The data favour `{best}` {strength}: its Bayes factor over `{second}` is {factor}."
    return f"The data do not decide between `{best}` and `{second}`: the Bayes factor is {factor}."

"""What a calibration returns: its ranks, its verdict and its plot."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from ppl.arrays import Floats
from ppl.errors import OptionError
from ppl.extras import extra
from ppl.results.table import Printed, Table
from ppl.results.tidy import named_frame
from ppl.workflow.calibration.ranks import Uniformity
from ppl.workflow.calibration.rounds import LIKELIHOOD, Outcome
from ppl.workflow.wording import some_of

LEVEL = 0.01  # the most that a right method fails, over all the tests together
MOST_FAILED = 0.05  # the share of the fits, past which the rest say too little
FEWEST_RANKS = 5
HEADINGS = ("bias", "width", "in 90%", "p", "verdict")


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Printed):
    method: str
    seed: int
    rounds: int
    ranks: Mapping[str, Floats]  # for each variable, (round, element), from 0 to 1. Failed rounds have no row
    elements: Mapping[str, Sequence[str]]  # the names of those columns
    errors: Sequence[str]  # of each fit that failed
    troubles: Sequence[str]  # the first problem of each fit that had any. Its ranks count all the same
    aligned: Sequence[str]  # the variables that some fits gave in one of several equivalent forms

    @staticmethod
    def of(method: str, seed: int, elements: Mapping[str, Sequence[str]], outcomes: Sequence[Outcome]) -> "Calibration":
        elements = {**elements, LIKELIHOOD: [LIKELIHOOD]}
        ranks = {name: np.array([each.ranks[name] for each in outcomes if name in each.ranks]) for name in elements}
        ranks = {name: each for name, each in ranks.items() if len(each) >= FEWEST_RANKS}
        errors = [each.trouble for each in outcomes if each.trouble and not each.ranks]
        troubles = [each.trouble for each in outcomes if each.trouble and each.ranks]
        aligned = [name for name in elements if any(name in each.aligned for each in outcomes)]
        ranked = {name: elements[name] for name in ranks}
        return Calibration(method, seed, len(outcomes), ranks, ranked, errors, troubles, aligned)

    @property
    def passed(self) -> bool:
        return not self.findings

    @cached_property
    def rows(self) -> dict[str, dict[str, Any]]:
        """For each variable, the figures of its worst element. `p` allows for all the variables."""
        rows = {}
        for name, ranks in self.ranks.items():
            tests = Uniformity.of(ranks)
            rows[name] = {
                "element": self.elements[name][tests.worst],
                "bias": float(tests.bias[tests.worst]),
                "width": float(1 / tests.spread[tests.worst]),
                "coverage": float((np.abs(ranks[:, tests.worst] - 0.5) < 0.45).mean()),
                "p": min(1.0, tests.p_value * len(self.ranks)),
                "fault": tests.fault(LEVEL / len(self.ranks)),
            }
        return rows

    @property
    def findings(self) -> list[str]:
        """Why it did not pass."""
        found = [_finding(name, row) for name, row in self.rows.items() if row["fault"]]
        if len(self.errors) > MOST_FAILED * self.rounds:
            found.append(f"{self._failures} The ranks say nothing about data like theirs.")
        return found

    @property
    def verdict(self) -> str:
        faults = [f"`{name}` is {row['fault']}" for name, row in self.rows.items() if row["fault"]]
        if faults:
            return f"Not calibrated: {', '.join(faults[:4])}{f', and {len(faults) - 4} more' * (len(faults) > 4)}."
        if self.findings:
            return "Not shown to be calibrated: too many of the fits failed."
        # The shift that its test would see half of the time.
        least = -special.ndtri(LEVEL / max(len(self.ranks), 1) / 6) / (self.rounds - len(self.errors)) ** 0.5
        return f"Calibrated: no fault was found. A bias much under {least:.2f} posterior sd would not show."

    def to_frame(self) -> Any:
        """A pandas data frame of `rows`."""
        return named_frame("variable", self.rows)

    def table(self) -> Table:
        counts = f"{len(self.errors):,} failed, {len(self.troubles):,} with problems"
        title = f"calibration of {self.method}: {self.rounds:,} fits of simulated data, {counts}, seed {self.seed}"
        notes = ["An array shows its worst element."] * any(len(each) > 1 for each in self.elements.values())
        if 0 < len(self.errors) <= MOST_FAILED * self.rounds:
            notes.append(self._failures)
        if self.aligned:
            notes.append(f"Not ranked where a fit aligned equivalent answers: {some_of(list(self.aligned))}.")
        if self.troubles:
            notes.append(f"The fits with problems are ranked with the rest. The first said: {self.troubles[0]}")
        rows = [[row["element"], *_cells(row)] for row in self.rows.values()]
        return Table([title, self.verdict], HEADINGS, rows, notes, self.findings)

    def to_dict(self) -> dict[str, Any]:
        keys = ("method", "seed", "rounds", "passed", "verdict", "findings", "rows", "errors", "troubles", "aligned")
        return {key: getattr(self, key) for key in keys}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write the ranks' distribution functions, as a .png or an .svg file."""
        form = plot_format(path)
        from ppl.display.ranks import Panel, write_ranks

        faulty_first = sorted(self.rows, key=lambda name: not self.rows[name]["fault"])
        panels = [
            Panel(
                name, self.rows[name]["fault"], self.ranks[name], self.elements[name].index(self.rows[name]["element"])
            )
            for name in faulty_first
        ]
        write_ranks(panels, path, form)

    @property
    def _failures(self) -> str:
        return f"{len(self.errors):,} of the {self.rounds:,} fits failed, the first with: {self.errors[0]}."


def plot_format(path: str | os.PathLike[str]) -> str:
    """Raises, unless a plot of that kind can be drawn."""
    if (form := Path(path).suffix.lower()[1:]) not in ("png", "svg"):
        raise OptionError("bad-option", f"the plot must be a .png or an .svg file, not {path}")
    with extra("plots", "a plot of the ranks"):
        import matplotlib  # noqa: F401
    return form


def _cells(row: Mapping[str, Any]) -> list[str]:
    p = f"{row['p']:.2g}" if row["p"] >= 1e-4 else "under 0.0001"
    return [f"{row['bias']:+z.2f}", f"{row['width']:.2f}", f"{row['coverage']:.0%}", p, row["fault"] or "ok"]


def _finding(name: str, row: Mapping[str, Any]) -> str:
    figures = f"its 90% intervals held the truth in {row['coverage']:.0%} of the fits"
    if "biased" in row["fault"]:
        figures = f"it is off by {abs(row['bias']):.2f} of its sd, and {figures}"
    if name == LIKELIHOOD:
        return f"The draws' log-likelihood is {row['fault']}, so their joint distribution is wrong: {figures}."
    return f"The posterior of `{row['element']}` is {row['fault']}: {figures}."

"""What a check of a model returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ppl.results.table import Printed, Table
from ppl.results.tidy import named_frame
from ppl.workflow.wording import figure

Row = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Findings(Printed):
    title: str
    verdict: str
    findings: list[str]  # empty when all is well
    problems: list[str]  # of the fit itself
    notes: list[str]
    rows: Mapping[str, Row]
    columns: Mapping[str, tuple[str, str]]  # the keys of a row that are shown, each with its heading and its format

    def to_frame(self) -> Any:
        """A pandas data frame of `rows`."""
        return named_frame("name", self.rows)

    def table(self) -> Table:
        def cells(row: Row) -> Sequence[str]:
            return [figure(row[key], form) if form else row[key] for key, (_, form) in self.columns.items()]

        rows = [[name, *cells(row)] for name, row in self.rows.items()]
        headings = [heading for heading, _ in self.columns.values()]
        return Table([self.title, self.verdict], headings, rows, self.notes, [*self.findings, *self.problems])

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("verdict", "findings", "problems", "notes", "rows")}

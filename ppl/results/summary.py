"""The summary of a fit: a mapping from each element to its figures, which prints as a table."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.data.dataset import Label
from ppl.results.estimates import estimates, from_probabilities
from ppl.results.posterior import Outcomes, Posterior
from ppl.results.quantities import element_name
from ppl.results.table import Printed, Table, format_row, format_shares, headings

ABRIDGED_ROWS = 8  # what is shown of an array that is too long to show whole
BLOCK_VALUES = 2**20  # elements are summarised in blocks of about this many values


@dataclass(frozen=True, eq=False)
class Section:
    """The elements of one array that have a row."""

    name: str
    labels: Sequence[Sequence[Label]]
    values: Floats | Outcomes  # (chain, draw, element), before any resampling, or else the probabilities
    positions: Ints
    is_whole_number: bool
    categories: Sequence[Label] | None = None  # what its values stand for, if they are labels


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Mapping[str, dict[str, float]], Printed):
    """`summary["theta[0]"]["mean"]`. A printed table computes only the rows that it shows."""

    title: Sequence[str]
    sections: Sequence[Section]
    posterior: Posterior
    notes: Sequence[str]
    problems: Sequence[str]
    longest: int  # the most rows that one array may print

    def __getitem__(self, element: str) -> dict[str, float]:
        return self._all[element]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return sum(len(section.positions) for section in self.sections)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write every row, in full precision."""
        from ppl.results.tidy import csv_text, write_text

        write_text(csv_text(self.csv_rows()), path)

    def to_frame(self) -> Any:
        """A pandas data frame, with the rows of `to_csv`."""
        from ppl.results.tidy import frame_of

        return frame_of(self.csv_rows())

    def csv_rows(self) -> Iterator[Sequence[object]]:
        """Every element in full precision. One that holds a label has its likeliest in place of a mean."""
        rows: list[tuple[str, Mapping[str, object]]] = []
        for section in self.sections:
            if section.categories:
                for position in section.positions.tolist():
                    best = self.shares(section, position)[:1] or [("", np.nan)]
                    figures = dict(zip(("likeliest", "probability"), best[0], strict=True))
                    rows.append((element_name(section.name, section.labels, position), figures))
            else:
                rows += self.rows(section, section.positions)
        columns = list(dict.fromkeys(key for _, figures in rows for key in figures))
        yield ["name", *columns]
        yield from ([name, *map(figures.get, columns)] for name, figures in rows)

    @cached_property
    def _all(self) -> dict[str, dict[str, float]]:
        return dict(row for section in self.sections for row in self.rows(section, section.positions))

    def table(self) -> Table:
        rows: list[list[str]] = []
        columns: list[str] = []
        for section in self.sections:
            count = len(section.positions)
            shown = section.positions if count <= self.longest else section.positions[:ABRIDGED_ROWS]
            if section.categories:
                for at in shown.tolist():
                    rows.append(format_shares(element_name(section.name, section.labels, at), self.shares(section, at)))
            else:
                for element, figures in self.rows(section, shown):
                    rows.append([element, *format_row(figures, section.is_whole_number)])
                    columns = columns or headings(figures)
            if len(shown) < count:
                rows.append([f"... and {count - len(shown):,} more of {section.name}"])
        return Table(self.title, columns, rows, self.notes, self.problems)

    def shares(self, section: Section, position: int) -> list[tuple[Label, float]]:
        """The labels of one element, the likeliest first, since a mean of their positions would say nothing."""
        categories = section.categories or ()
        if isinstance(section.values, Outcomes):
            values = section.values.values
            weights = section.values.table.reshape(len(values), -1)[:, position]
        else:
            values = section.values[:, :, position].ravel()
            weights = (
                np.full(len(values), 1 / len(values)) if self.posterior.weights is None else self.posterior.weights
            )
        is_label = (values >= 0) & (values < len(categories))
        shares = np.bincount(values[is_label].astype(int), weights[is_label])
        likeliest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return [(categories[each], float(shares[each])) for each in likeliest]

    def rows(self, section: Section, positions: Ints) -> Iterator[tuple[str, dict[str, float]]]:
        width = max(1, BLOCK_VALUES // math.prod(self.posterior.shape))
        exact = self.posterior.exact_mean(section.name)
        for first in range(0, len(positions), width):
            block = positions[first : first + width]
            if isinstance(source := section.values, Outcomes):
                figures = from_probabilities(source.values, source.table.reshape(len(source.table), -1)[:, block])
            else:
                figures = estimates(source[:, :, block], self.posterior)
                if errors := self.posterior.standard_errors:
                    own = errors[section.name].reshape(-1)[block] if section.name in errors else figures["sd"]
                    figures |= {"sd": own, "se": own}
            if exact is not None:
                figures["mean"] = exact.reshape(-1)[block]
            for position, row in zip(block.tolist(), np.transpose(list(figures.values())).tolist(), strict=True):
                yield element_name(section.name, section.labels, position), dict(zip(figures, row, strict=True))

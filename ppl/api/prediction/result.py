"""What `fit.predict` returns."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np

from ppl.api.holdings import SHORT_ARRAY, UnknownName
from ppl.api.prediction.tally import Split
from ppl.arrays import AnyArray, Floats, Ints
from ppl.data.dataset import Dimension, Label
from ppl.errors import OptionError, did_you_mean
from ppl.results.estimates import estimates
from ppl.results.figures import Input, Rows, Tidy, cell_text
from ppl.results.posterior import Posterior
from ppl.results.quantities import Quantity, element_name, in_own_type
from ppl.results.summary import BLOCK_VALUES
from ppl.results.table import Table, format_number, format_row, format_shares
from ppl.results.tidy import Row, csv_text, tidy_rows, write_text

HEADINGS = ("mean", "sd", "5%", "50%", "95%", "learnable", "chance")
KEY = "More data would remove the learnable part of the sd, and leave chance. Their squares add."
AT_EACH_END, MOST_INPUTS = 6, 4


class Variance(NamedTuple):
    """The two add up to the variance of the prediction."""

    learnable: Floats  # epistemic: more data would remove it
    chance: Floats  # aleatoric: it would stay


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Mapping[str, AnyArray], Tidy):
    """`prediction["y"]` is (chain, draw, *shape). It prints as a table."""

    title: Sequence[str]
    quantities: Mapping[str, Quantity]
    dimensions: Mapping[str, Dimension]
    columns: Floats  # (chain, draw, element), with the arrays side by side
    split: Callable[[], Split]  # which takes more runs, so it waits until it is asked for
    seed: int
    notes: Sequence[str]
    problems: Sequence[str]
    anew: Mapping[str, Ints] = field(default_factory=dict)  # where only some elements are not as fitted or given
    row_inputs: Mapping[str, Input] = field(default_factory=dict)

    def __getitem__(self, name: str) -> AnyArray:
        quantity = self._quantity(name)
        values = self.columns[..., self._slices[name]]
        return in_own_type(values.reshape(*values.shape[:2], *quantity.shape), quantity.kind)

    def __iter__(self) -> Iterator[str]:
        return iter(self.quantities)

    def __len__(self) -> int:
        return len(self.quantities)

    def __contains__(self, name: object) -> bool:
        return name in self.quantities

    def mean(self, name: str) -> Floats:
        return np.asarray(self[name].mean(axis=(0, 1)))[()]

    def variance(self, name: str) -> Variance:
        shape = self._quantity(name).shape
        figures = self._figures[name]
        return Variance(*(figures[key].reshape(shape)[()] ** 2 for key in ("sd_learnable", "sd_chance")))

    def split_of(self, names: Sequence[str]) -> Split:
        """For the elements of these arrays, side by side."""
        return Split(*(np.hstack([each[self._slices[name]] for name in names]) for each in self.split()))

    def probabilities(self, name: str) -> dict[Label, Floats]:
        """Each label or whole number that it takes, with its probability for each element."""
        quantity, values = self._quantity(name), self[name]
        if quantity.kind == "real":
            hint = f'probabilities are for labels, ints and bools; try `(prediction["{name}"] > 0).mean()`'
            raise OptionError("not-finite", f"`{name}` is a real number", hint=hint)
        shares = {each: (values == each).mean(axis=(0, 1)) for each in np.unique(values[values == values]).tolist()}
        return quantity.by_label(shares, self.dimensions)

    def summary(self) -> dict[str, dict[str, Any]]:
        """`summary()["y[0]"]["mean"]`."""
        return self.by_element()

    def draw_rows(self) -> Iterator[Row]:
        """A header, and then a row for each element of each draw. A label is written out."""
        arrays = []
        for name, quantity in self.quantities.items():
            values = self[name]
            if labels := quantity.categories(self.dimensions):
                values = np.array([*labels, ""], dtype=object)[np.nan_to_num(values, nan=-1).astype(int)]
            arrays.append((quantity, values))
        return tidy_rows(arrays, self.dimensions, ["chain", "draw"])

    def draws_to_csv(self, path: str | os.PathLike[str]) -> None:
        write_text(csv_text(self.draw_rows()), path)

    def inputs(self) -> Mapping[str, Input]:
        return self.row_inputs

    def figures(self) -> Iterator[Rows]:
        for name, quantity in self.quantities.items():
            figures: Mapping[str, AnyArray] = self._figures[name]
            if quantity.labels_of:
                shares = self.probabilities(name)
                table = np.reshape(list(shares.values()), (len(shares), -1))
                likeliest = np.array(list(shares), dtype=object)[table.argmax(axis=0)]
                figures = {"likeliest": likeliest, "probability": table.max(axis=0)}
            yield Rows(quantity, np.arange(quantity.size), figures)

    def table(self) -> Table:
        """Of what was drawn anew, but for simulators' own arrays. A long array shows its first few and its last."""
        rows: list[list[str]] = []
        inner = [name for name, each in self.quantities.items() if each.role == "simulated"]
        for name in (name for name in self if name not in inner):
            positions = self.anew.get(name, np.arange(self.quantities[name].size))
            if len(positions) <= SHORT_ARRAY:
                rows += self._printed(name, positions)
            else:
                gap = [f"... and {len(positions) - 2 * AT_EACH_END:,} more of {name}"]
                rows += [
                    *self._printed(name, positions[:AT_EACH_END]),
                    gap,
                    *self._printed(name, positions[-AT_EACH_END:]),
                ]
        has_figures = any(len(row) > 1 for row in rows)
        notes = [
            *[KEY] * has_figures,
            *self.notes,
            *[f"Not shown, but there by name: {', '.join(inner)}."] * bool(inner),
        ]
        return Table(self.title, (*self._printed_inputs, *HEADINGS) * has_figures, rows, notes, self.problems)

    def _printed(self, name: str, positions: Ints) -> Iterator[list[str]]:
        quantity = self.quantities[name]
        shares = self.probabilities(name) if quantity.labels_of else {}
        for position in positions.tolist():
            element = element_name(name, quantity.labels(self.dimensions), position)
            inputs = {key: cell_text(each.of(quantity, position)) for key, each in self._printed_inputs.items()}
            if shares:
                said = ", ".join(f"{key} {cell}" for key, cell in inputs.items() if cell)
                taken = [(label, share) for label, each in shares.items() if (share := np.ravel(each)[position])]
                yield format_shares(element + f" ({said})" * bool(said), sorted(taken, key=lambda pair: -pair[1]))
                continue
            own, is_whole = (
                {key: float(each[position]) for key, each in self._figures[name].items()},
                quantity.kind != "real",
            )
            learnable, chance = (format_row({**own, "mean": own[f"sd_{key}"]}, is_whole)[0] for key in Variance._fields)
            learnable = _earned(learnable, own["sd_learnable"], own["sd_learnable_at_most"])
            yield [element, *inputs.values(), *format_row(own, is_whole), learnable, chance]

    def _quantity(self, name: str) -> Quantity:
        if name not in self.quantities:
            hint = did_you_mean(str(name), self) or f"it has {', '.join(self)}; what was not drawn anew is in the fit"
            raise UnknownName("not-in-fit", f"the prediction has no `{name}`", hint=hint)
        return self.quantities[name]

    @cached_property
    def _printed_inputs(self) -> dict[str, Input]:
        """The first few, of rows that have no labels to be known by."""
        along = {name for each in self.quantities.values() for name in each.dimensions}
        inputs = ((name, each) for name, each in self.row_inputs.items() if each.dimension in along)
        return dict(islice((pair for pair in inputs if not self.dimensions[pair[1].dimension].labels), MOST_INPUTS))

    @cached_property
    def _slices(self) -> dict[str, slice]:
        ends = accumulate(each.size for each in self.quantities.values())
        return {
            name: slice(end - each.size, end) for (name, each), end in zip(self.quantities.items(), ends, strict=True)
        }

    @cached_property
    def _figures(self) -> dict[str, dict[str, Floats]]:
        # One draw has no spread, and twice over it has one of zero.
        draws = np.repeat(self.columns, 2, axis=1) if self.columns[..., 0].size == 1 else self.columns
        blocks = np.array_split(draws, 1 + draws.size // BLOCK_VALUES, axis=-1)
        found, split = [estimates(each, Posterior({}, {})) for each in blocks], self.split()
        figures = {key: np.concatenate([each[key] for each in found]) for key in found[0]}
        shares = {
            "learnable": split.learnable,
            "chance": 1 - split.learnable,
            "learnable_at_most": split.most_learnable,
        }
        figures |= {f"sd_{key}": figures["sd"] * np.sqrt(share) for key, share in shares.items()}
        return {name: {key: each[part] for key, each in figures.items()} for name, part in self._slices.items()}


def _earned(cell: str, sd: float, at_most: float) -> str:
    """The cell with no digit that is mere noise, or a bound where the sd cannot be told from zero."""
    if not sd < at_most < math.inf:
        return cell
    place = math.floor(math.log10(at_most - sd))
    if sd:
        return min(cell, format_number(sd, place), key=len)
    return f"<{format_number(math.ceil(at_most / 10**place) * 10**place, place)}"

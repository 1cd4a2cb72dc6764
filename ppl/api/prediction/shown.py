"""Which arrays a prediction gives, which of their elements, and what is said beside them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.api.prediction.changes import Change
from ppl.api.prediction.extended import Extended
from ppl.api.prediction.result import Prediction
from ppl.api.prediction.sources import Draws, Source
from ppl.api.prediction.tally import Split
from ppl.arrays import Floats, Ints
from ppl.data.table import listing
from ppl.errors import OptionError, did_you_mean
from ppl.ir.names import is_temporary
from ppl.passes.prediction.forms import is_elliptical
from ppl.passes.prediction.influence import Masks

MOST_DERIVED = 2**24  # values of one derived array, over all draws
MOST_SQUARE = 2500  # elements of a derived array that runs along one dimension twice, such as a covariance


@dataclass(frozen=True)
class Question:
    changes: Sequence[Change]
    since: object
    afresh: Sequence[str]
    count: int | None
    seed: int
    names: Sequence[str] | None = None  # the arrays to give, where that is already settled


class Shown:
    """The arrays of the answer, side by side as columns."""

    def __init__(
        self, extended: Extended, moved: Masks, draws: Draws, question: Question, notes: Sequence[str]
    ) -> None:
        """`moved` is what neither the fit holds nor the new rows give."""
        self._extended, self._draws, self._question, self._notes = extended, draws, question, list(notes)
        self._anew = moved
        names = question.names or filter(self._is_wanted, extended.model.variables)
        self.offsets: dict[str, Ints] = {name: extended.offsets(name) for name in names}
        if not self.offsets:
            hint = "give new rows, a larger size or a `change`; the unknowns' own draws are in the fit"
            raise OptionError("cannot-predict", "nothing is observed or new, so there is nothing to predict", hint=hint)
        self.masks = {name: np.zeros(extended.model.variables[name].shape, dtype=bool) for name in self.offsets}
        for name, offsets in self.offsets.items():
            self.masks[name].flat[offsets.ravel()] = True

    def columns(self, source: Source) -> Floats:
        parts = [source(name, offsets.ravel(), self._draws.rows) for name, offsets in self.offsets.items()]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def prediction(self, values: Floats, split: Callable[[], Split]) -> Prediction:
        extended, question, notes = self._extended, self._question, list(self._notes)
        sizes = extended.model.dataset.dimensions
        asked = [f"{len(rows):,} new along {name}" for name, rows in extended.joined.rows.items()]
        asked += [f"{name} carried on to {sizes[name].size:,}" for name in sorted(extended.joined.longer)]
        title = ", ".join(asked or ["replicates"])
        if question.changes:
            title += f", with {', '.join(each.target for each in question.changes)} changed"
        notes += [*self._new_groups(), *self._totals_left_out()]
        if self._draws.is_point:
            notes.append("The fit is a point estimate, so this leaves out the uncertainty of its unknowns.")
        elif point := extended.fit.options.get("point"):
            notes.append(f"This leaves out the uncertainty of {', '.join(f'`{name}`' for name in point)}, in `point`.")
        for name in {each.defines: None for each in extended.draft.equations if is_elliptical(each)}:
            if name in extended.observed and extended.grew(name) and extended.fitted[name].any(axis=-1).all():
                notes.append(f"`{name}` has its signal and its noise in one covariance, so both count as chance.")
        return Prediction(
            [f"prediction: {title}", f"{math.prod(self._draws.shape):,} draws, seed {question.seed}"],
            {name: extended.quantity(name) for name in self.offsets},
            extended.dimensions,
            values.reshape(*self._draws.shape, -1),
            split,
            question.seed,
            notes,
            extended.problems,
            {name: np.flatnonzero(self._anew[name].ravel()[at]) for name, at in self.offsets.items()},
            extended.inputs,
        )

    def _new_groups(self) -> Iterator[str]:
        """A misspelt label makes one too."""
        model, fitted = self._extended.model, self._extended.fit.dataset.dimensions
        columns = (each for each in model.variables.values() if each.dimensions != (each.labels_of,))
        for name in dict.fromkeys(each.labels_of for each in columns if each.labels_of):
            labels, size = model.dataset.dimensions[name].labels or (), fitted[name].size
            if new := labels[size:]:
                near = did_you_mean(str(new[0]), map(str, labels[:size])) if str(new[0])[-1].isalpha() else None
                yield f"New to `{name}`, with no fitted data: {listing(new)}{f'; {near}' if near else '.'}"

    def _totals_left_out(self) -> Iterator[str]:
        """Such as a league's table, when the new rows are its fixtures."""
        extended, variables = self._extended, self._extended.model.variables
        resting = extended.draft.dependents(filter(extended.grew, extended.observed)) if extended.joined.rows else ()
        derived = (name for name, each in variables.items() if each.role == "derived" and not is_temporary(name))
        if totals := [name for name in derived if name in resting and not extended.grew(name)]:
            sizes = ", ".join(
                f"`{name}={extended.model.dataset.dimensions[name].size}`" for name in extended.joined.rows
            )
            yield f"For {listing(totals)} over the fitted and the new rows together, give the size too: {sizes}."

    def _is_wanted(self, name: str) -> bool:
        extended = self._extended
        is_changed = any(each.name == name for each in self._question.changes)
        if name not in extended.fitted or is_temporary(name) or (name in extended.model.constants and not is_changed):
            return False
        variable, offsets = extended.model.variables[name], extended.offsets(name)
        is_asked = extended.grew(name) or is_changed or not extended.joined.rows
        if not (is_asked and self._anew[name].ravel()[offsets].any()):
            return False
        named = list(filter(None, variable.dimensions))
        most = MOST_SQUARE if len(set(named)) < len(named) else MOST_DERIVED / len(self._draws.rows)
        if variable.role == "derived" and offsets.size > most:
            self._notes.append(f"`{name}` is left out for its size.")
            return False
        return True

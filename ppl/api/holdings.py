"""The arrays of a fit: from its record where that has them, and otherwise from its model, a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Error, OptionError, did_you_mean
from ppl.memory import reserve
from ppl.results.posterior import Outcomes
from ppl.results.quantities import Quantity
from ppl.results.record import Record

if TYPE_CHECKING:
    from ppl.api.model import Model

MODEST_VALUES = 2**22  # a derived array with more values than this, over all draws, is computed only on request
SHORT_ARRAY = 24  # the most elements that a summary shows whole, so an array this short is always computed
MOST_OUTCOMES = 10_000


class UnknownName(OptionError, KeyError):
    """A fit was asked for a name that its model lacks."""


class Holdings:
    def __init__(self, record: Record, model: "Model | Callable[[], Model]") -> None:
        self.record, self._model, self._computed = record, model, dict(record.values)
        self.posterior, self.quantities, self.given = record.posterior, record.quantities, record.given

    @cached_property
    def model(self) -> "Model":
        return self._model() if callable(self._model) else self._model

    @property
    def varying(self) -> list[str]:
        """The names that vary from draw to draw, in the order of the program."""
        return [name for name in self.quantities if not self.is_given(name)]

    @property
    def picks(self) -> Ints:
        """Along each chain, the draws that together are equally weighted."""
        return np.arange(self.posterior.shape[1]) if self.record.picks is None else self.record.picks

    def quantity(self, name: str) -> Quantity:
        if isinstance(name, str) and name in self.quantities:
            return self.quantities[name]
        whole = str(name).partition("[")[0]
        hint = f"ask for the whole of `{whole}`, and index that" if whole in self.quantities else None
        hint = hint or did_you_mean(whole, self.quantities) or f"it has {', '.join(self.varying[:20])}"
        raise UnknownName("not-in-fit", f"the fit has no `{name}`", hint=hint)

    def is_given(self, name: str) -> bool:
        if name not in self.given or name in self.posterior.draws:
            return False
        return self.quantities[name].role == "input" or not np.isnan(self.given[name]).any()

    def outcomes(self, name: str) -> Outcomes | None:
        """The exact probabilities, if there are any. Those of a bool follow from its mean."""
        outcomes = self.posterior.probabilities.get(name)
        if not outcomes and self.quantities[name].kind == "bool" and name in self.posterior.means:
            mean = np.clip(self.posterior.means[name], 0, 1)
            return Outcomes(0, np.stack([1 - mean, mean]))
        return outcomes

    def _is_modest(self, name: str) -> bool:
        if self.record.values:  # a file holds all that are, and opening one should compile nothing
            return name in self.record.values
        size = self.quantities[name].size
        chains, length = self.posterior.shape
        return name in self.posterior.draws or size <= SHORT_ARRAY or chains * length * size <= MODEST_VALUES

    def values(self, name: str) -> Floats:
        """The draws before any resampling."""
        if name in self._computed:
            return self._computed[name]
        chains, length = self.posterior.shape
        reserve(8 * chains * length * self.quantities[name].size, f"the draws of `{name}`")
        values = self._derive(name, slice(None))
        if self._is_modest(name):
            self._computed[name] = values
        return values

    def blocks(self, name: str) -> Iterator[tuple[Floats, Floats]]:
        """Draws with their weights, a few at a time where the array is large."""
        chains, length = self.posterior.shape
        weights = np.ones(length) if self.posterior.weights is None else self.posterior.weights
        weights = weights / (chains * weights.sum())
        if name in self._computed or self._is_modest(name):
            yield self.values(name), weights
            return
        step = max(1, MODEST_VALUES // (chains * self.quantities[name].size))
        for first in range(0, length, step):
            yield self._derive(name, slice(first, first + step)), weights[first : first + step]

    def _derive(self, name: str, part: slice) -> Floats:
        """Each draw has a number, so that what is drawn afterwards does not depend on the slicing."""
        chains, length = self.posterior.shape
        numbers = length * np.arange(chains)[:, None] + np.arange(*part.indices(length))
        draws = {key: values[:, part] for key, values in self.posterior.draws.items()}
        return self.model.derive(name, draws, seed=self.record.seed, numbers=numbers)

    def keep(self, names: Iterable[str]) -> tuple[dict[str, Floats], dict[str, Error]]:
        """Those of modest size. A derived value that fails must not cost the user the rest of the fit."""
        kept, failures = {}, {}
        for name in filter(self._is_modest, names):
            try:
                kept[name] = self.values(name)
            except Error as error:
                failures[name] = error
        return kept, failures

    def complete_record(self) -> Record:
        return replace(self.record, values=self.keep(self.varying)[0])

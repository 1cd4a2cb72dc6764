"""What the user holds after a fit."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.arrays import AnyArray, Floats
from ppl.errors import Error, OptionError, did_you_mean, printable
from ppl.memory import reserve
from ppl.results.estimates import resample, weighted_sum
from ppl.results.posterior import Outcomes, Posterior
from ppl.results.quantities import Quantity, in_own_type
from ppl.results.record import Record
from ppl.results.summary import Section, Summary

if TYPE_CHECKING:
    from ppl.api.model import Model
    from ppl.api.prediction.result import Prediction
    from ppl.api.prediction.scores import Scores
    from ppl.api.prediction.suggest import Suggestion
    from ppl.display.graph import Graph

MODEST_VALUES = 2**22  # a derived array with more values than this, over all draws, is computed only on request
SHORT_ARRAY = 24  # the most elements that a summary shows whole
NAMED_ARRAY = 1000  # the same, for an array that was asked for by name
MOST_OUTCOMES = 10_000
HEADLINE_DIAGNOSTICS = ("divergences", "simulations", "tolerance")


class UnknownName(OptionError, KeyError):
    """A fit was asked for a name that its model lacks."""


class Fit:
    """Draws from a posterior, with how they were made and whether to trust them."""

    def __init__(self, record: Record, model: "Model | Callable[[], Model]") -> None:
        """It answers from the record, and turns to the model only for what the record lacks."""
        self._record, self._model = record, model
        self.posterior, self.sources, self.dataset = record.posterior, record.sources, record.dataset
        self.method, self.reason, self.seed = record.method, record.reason, record.seed
        self.options = dict(record.options)
        self._quantities, self._given, self._picks = record.quantities, record.given, record.picks
        self._computed = dict(record.values)

    @staticmethod
    def of(
        model: "Model", posterior: Posterior, *, method: str, reason: str, seed: int, options: Mapping[str, Any]
    ) -> "Fit":
        record = Record(
            sources=model.program.sources,
            dataset=model.dataset,
            quantities={name: Quantity.of(each, name in model.constants) for name, each in model.variables.items()},
            given=model.given_values,
            posterior=posterior,
            values={},
            picks=None if posterior.weights is None else resample(posterior.weights, seed),
            method=method,
            reason=reason,
            seed=seed,
            options=options,
        )
        return Fit(record, model)

    @cached_property
    def model(self) -> "Model":
        return self._model() if callable(self._model) else self._model

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        """The type, shape and role of each name."""
        return self._quantities

    @property
    def log_evidence(self) -> float | None:
        """The log of the marginal likelihood, where the method gives one."""
        return self.posterior.log_evidence

    @property
    def diagnostics(self) -> dict[str, Any]:
        return dict(self.posterior.diagnostics)

    @property
    def problems(self) -> list[str]:
        """Why not to trust this fit. Empty when its checks pass."""
        if self.posterior.interrupted and not self.posterior.problems:
            return ["the run was interrupted before it finished"]
        return list(self.posterior.problems)

    def __getitem__(self, name: str) -> AnyArray:
        """Equally weighted draws, (chain, draw, *shape)."""
        quantity = self._quantity(name)
        if self._is_given(name):
            return np.broadcast_to(
                in_own_type(self._given[name], quantity.kind), (*self.posterior.shape, *quantity.shape)
            )
        values = self._values(name)
        return in_own_type(values if self._picks is None else values[:, self._picks], quantity.kind)

    def __iter__(self) -> Iterator[str]:
        """The names that vary from draw to draw, in the order of the program."""
        return (name for name in self._quantities if not self._is_given(name))

    def __contains__(self, name: object) -> bool:
        return name in self._quantities

    def keys(self) -> list[str]:
        return list(self)

    def mean(self, name: str) -> float | Floats:
        """The posterior mean: exact where the method gives it, or else from the draws and any weights."""
        self._quantity(name)
        if self._is_given(name):
            return _plain(np.array(self._given[name]))
        if (exact := self.posterior.exact_mean(name)) is not None:
            return _plain(np.array(exact))
        return _plain(sum(weighted_sum(values, weights) for values, weights in self._blocks(name)))

    def standard_error(self, name: str) -> float | Floats:
        """Of a point estimate. It is NaN where none applies, and the summary's note says why."""
        return _plain(np.array(self.posterior.standard_errors.get(name, np.full(self._quantity(name).shape, np.nan))))

    def probabilities(self, name: str) -> dict[int, float | Floats]:
        """Each value that an int or a bool takes, with its probability for each element."""
        quantity = self._quantity(name)
        if quantity.kind == "real":
            hint = f'probabilities are for ints and bools; try `(fit["{name}"] > 0).mean()`'
            raise OptionError("not-finite", f"`{name}` is a real number", hint=hint)
        if exact := self._outcomes(name):
            taken = exact.table.reshape(len(exact.table), -1).any(axis=1)
            keys = in_own_type(exact.values[taken], quantity.kind).tolist()
            return dict(zip(keys, map(_plain, exact.table[taken]), strict=True))
        totals: dict[int, Any] = {}
        for values, weights in self._blocks(name):
            live = values[:, weights > 0]
            outcomes = np.unique(live[np.isfinite(live)])
            if len(outcomes) > MOST_OUTCOMES:
                hint = "summarise it by its mean and quantiles"
                raise OptionError("not-finite", f"`{name}` takes over {MOST_OUTCOMES:,} values", hint=hint)
            reserve(8 * (len(totals) + len(outcomes)) * quantity.size, f"the probabilities of `{name}`")
            for outcome in in_own_type(outcomes, quantity.kind).tolist():
                totals[outcome] = totals.get(outcome, 0) + weighted_sum(values == outcome, weights)
        return {outcome: _plain(totals[outcome]) for outcome in sorted(totals)}

    def log_likelihood(self) -> dict[str, Floats]:
        """Of each observation at each equally weighted draw, (chain, draw, *shape), with finite unknowns summed out."""
        from ppl.api.pointwise import log_likelihood

        arrays = log_likelihood(self.model, self.posterior.draws, self.posterior.shape)
        return arrays if self._picks is None else {name: each[:, self._picks] for name, each in arrays.items()}

    def predict(
        self,
        /,
        *sources: object,
        seed: int | None = None,
        change: Mapping[str, object] | None = None,
        since: object = None,
        afresh: str | Sequence[str] | None = None,
        draws: int | None = None,
        **values: object,
    ) -> "Prediction":
        """Replicates of the data, or else the new rows or the longer axis that are given, under any `change`."""
        from ppl.api.prediction.predict import predict

        return predict(self, sources, values, seed=seed, change=change, since=since, afresh=afresh, draws=draws)

    def log_predictive(self, /, *sources: object, seed: int | None = None, **values: object) -> "Scores":
        """The log predictive density of each held-out observation, and which of them are outliers."""
        from ppl.api.prediction.scores import log_predictive

        return log_predictive(self, sources, values, seed)

    def encode(
        self, /, *sources: object, seed: int | None = None, draws: int | None = None, **values: object
    ) -> dict[str, Floats]:
        """The own unknowns of new rows, each (1, draw, *shape), from the encoder of the family `amortized`."""
        from ppl.api.encoding import encode

        return encode(self, sources, values, seed, draws)

    def update(
        self,
        /,
        *sources: object,
        seed: int | None = None,
        method: str | None = None,
        options: Mapping[str, Any] | None = None,
        **values: object,
    ) -> "Fit":
        """The posterior given these data as well, by the same method and options unless others are given."""
        from ppl.api.prediction.update import update

        return update(self, sources, values, seed, method, options)

    def suggest(
        self,
        /,
        *sources: object,
        seed: int | None = None,
        maximise: str | None = None,
        minimise: str | None = None,
        **values: object,
    ) -> "Suggestion":
        """Ranks candidate rows by expected information, or by the expected improvement of the array that is named."""
        from ppl.api.prediction.suggest import suggest

        return suggest(self, sources, values, seed, maximise, minimise)

    def summary(self, names: str | Iterable[str] | None = None) -> Summary:
        """A table of these names, or else of the unknowns, the derived values and then the empty cells."""
        if names is not None:
            sections = [self._section(name) for name in dict.fromkeys([names] if isinstance(names, str) else names)]
            return Summary(self._title(sections), sections, self.posterior, [], self.problems, NAMED_ARRAY)
        tabled = [name for name in self if self._is_tabled(name) and not self._quantities[name].is_constant]
        wanted = [name for name, each in self._quantities.items() if each.role != "simulated" and not each.is_constant]
        kept, failures = self._keep(name for name in self if name in wanted and name not in tabled)
        shown = [name for name in self if name in kept or name in tabled]
        notes = [self.diagnostics["note"]] if "note" in self.diagnostics else []
        notes += [f"`{name}` could not be computed: {error.message}" for name, error in failures.items()]
        if others := [name for name in self if name not in shown and name not in failures]:
            notes.append(f"Not shown, but there by name: {', '.join(others)}.")
        sections = [self._section(name) for name in sorted(shown, key=lambda name: name in self._given)]
        return Summary(self._title(sections), sections, self.posterior, notes, self.problems, SHORT_ARRAY)

    def to_csv(self, path: str | os.PathLike[str], names: str | Iterable[str] | None = None) -> None:
        """Write equally weighted draws, one to a row, with a column for each element that `summary(names)` has."""
        from ppl.results.tidy import csv_text, write_text

        write_text(csv_text(self.draw_rows(names)), path)

    def draw_rows(self, names: str | Iterable[str] | None = None) -> Iterator[Sequence[object]]:
        """The rows of `to_csv`, the header first."""
        from ppl.results.export import draw_rows

        return draw_rows([(each, self[each.name]) for each in self.summary(names).sections], self.posterior.shape)

    def graph(self) -> "Graph":
        """The plate diagram of its model."""
        return self.model.graph()

    def to_arviz(self) -> Any:
        """What `save` writes, with labelled coordinates, as the installed ArviZ takes it."""
        from ppl.results.layout import for_arviz, to_tree

        return for_arviz(to_tree(self._complete_record()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file that `ppl.open_fit` and ArviZ open. A failure leaves an older file whole."""
        from ppl.results.netcdf import write

        write(self._complete_record(), path)

    def __repr__(self) -> str:
        names, count = self.keys(), len(self.problems)
        listed = ", ".join(names[:8] + ["..."] * (len(names) > 8))
        verdict = f"{count} problem{'s' * (count > 1)}: see .problems" if count else "no problems"
        extent = self._extent(bool(self.posterior.draws) or not self.posterior.probabilities)
        return printable(f"<Fit of {listed} by {self.method}: {extent}, seed {self.seed}, {verdict}>")

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _quantity(self, name: str) -> Quantity:
        if isinstance(name, str) and name in self._quantities:
            return self._quantities[name]
        whole = str(name).partition("[")[0]
        hint = f"ask for the whole of `{whole}`, and index that" if whole in self._quantities else None
        hint = hint or did_you_mean(whole, self._quantities) or f"it has {', '.join(self.keys()[:20])}"
        raise UnknownName("not-in-fit", f"the fit has no `{name}`", hint=hint)

    def _is_given(self, name: str) -> bool:
        if name not in self._given or name in self.posterior.draws:
            return False
        return self._quantities[name].role == "input" or not np.isnan(self._given[name]).any()

    def _outcomes(self, name: str) -> Outcomes | None:
        """The exact probabilities, if there are any. Those of a bool follow from its mean."""
        outcomes = self.posterior.probabilities.get(name)
        if not outcomes and self._quantities[name].kind == "bool" and name in self.posterior.means:
            mean = np.clip(self.posterior.means[name], 0, 1)
            return Outcomes(0, np.stack([1 - mean, mean]))
        return outcomes

    def _is_tabled(self, name: str) -> bool:
        """Its probabilities say all that a summary does, with no need to draw it."""
        outcomes = self._outcomes(name)
        return outcomes is not None and (
            not self.posterior.draws or (self._is_point and 0 <= outcomes.first < MOST_OUTCOMES)
        )

    @property
    def _is_point(self) -> bool:
        return bool(self.posterior.draws) and self.posterior.shape == (1, 1)

    def _is_modest(self, name: str) -> bool:
        if self._record.values:  # a file holds all that are, and opening one should compile nothing
            return name in self._record.values
        size = self._quantities[name].size
        chains, length = self.posterior.shape
        return name in self.posterior.draws or size <= SHORT_ARRAY or chains * length * size <= MODEST_VALUES

    def _values(self, name: str) -> Floats:
        """The draws before any resampling."""
        if name in self._computed:
            return self._computed[name]
        chains, length = self.posterior.shape
        reserve(8 * chains * length * self._quantities[name].size, f"the draws of `{name}`")
        values = self._derive(name, slice(None))
        if self._is_modest(name):
            self._computed[name] = values
        return values

    def _blocks(self, name: str) -> Iterator[tuple[Floats, Floats]]:
        """Draws with their weights, a few at a time where the array is large."""
        chains, length = self.posterior.shape
        weights = np.ones(length) if self.posterior.weights is None else self.posterior.weights
        weights = weights / (chains * weights.sum())
        if name in self._computed or self._is_modest(name):
            yield self._values(name), weights
            return
        step = max(1, MODEST_VALUES // (chains * self._quantities[name].size))
        for first in range(0, length, step):
            yield self._derive(name, slice(first, first + step)), weights[first : first + step]

    def _derive(self, name: str, part: slice) -> Floats:
        """Each draw has a number, so that what is drawn afterwards does not depend on the slicing."""
        chains, length = self.posterior.shape
        numbers = length * np.arange(chains)[:, None] + np.arange(*part.indices(length))
        draws = {key: values[:, part] for key, values in self.posterior.draws.items()}
        return self.model.derive(name, draws, seed=self.seed, numbers=numbers)

    def _keep(self, names: Iterable[str]) -> tuple[dict[str, Floats], dict[str, Error]]:
        """Those of modest size. A derived value that fails must not cost the user the rest of the fit."""
        kept, failures = {}, {}
        for name in filter(self._is_modest, names):
            try:
                kept[name] = self._values(name)
            except Error as error:
                failures[name] = error
        return kept, failures

    def _section(self, name: str) -> Section:
        quantity = self._quantity(name)
        positions = np.arange(quantity.size)
        values: Floats | Outcomes
        if self._is_given(name):
            values = np.broadcast_to(self._given[name].ravel(), (*self.posterior.shape, quantity.size))
        else:
            outcomes = self._outcomes(name) if self._is_tabled(name) else None
            values = outcomes or self._values(name).reshape(*self.posterior.shape, quantity.size)
            if name in self._given:
                positions = np.flatnonzero(np.isnan(self._given[name]))
        dimensions = self.dataset.dimensions
        categories = dimensions[quantity.labels_of].labels if quantity.labels_of else None
        if not categories and isinstance(values, Outcomes) and self._is_point:  # which has no columns for quantiles
            categories = tuple(range(values.first + len(values.table)))
        return Section(name, quantity.labels(dimensions), values, positions, quantity.kind != "real", categories)

    def _extent(self, has_draws: bool) -> str:
        if not has_draws:
            return "marginal probabilities"
        chains, length = self.posterior.shape
        if chains * length == 1:
            return "one draw"
        if (weights := self.posterior.weights) is not None:
            return f"{length:,} weighted draws (ESS {weights.sum() ** 2 / (weights @ weights):,.0f})"
        return f"{chains} chains of {length:,} draws" if chains > 1 else f"{length:,} draws"

    def _title(self, sections: Iterable[Section]) -> list[str]:
        facts = [self._extent(bool(self.posterior.draws) or not all(isinstance(s.values, Outcomes) for s in sections))]
        figures = {key: self.diagnostics.get(key) for key in HEADLINE_DIAGNOSTICS}
        figures["log evidence"] = self.log_evidence and round(self.log_evidence, 12)  # the rest is rounding error
        for key, figure in figures.items():
            if isinstance(figure, int | float):
                facts.append(f"{key} {figure:,}" if isinstance(figure, int) else f"{key} {figure:z.6g}")
        if self.log_evidence is not None and (error := self.diagnostics.get("log_evidence_error")):
            places = min(max(1 - math.floor(math.log10(error)), 0), 6)
            facts[-1] = f"log evidence {self.log_evidence:z.{places}f} ± {error:.{places}f}"
        method = f"{self.method}: {self.reason}" if self.reason else self.method
        return [method, f"{', '.join(facts)}, seed {self.seed}"]

    def _complete_record(self) -> Record:
        return replace(self._record, values=self._keep(self)[0])


def _plain(values: Any) -> float | Floats:
    return float(values) if np.ndim(values) == 0 else np.asarray(values)

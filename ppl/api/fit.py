"""What the user holds after a fit."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.api.holdings import MOST_OUTCOMES, Holdings
from ppl.api.summarising import extent, summarise
from ppl.arrays import AnyArray, Floats
from ppl.data.dataset import Label
from ppl.errors import Error, OptionError, abridged, printable
from ppl.memory import reserve
from ppl.results.posterior import Posterior
from ppl.results.quantities import Quantity, in_own_type
from ppl.results.record import Record
from ppl.results.summary import Summary
from ppl.results.weights import resample, weighted_sum

if TYPE_CHECKING:
    from ppl.api.model import Model
    from ppl.api.prediction.result import Prediction
    from ppl.api.prediction.scores import Scores
    from ppl.api.prediction.suggest import Suggestion
    from ppl.display.graph import Graph

EXPORTED_TERMS = 2**24  # pointwise log-likelihoods, over all draws, that go to ArviZ unasked


class Fit:
    """Draws from a posterior, with how they were made and whether to trust them."""

    def __init__(self, record: Record, model: "Model | Callable[[], Model]") -> None:
        """It answers from the record, and turns to the model only for what the record lacks."""
        self.holdings = Holdings(record, model)
        self.posterior, self.sources, self.dataset = record.posterior, record.sources, record.dataset
        self.method, self.reason, self.seed = record.method, record.reason, record.seed
        self.options = dict(record.options)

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

    @property
    def model(self) -> "Model":
        return self.holdings.model

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        """The type, shape and role of each name."""
        return self.holdings.quantities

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
        quantity = self.holdings.quantity(name)
        if self.holdings.is_given(name):
            return np.broadcast_to(
                in_own_type(self.holdings.given[name], quantity.kind), (*self.posterior.shape, *quantity.shape)
            )
        return in_own_type(self._resampled(self.holdings.values(name)), quantity.kind)

    def __iter__(self) -> Iterator[str]:
        """The names that vary from draw to draw, in the order of the program."""
        return iter(self.holdings.varying)

    def __contains__(self, name: object) -> bool:
        return name in self.holdings.quantities

    def keys(self) -> list[str]:
        return list(self)

    def mean(self, name: str) -> float | Floats:
        """The posterior mean: exact where the method gives it, or else from the draws and any weights."""
        self.holdings.quantity(name)
        if self.holdings.is_given(name):
            return _plain(np.array(self.holdings.given[name]))
        if (exact := self.posterior.exact_mean(name)) is not None:
            return _plain(np.array(exact))
        return _plain(sum(weighted_sum(values, weights) for values, weights in self.holdings.blocks(name)))

    def standard_error(self, name: str) -> float | Floats:
        """Of a point estimate. It is NaN where none applies, and the summary's note says why."""
        none = np.full(self.holdings.quantity(name).shape, np.nan)
        return _plain(np.array(self.posterior.standard_errors.get(name, none)))

    def probabilities(self, name: str) -> dict[Label, float | Floats]:
        """Each label, or each value that an int or a bool takes, with its probability for each element."""
        quantity = self.holdings.quantity(name)
        if quantity.kind == "real":
            hint = f'probabilities are for labels, ints and bools; try `(fit["{name}"] > 0).mean()`'
            raise OptionError("not-finite", f"`{name}` is a real number", hint=hint)
        shares = quantity.by_label(self._shares(quantity), self.dataset.dimensions)
        return {key: _plain(each) for key, each in shares.items()}

    def _shares(self, quantity: Quantity) -> dict[int, Floats]:
        name = quantity.name
        if exact := self.holdings.outcomes(name):
            taken = exact.table.reshape(len(exact.table), -1).any(axis=1)
            keys = in_own_type(exact.values[taken], quantity.kind).tolist()
            return dict(zip(keys, exact.table[taken], strict=True))
        totals: dict[int, Any] = {}
        for values, weights in self.holdings.blocks(name):
            live = values[:, weights > 0]
            outcomes = np.unique(live[np.isfinite(live)])
            if len(outcomes) > MOST_OUTCOMES:
                hint = "summarise it by its mean and quantiles"
                raise OptionError("not-finite", f"`{name}` takes over {MOST_OUTCOMES:,} values", hint=hint)
            reserve(8 * (len(totals) + len(outcomes)) * quantity.size, f"the probabilities of `{name}`")
            for outcome in in_own_type(outcomes, quantity.kind).tolist():
                totals[outcome] = totals.get(outcome, 0) + weighted_sum(values == outcome, weights)
        return dict(sorted(totals.items()))

    def log_likelihood(self) -> dict[str, Floats]:
        """Of each observation at each equally weighted draw, (chain, draw, *shape), with finite unknowns summed out."""
        from ppl.api.pointwise import log_likelihood

        arrays = log_likelihood(self.model, self.posterior.draws, self.posterior.shape)
        return {name: self._resampled(each) for name, each in arrays.items()}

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
        return summarise(self.holdings, names, self.problems)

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

    def to_arviz(self, *, log_likelihood: bool | None = None) -> Any:
        """What `save` writes, as the installed ArviZ takes it. It has the log-likelihood too, unless that is large."""
        from ppl.api.pointwise import observation_axes
        from ppl.results.layout import for_arviz, to_tree

        record, terms = self.holdings.complete_record(), {}
        cells = sum(each.size for each in record.quantities.values() if each.role == "observed")
        if log_likelihood or (log_likelihood is None and 0 < cells * math.prod(self.posterior.shape) <= EXPORTED_TERMS):
            with nullcontext() if log_likelihood else suppress(Error):  # a simulator has none
                axes = observation_axes(self.model)
                terms = {name: (axes[name], values) for name, values in self.log_likelihood().items()}
        return for_arviz(to_tree(record, terms))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file that `ppl.open_fit` and ArviZ open. A failure leaves an older file whole."""
        from ppl.results.netcdf import write

        write(self.holdings.complete_record(), path)

    def __repr__(self) -> str:
        names, count = self.keys(), len(self.problems)
        verdict = f"{count} problem{'s' * (count > 1)}: see .problems" if count else "no problems"
        size = extent(self.posterior, bool(self.posterior.probabilities))
        return printable(f"<Fit of {abridged(names, 8)} by {self.method}: {size}, seed {self.seed}, {verdict}>")

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _resampled(self, values: Floats) -> Floats:
        return values if self.posterior.weights is None else values[:, self.holdings.picks]


def _plain(values: Any) -> float | Floats:
    return float(values) if np.ndim(values) == 0 else np.asarray(values)

"""The rounds of a calibration: each fits one simulated data set, and ranks the values that it came from."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.pointwise import flattened, log_likelihood
from ppl.arrays import Floats, Ints
from ppl.check.program import Checked
from ppl.data.supply import Replay
from ppl.errors import Error, OptionError, Unsuitable
from ppl.passes.routines import observed
from ppl.results.weights import effective_size
from ppl.workflow.calibration.ranks import ranks_among
from ppl.workflow.extracts import is_aligned

LIKELIHOOD = "log-likelihood"  # no variable can have this name
FEWEST_DRAWS, MOST_DRAWS = 19, 199  # that the truth is ranked among


@dataclass(frozen=True)
class Round:
    seed: int
    truth: Mapping[str, Floats]  # one simulation of every variable


@dataclass(frozen=True)
class Outcome:
    ranks: Mapping[str, Floats]  # empty if the fit failed
    trouble: str | None  # its error, or its first problem
    aligned: Sequence[str] = ()  # left unranked, since the truth may be any of the equivalent answers


@dataclass(frozen=True)
class Experiment:
    """All that the rounds share, but for the model."""

    method: str
    options: Mapping[str, Any]
    positions: Mapping[str, Ints]  # of the elements that are ranked, in each flattened array

    def run(self, model: Model, each: Round, cores: int) -> Outcome:
        try:
            with warnings.catch_warnings(action="ignore"):
                fit = with_data(model, each.truth).fit(self.method, seed=each.seed, cores=cores, **self.options)
                aligned = [name for name in self.positions if is_aligned(fit, name)]
                ranks = {name: own for name, own in self._ranks(fit, each).items() if name not in aligned}
                return Outcome(ranks, next(iter(fit.problems), None), aligned)
        except Error as error:
            if isinstance(error, OptionError) and error.code != "no-method":  # the next round would fail alike
                raise
            return Outcome({}, f"{error.place}: {error.message}" if error.place else error.message)

    def _ranks(self, fit: Fit, each: Round) -> dict[str, Floats]:
        random, rows = np.random.default_rng([1, each.seed]), _nearly_independent(fit)
        ranks = {}
        for name, positions in self.positions.items():
            draws = fit[name].reshape(-1, each.truth[name].size)[np.ix_(rows, positions)]
            ranks[name] = ranks_among(draws.astype(float), each.truth[name].ravel()[positions], random)
        # A method that ignored the data would pass on every unknown, but not on this (Modrák and others 2023).
        if fit.posterior.draws and not fit.model.equations.comparisons:
            with suppress(Error, Unsuitable):
                held = flattened({name: fit[name] for name in fit.posterior.draws})
                both = {name: np.concatenate([each.truth[name][None], held[name][rows]])[None] for name in held}
                terms = log_likelihood(fit.model, both).values()
                totals = np.nansum(np.hstack([term.reshape(len(rows) + 1, -1) for term in terms]), axis=1)
                ranks[LIKELIHOOD] = ranks_among(totals[1:, None], totals[:1], random)
        return ranks


def with_data(model: Model, truth: Mapping[str, Floats]) -> Model:
    """The model with simulated data in place of its own. Empty cells stay empty, unless no data were given at all.

    What the program derives from observed data keeps the value that the simulation saw.
    """
    equations, data = model.equations, {}
    for name in observed(equations):
        gaps = np.isnan(equations.given[name])
        data[name] = np.where(gaps & ~gaps.all(), np.nan, truth[name] if name in truth else equations.given[name])
    dataset = replace(model.dataset, arrays={**model.dataset.arrays, **data})
    if equations.comparisons:  # the checker summarises their data
        return model.program.extended(Replay(dataset))
    return Model(model.program, Checked(replace(equations, given={**equations.given, **data}), dataset, ()))


def _nearly_independent(fit: Fit) -> Ints:
    """Evenly spaced among the equally weighted draws, with room for two effective draws to each."""
    posterior = fit.posterior
    effective = count = posterior.shape[0] * posterior.shape[1]
    if posterior.weights is not None:
        effective = int(effective_size(posterior.weights))
    if posterior.weights is not None or posterior.is_markov_chain:
        effective = min(effective, *(fit.diagnostics.get(key) or count for key in ("ess", "ess_tail"))) // 2
    # A chain that hardly moves must still be seen to be too narrow.
    kept = int(min(count, np.clip(effective, FEWEST_DRAWS, MOST_DRAWS)))
    return np.asarray((np.arange(kept) + 0.5) * count / kept, dtype=np.int64)

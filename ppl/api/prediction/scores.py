"""`fit.log_predictive`: how likely the fit finds each held-out observation, and which are outliers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.holdings import SHORT_ARRAY, UnknownName
from ppl.api.prediction.batches import another_batch, is_another_batch
from ppl.api.prediction.consistency import extend
from ppl.api.prediction.extended import DENSITIES, Extended, joined_with, refuse_differing
from ppl.api.prediction.sources import Draws
from ppl.api.prediction.steps import affordable, refusing, streams
from ppl.arrays import Floats
from ppl.data.dataset import Dimension
from ppl.errors import DataError, Unsuitable, abridged
from ppl.inference.options import seed_or_fresh
from ppl.ir.names import DENSITY, part_name
from ppl.passes.prediction import forms
from ppl.passes.prediction.influence import Masks
from ppl.results.figures import Rows, Tidy, cell_text
from ppl.results.quantities import element_name
from ppl.results.table import Table
from ppl.results.weights import log_sums

FALSE_ALARMS, LAXEST = 0.05, 0.01  # the chance that any sound observation is flagged, and the most for each
AMPLE_EFFECTIVE, MOST_REPEATS = 2000, 64
LARGE_ERROR = 0.2
FEWEST_FOR_TAILS, TAIL_VALUES = 200, 200_000  # a tail costs far more than a density, and needs less precision
TAILS: dict[str, forms.Probe] = {
    "below": partial(forms.log_tail, upper=False),
    "above": partial(forms.log_tail, upper=True),
}


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Floats], Tidy):
    """`scores["y"]` has the log predictive density of each new observation, and NaN where none was given."""

    parts: Mapping[str, Rows]
    dimensions: Mapping[str, Dimension]
    seed: int
    notes: Sequence[str]
    problems: Sequence[str]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.parts:
            raise UnknownName("not-in-fit", f"no value of `{name}` was scored", hint=f"these were: {', '.join(self)}")
        part = self.parts[name]
        values = np.full(part.quantity.shape, np.nan)
        values.flat[part.positions] = part.figures["log_density"]
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """Every score, in one row."""
        return np.concatenate([part.figures["log_density"] for part in self.parts.values()], dtype=dtype)

    @property
    def total(self) -> float:
        return float(np.asarray(self).sum())

    @property
    def outliers(self) -> list[str]:
        return [element for element, figures in self.by_element().items() if figures["outlier"]]

    def figures(self) -> Iterator[Rows]:
        return iter(self.parts.values())

    def table(self) -> Table:
        """A long one shows the outliers and the lowest scores."""
        found, scores, outliers = self.by_element(), np.asarray(self), self.outliers
        worst = sorted(found, key=lambda element: (not found[element]["outlier"], found[element]["log_density"]))
        rows = []
        for element in found if len(found) <= SHORT_ARRAY else worst[:SHORT_ARRAY]:
            value, score, tail, _, is_outlier = found[element].values()
            cells = [cell_text(value), f"{score:.2f}"]
            rows.append([element, *cells, f"{tail:.2g}" if tail == tail else "-", "outlier" * is_outlier])
        rows += [[f"... and {len(found) - len(rows):,} more"]] * (len(rows) < len(found))
        spread = (
            f" ± {scores.std(ddof=1) * len(scores) ** 0.5:.2f}" if len(scores) > 1 and np.isfinite(self.total) else ""
        )
        title = [
            f"log predictive density {self.total:.2f}{spread} of {len(scores):,} held out, seed {self.seed}",
            f"{len(outliers) or 'no'} outlier{'s' * (len(outliers) != 1)}",
        ]
        return Table(title, ["value", "log density", "tail", ""], rows, self.notes, self.problems)


def log_predictive(fit: Fit, sources: Sequence[object], values: Mapping[str, object], seed: int | None) -> Scores:
    joined, program, renamed = joined_with(fit, sources, values), None, dict[str, str]()
    if is_another_batch(fit, joined):
        program, joined, renamed = another_batch(fit, joined)
    refuse_differing(fit, joined)
    extended, seed = extend(fit, joined, program=program), seed_or_fresh(seed)
    given = {name: mask for name, mask in extended.newly_given.items() if mask.any()}
    if not given:
        hint = f"give new rows that have {' or '.join(f'`{name}`' for name in extended.observed) or 'outcomes'}"
        raise DataError("data-not-given", "the new data have no outcome to score", hint=hint)
    with refusing("set the held-out data beside the quantiles of `predict`"):
        means, errors = _log_means(extended, given, DENSITIES, draws := Draws(fit), seed)
    count = sum(int((~np.isnan(means[part_name(name, DENSITY)])).sum()) for name in given)
    most = max(FEWEST_FOR_TAILS, TAIL_VALUES // max(count, 1))
    means |= _log_means(extended, given, TAILS, Draws(fit, most) if most < len(draws.rows) else draws, seed)[0]
    parts, notes, doubtful = {}, [], []
    for name in given:
        offsets, own = extended.offsets(name).ravel(), {new: old for old, new in renamed.items()}.get(name, name)
        positions = np.flatnonzero(~np.isnan(means[part_name(name, DENSITY)][offsets]))
        at, quantity = offsets[positions], replace(extended.quantity(name), name=own)
        score, below, above = (means[part_name(name, stem)][at] for stem in (DENSITY, *TAILS))
        error = errors[part_name(name, DENSITY)][at]
        tail = np.minimum(2 * np.exp(np.minimum(below, above)), 1)
        is_outlier = (tail < min(LAXEST, FALSE_ALARMS / max(count, 1))) | (score == -np.inf)
        value = extended.model.given_values[name].ravel()[at]
        if categories := quantity.categories(extended.model.dataset.dimensions):
            value = np.array(categories, dtype=object)[value.astype(int)]
        figures = {"value": value, "log_density": score, "tail": tail, "error": error, "outlier": is_outlier}
        parts[own] = Rows(quantity, positions, figures)
        if np.isnan(tail).any():
            notes.append(f"The distribution of `{own}` has no tails to measure, so it is not searched for outliers.")
        labels = quantity.labels(extended.dimensions)
        doubtful += [element_name(own, labels, each) for each in positions[(error > LARGE_ERROR) & ~is_outlier]]
    problems = extended.problems
    if doubtful:
        listed = abridged(doubtful, 5)
        problems.append(
            f"few draws come near {listed}, so the score may be off by over {LARGE_ERROR}: fit with more draws"
        )
    return Scores(parts, extended.dimensions, seed, notes, problems)


def _log_means(
    extended: Extended, given: Masks, probes: Mapping[str, forms.Probe], draws: Draws, seed: int
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Of each probe, flat, over the draws and over any new unknowns, which come from the model. Then their errors."""
    graph = extended.graph(given, probes)
    if equation := extended.resting_on_gaps(graph):
        raise Unsuitable(
            "this was fitted at a guess for an empty cell, so that cell cannot be scored alone", equation.place
        )
    masks = {part_name(name, stem): mask for name, mask in given.items() for stem in probes}
    sums, squares, effective = ({key: np.full(mask.size, np.nan) for key, mask in masks.items()} for _ in range(3))
    if not (wanted := graph.nodes(masks) & graph.defined).any():
        return sums, effective
    step, source = extended.step(graph, extended.held(graph), wanted, len(draws.rows)), draws.within(extended.model)
    with np.errstate(all="ignore"):
        for repeat in range(affordable(step.cost, len(draws.rows), 1, MOST_REPEATS) if step.is_random else 1):
            for key, each in step(source, draws.rows, streams(seed, 0)(repeat)).patches.items():
                for totals, values in (sums[key], each.values), (squares[key], 2 * each.values):
                    totals[each.offsets] = np.logaddexp(
                        totals[each.offsets] if repeat else -np.inf, log_sums(values, 0)
                    )
                effective[key] = np.exp(2 * sums[key] - squares[key])
            if not any((each < AMPLE_EFFECTIVE).any() for each in effective.values()):
                break
        count = (repeat + 1) * len(draws.rows)
        errors = {key: np.sqrt(np.maximum(1 / each - 1 / count, 0)) for key, each in effective.items()}
    return {key: each - np.log(count) for key, each in sums.items()}, errors

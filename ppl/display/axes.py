"""What to plot an array against: its dates, its labels, or the predictor that it follows most closely."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl.arrays import AnyArray, Floats, Ints
from ppl.data.dataset import Label
from ppl.data.ordering import DATE

BINS = 8
LABEL_WORTH = 0.5  # a number makes the better picture, even if labels explain somewhat more
CLEAR = 4  # the F statistic above which values follow an axis
POSITION_HANDICAP = (
    0.3  # of the variance. Rows are often sorted by something, which makes their order no better an axis
)


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: AnyArray  # numbers or dates, one for each element. With `labels`, positions among those
    labels: Sequence[Label] | None = None
    is_position: bool = False
    is_clock: bool = False  # an input that rises from row to row, as times do

    @property
    def is_dates(self) -> bool:
        return self.values.dtype.kind == "M"

    def __getitem__(self, which: Any) -> "Axis":
        return replace(self, values=self.values[which])


def axis_of(name: str | None, labels: Sequence[Label]) -> Axis:
    """Along a dimension."""
    name = name or "position"
    if isinstance(labels, range):
        return Axis(name, np.arange(len(labels)), is_position=True)
    if not any(isinstance(label, str) for label in labels):
        return Axis(name, np.array(labels))
    if all(isinstance(label, str) and DATE.fullmatch(label) for label in labels):
        with suppress(ValueError):
            return Axis(name, np.array(labels, dtype="datetime64[ms]"))
    return Axis(name, np.arange(len(labels)), labels)


def natural_axis(own: Axis, predictors: Iterable[Axis], means: Floats, rows: Ints) -> Axis:
    """Dates, or else whichever explains most of the means of these rows, if any clearly does."""
    if own.is_dates:
        return own
    scores = [(explained(each[rows], means), each) for each in predictors]
    score, best = max(scores, key=lambda pair: pair[0] * (LABEL_WORTH if pair[1].labels else 1), default=(0, own))
    rival = 0 if own.labels else explained(own[rows], means) - POSITION_HANDICAP * own.is_position
    if best is not own and own.is_position and not best.labels and (best.values[1:] > best.values[:-1]).all():
        return replace(best, is_clock=True)
    return best if score > max(0, rival) else own


def explained(axis: Axis, values: Floats) -> float:
    """The share of the variance that lies between stretches of the axis, or 0 if chance would give as much."""
    groups = groups_along(axis, min(BINS, max(2, len(values) // 4)))
    count, total = groups.max() + 1, values.var()
    within = (values - group_means(groups, values)[groups]).var()
    is_clear = (total - within) * (len(values) - count) > CLEAR * within * (count - 1)
    return float(1 - within / total) if count > 1 and is_clear else 0


def is_serial(values: Floats) -> bool:
    """Whether neighbours are more alike, or less, than chance would make them."""
    centred = values - values.mean()
    return bool(abs(centred[1:] @ centred[:-1]) * np.sqrt(len(values)) > 3 * (centred @ centred))


def groups_along(axis: Axis, most: int) -> Ints:
    """The group of each element, from 0. Each label has its own, and numbers share a few of about one size."""
    _, groups, counts = np.unique(axis.values, return_inverse=True, return_counts=True)
    if axis.labels is None and len(counts) > most:
        merged = (np.cumsum(counts) - counts) * most // len(groups)
        groups = np.unique(merged, return_inverse=True)[1][groups]
    return groups


def group_means(groups: Ints, values: AnyArray) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)


def spread_out(size: int, most: int) -> Ints:
    """At most that many positions, evenly spaced."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)

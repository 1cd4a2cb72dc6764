"""Chooses which of a fit's elements a report plots."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

import numpy as np

from ppl.api.fit import Fit
from ppl.arrays import Bools, Floats, Ints
from ppl.display.axes import Axis
from ppl.results.posterior import Outcomes
from ppl.results.quantities import element_name
from ppl.results.summary import Section, Summary

MOST_DRAWS = 1000  # in one plot of intervals, pairs or a trace
FEWEST_DRAWS = 10
FEW_ELEMENTS = 4  # an array this short is as good as so many single values


@dataclass(frozen=True)
class Element:
    section: Section
    position: int

    @property
    def name(self) -> str:
        return element_name(self.section.name, self.section.labels, self.position)


class Selection:
    """What the summary has of a fit, less the empty cells of its data."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.picks = fit, fit.holdings.picks
        self.is_point = math.prod(fit.posterior.shape) == 1

    @cached_property
    def summary(self) -> Summary:
        return self.fit.summary()

    @cached_property
    def sections(self) -> list[Section]:
        return [
            each for each in self.summary.sections if each.name not in self.fit.dataset.arrays and len(each.positions)
        ]

    def draws(self, element: Element) -> Floats:
        """Equally weighted, (chain, draw)."""
        assert not isinstance(element.section.values, Outcomes)
        return element.section.values[:, self.picks, element.position]

    def elements(self, wanted: Callable[[Section], bool], most: int) -> list[Element]:
        """Single values and short arrays, or where those are few, the first elements of each longer array too."""
        sections = list(filter(wanted, self.sections))
        rows = [[Element(each, position) for position in each.positions[:most].tolist()] for each in sections]
        short = [row for row, each in zip(rows, sections, strict=True) if len(each.positions) <= FEW_ELEMENTS]
        chosen = [*islice(filter(None, chain(*zip_longest(*short))), most)]
        if len(chosen) < 3:
            longer = filter(None, chain(*zip_longest(*(row for row in rows if row not in short))))
            chosen += islice(longer, 3 - len(chosen))
        return sorted(chosen, key=lambda element: (sections.index(element.section), element.position))

    def diverging(self) -> Bools | None:
        flags = self.fit.posterior.statistics.get("diverging")
        return None if flags is None or not flags.any() else np.asarray(flags[:, self.picks], dtype=bool)


def series(name: str, axes: Sequence[Axis], labels: Sequence[Sequence[object]]) -> Iterator[tuple[str, Axis, Ints]]:
    """An array's lines along its dates, or else its longest axis: the name, axis and positions of each."""
    shape = [len(each.values) for each in axes]
    along = max(range(len(axes)), key=lambda at: (axes[at].is_dates, shape[at]))
    positions = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), along, -1)
    for index in np.ndindex(positions.shape[:-1]):
        parts = [str(axis[at]) for axis, at in zip([*labels[:along], *labels[along + 1 :]], index, strict=True)]
        parts.insert(along, ":")
        yield f"{name}[{', '.join(parts)}]" if index else name, axes[along], positions[index]


def is_tabled(section: Section) -> bool:
    return isinstance(section.values, Outcomes)


def varies(draws: Floats) -> bool:
    if len(draws) < FEWEST_DRAWS or not np.isfinite(draws).all():
        return False
    low, high = np.quantile(draws, [0.01, 0.99])
    return bool(high - low > 1e-12 * abs(high))

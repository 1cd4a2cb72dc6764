"""A model's unknowns as one vector."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.ir.expressions import Read
from ppl.ir.names import FREE, part_name
from ppl.library.laws import kind_of
from ppl.passes.draft import Draft
from ppl.passes.masks import draws, reach


@dataclass(frozen=True)
class Free:
    """The elements of one array that are in the vector, in row-major order."""

    mask: Bools
    discrete: Bools  # one for each of them


@dataclass(frozen=True)
class Layout:
    arrays: Mapping[str, Free]

    @property
    def size(self) -> int:
        return sum(len(free.discrete) for free in self.arrays.values())

    @property
    def discrete(self) -> Bools:
        return np.concatenate([np.zeros(0, dtype=bool), *(free.discrete for free in self.arrays.values())])

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each array's entries lie in the vector."""
        ends = accumulate((len(free.discrete) for free in self.arrays.values()), initial=0)
        return {name: slice(*pair) for name, pair in zip(self.arrays, pairwise(ends), strict=True)}

    def positions(self, name: str) -> Ints:
        """In the vector, of each element of an array, or -1 where it is not free."""
        mask = self.arrays[name].mask
        return np.where(mask, self.spans[name].start + np.cumsum(mask).reshape(mask.shape) - 1, -1)

    def locate(self, position: int) -> tuple[str, tuple[int, ...]]:
        for name, free in self.arrays.items():
            if position < len(free.discrete):
                index = np.unravel_index(np.flatnonzero(free.mask)[position], free.mask.shape)
                return name, tuple(map(int, index))
            position -= len(free.discrete)
        raise IndexError(position)

    def scatter(self, vector: Floats) -> dict[str, Floats]:
        """One vector as arrays, with zero where an element is not free."""
        padded = np.append(vector[: self.size], 0.0)
        return {name: np.asarray(padded[self.positions(name)]) for name in self.arrays}


def layout_of(draft: Draft, arrays: Collection[str] | None = None) -> Layout:
    masks: dict[str, Bools] = {}
    discrete: dict[str, Bools] = {}
    for equation, draw in draws(draft, arrays):
        if (reached := reach(equation, draft)).any():
            name = draw.target.array
            masks[name] = masks.get(name, False) | reached
            discrete[name] = discrete.get(name, False) | (reached & (kind_of(draw.value) != "real"))
    return Layout({name: Free(np.asarray(mask), np.asarray(discrete[name])[mask]) for name, mask in masks.items()})


class Slots:
    """The vector inside a routine: one array for each unknown, so that a whole one is indexed as it is."""

    def __init__(self, layout: Layout, draft: Draft) -> None:
        self.arrays = {name: part_name(name, FREE) for name in layout.arrays}
        self._tables: dict[str, str] = {}
        for name, free in layout.arrays.items():
            draft.shapes[self.arrays[name]] = free.mask.shape if free.mask.all() else free.discrete.shape
            if not free.mask.all():
                slots = np.maximum(np.cumsum(free.mask) - 1, 0).reshape(free.mask.shape)
                self._tables[name] = draft.known.add("slots", slots)

    def of(self, element: Read) -> Read:
        table = self._tables.get(element.array)
        return Read(self.arrays[element.array], (Read(table, element.index),) if table else element.index)

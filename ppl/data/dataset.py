"""What a program asks of its data, and what it gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from ppl.arrays import Floats
from ppl.data.ordering import is_sequence
from ppl.errors import Place
from ppl.ir.model import Kind

Label = str | int | float  # dates are ISO text, which sorts as they do


@dataclass(frozen=True)
class Dimension:
    name: str
    size: int
    labels: tuple[Label, ...] | None = None
    sorted_from_data: bool = False  # the labels' order is ours, so nothing may rely on it
    is_unsorted: bool = False  # a prediction's new label sorts among the fitted ones, but lies after them

    @cached_property
    def is_alphabetical(self) -> bool:
        """Whether the order means nothing: sorted text that is neither dates nor numbered, as `w2, w10` is."""
        texts = [label for label in self.labels or () if isinstance(label, str)]
        return self.is_unsorted or (self.sorted_from_data and not is_sequence(texts))


@dataclass(frozen=True)
class Request:
    """One `data name: type` declaration."""

    name: str
    place: Place
    kind: Kind
    axes: tuple[str | int, ...]  # dimension names, or the sizes of unnamed axes
    labels_of: str | None = None  # the dimension of a label column, whose kind is "int"
    columns: str | tuple[str, ...] | None = None  # after `from`
    keys: tuple[str, ...] = ()  # after `by`
    observed: bool = False  # it is drawn with `~` somewhere
    is_optional: bool = False  # though it is an input

    @property
    def may_be_empty(self) -> bool:
        """Whether it may have empty cells, or be absent."""
        return self.observed or self.is_optional


@dataclass(frozen=True)
class Dataset:
    """The inputs of a model, as read: floats, with label columns as positions and empty cells as NaN."""

    arrays: Mapping[str, Floats]
    dimensions: Mapping[str, Dimension]


Nested = bool | int | float | str | list["Nested"]


class Supply(Protocol):
    """Where the checker gets its data. It calls these in the order of the program's text."""

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        """Take note of `dim K = ...`, and return it. An input entry of that name must agree with it."""

    def dimension(self, name: str, place: Place) -> Dimension:
        """A declared dimension, or one that the data size or label."""

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        """The values. None only for data that may be empty and that nobody gave, so that they can be simulated."""

    def absence(self, request: Request) -> Exception:
        """The error for data that nobody gave, with the nearest name that was given."""

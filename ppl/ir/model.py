"""A checked model: its arrays, its equations and its data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ppl.arrays import Floats
from ppl.errors import Place
from ppl.ir.statements import Equation

Kind = Literal["real", "int", "bool"]
Role = Literal[
    "input",  # data that has no `~`, and what is derived from data alone
    "observed",  # data that has a `~`; its empty cells are unknowns
    "unknown",  # some or all of it is drawn
    "derived",
    "simulated",  # a simulator's own array, named like `in_bed.S`
    "hidden",  # a temporary
]


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    shape: tuple[int, ...]
    dimensions: tuple[str | None, ...]  # None for an unnamed axis
    role: Role
    place: Place
    mutable: bool = False  # written more than once in a run, so its equations keep the order of the text
    labels_of: str | None = None  # its values are positions along that dimension


@dataclass(frozen=True)
class Comparison:
    """An observed simulator. The features of the real and the simulated data are two arrays of one shape."""

    data: str
    real: str
    simulated: str
    has_summary: bool
    has_distance: bool  # which is then the Euclidean norm of their difference
    is_reduced: bool  # the simulated feature is itself a distance from the data, and the real one is zero
    place: Place


@dataclass(frozen=True)
class Terms:
    """Which terms a log-density has. The names are those of the user's unknowns."""

    no_jacobian: frozenset[str] = frozenset()  # so a peak in these is a peak on their natural scale
    no_prior: frozenset[str] = frozenset()  # flat on their supports, on the natural scale
    data: bool = True  # the observations, factors and conditions


@dataclass(frozen=True)
class Equations:
    variables: Mapping[str, Variable]
    equations: tuple[Equation, ...]
    given: Mapping[str, Floats]  # inputs and observed data, with NaN for each element that is not given
    comparisons: tuple[Comparison, ...] = ()
    terms: Terms = Terms()

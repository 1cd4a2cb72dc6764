"""What variational inference asks of a model, beyond its density."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.conditionals import Conditionals


class Plate(Protocol):
    """Rows of the data that are independent, given the unknowns that they share."""

    @property
    def name(self) -> str: ...

    @property
    def batch(self) -> int: ...

    @property
    def cost(self) -> float:
        """Of one batch, in the units of `Density.cost`."""

    @property
    def shared(self) -> Ints:
        """Positions in the model's vector."""

    @property
    def own(self) -> Ints:
        """Those of each row's own unknowns, (row, entry), with -1 where a row lacks that entry."""

    def value_and_gradient(self, points: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """The log-density with these rows standing for all. A point is the shared entries, then (entry, row)."""

    def features(self) -> Floats:
        """Each row's data as numbers, (row, feature), with NaN for an empty cell."""


class Blankets(Protocol):
    """The Markov blankets of the entries of one discrete unknown."""

    @property
    def positions(self) -> Ints: ...

    @property
    def cost(self) -> float: ...

    def heights(self, points: Floats, candidates: Floats) -> Floats:
        """(n, size) and (n, entries) -> the log-density, up to a constant, if each entry alone took its candidate."""


class Marginal(Protocol):
    """The log-density of the points alone, with the normal unknowns integrated out."""

    @property
    def cost(self) -> float: ...

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]: ...

    def constrain(self, points: Floats) -> dict[str, Floats]: ...

    def scatter(self, point: Floats) -> Callable[[Iterable[np.random.Generator]], dict[str, Floats]]:
        """What draws the normal unknowns, given this point: once with each generator."""


class Variational(Conditionals, Protocol):
    @property
    def origin(self) -> Floats:
        """The point that favours nothing: zero, but that shares of a whole are equal."""

    def plate(self, batch: int | None) -> Plate:
        """Raises an error that says why, if the model has no such rows."""

    def integrated(self) -> "Variational":
        """Without a normal unknown that can be integrated out, which `constrain` then draws. Its rows stay together."""

    def loosened(self, points: Floats, moved: Floats, held: Collection[str]) -> "Variational | None":
        """With offsets in the places of the groups that would resist the move from these (n, size) draws to those.

        None if there are none, or if one of them is `held`.
        """

    def over_points(self, point: Collection[str]) -> Marginal | None:
        """None unless there are other unknowns, and they are jointly normal given these."""

    def blankets(self) -> Sequence[Blankets]: ...

    def with_terms(
        self, *, no_jacobian: Collection[str] = (), no_prior: Collection[str] = (), data: bool = True
    ) -> "Variational": ...

"""What a distribution is: parameters with domains, a support, a log-density and a sampler, all in traced arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Literal, dataclass_transform

from ppl.ir.expressions import INFINITY, ONE, Expr, Operand, Table, as_expr, select
from ppl.ir.rewriting import item
from ppl.library.functions import absolute, every, floor, is_finite, total
from ppl.library.noise import Randomness
from ppl.library.tails import Tails

LARGEST_INT = 2.0**53  # up to here a float holds every whole number


@dataclass(frozen=True)
class Domain:
    description: str  # follows "must be"
    holds: Callable[[Any], Expr]
    whole: bool = False  # the checker lets only ints in
    rank: int = 0  # a vector arrives as a Table


def _is_simplex(p: Table) -> Expr:
    return every(p.size, lambda k: item(p, k) >= 0) & (absolute(total(p.size, lambda k: item(p, k)) - 1) < 1e-8)


Real = Annotated[Expr, Domain("finite", is_finite)]
Bound = Annotated[Expr, Domain("a number", lambda x: x <= INFINITY)]
Positive = Annotated[Expr, Domain("positive", lambda x: (x > 0) & (x < INFINITY))]
NonNegative = Annotated[Expr, Domain("zero or more", lambda x: (x >= 0) & (x < INFINITY))]
Probability = Annotated[Expr, Domain("from 0 to 1", lambda x: (x >= 0) & (x <= 1))]
Whole = Annotated[Expr, Domain("a whole number", lambda x: absolute(x) <= LARGEST_INT, whole=True)]
Count = Annotated[Expr, Domain("zero or more", lambda x: (x >= 0) & (x <= LARGEST_INT), whole=True)]
Simplex = Annotated[Table, Domain("probabilities that sum to 1", _is_simplex, rank=1)]


@dataclass(frozen=True)
class Interval:
    """Both ends are included where they are finite."""

    lower: Expr
    upper: Expr


def between(lower: Operand = -INFINITY, upper: Operand = INFINITY) -> Interval:
    return Interval(as_expr(lower), as_expr(upper))


@dataclass(frozen=True)
class Parameter:
    name: str
    domain: Domain
    default: Expr | None


# A name in the language -> its parameterisations. The first takes arguments by position, the others by their names.
FAMILIES: dict[str, list[type["Distribution"]]] = {}


@dataclass_transform(frozen_default=True)
class Distribution:
    """A subclass lists its parameters as annotated fields, and that enters it in the language.

    Its methods may assume that the parameters are in their domains and that `x` is in the support.
    """

    name: ClassVar[str]
    kind: ClassVar[Literal["real", "int", "bool"]] = "real"
    parameters: ClassVar[tuple[Parameter, ...]]
    proper: ClassVar[bool] = True
    joint_rule: ClassVar[str] = ""  # what `consistent` asks, as in "`lower` must be below `upper`"

    def __init_subclass__(cls, name: str | None = None) -> None:
        made: Any = dataclass(frozen=True, eq=False)(cls)
        cls.name = name or cls.__name__
        cls.parameters = tuple(
            Parameter(each.name, each.type.__metadata__[0], each.default if isinstance(each.default, Expr) else None)  # type: ignore[union-attr]
            for each in fields(made)
        )
        FAMILIES.setdefault(cls.name, []).append(cls)

    def consistent(self) -> Expr:
        """What the parameters must satisfy together."""
        return ONE

    def support(self) -> Interval:
        return between()

    def span(self) -> Interval:
        """Where draws lie, and so where an unknown is kept. It is the support, unless the density is periodic."""
        return self.support()

    def log_density(self, x: Expr) -> Expr:
        raise NotImplementedError

    def sample(self, random: Randomness) -> Expr:
        raise NotImplementedError

    def tails(self, x: Expr) -> Tails:
        """For `x` below the top of the support, and above its bottom if the kind is real."""
        raise NotImplementedError

    def log_cdf(self, x: Expr) -> Expr:
        """log P(X <= x), for any `x`."""
        return self._tails_anywhere(x).below

    def log_survival(self, x: Expr) -> Expr:
        """log P(X > x), for any `x`."""
        return self._tails_anywhere(x).above

    def _tails_anywhere(self, x: Expr) -> Tails:
        support = self.support()
        before = x <= support.lower if self.kind == "real" else x < support.lower
        past = x >= support.upper
        inside = self.tails(x if self.kind == "real" else floor(x))
        return Tails(
            select(before, -INFINITY, select(past, 0, inside.below)),
            select(before, 0, select(past, -INFINITY, inside.above)),
        )

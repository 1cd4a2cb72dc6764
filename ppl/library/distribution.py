"""What a distribution is: parameters with domains, a support, a log-density and a sampler, all in traced arithmetic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, ClassVar, dataclass_transform

from ppl.ir.expressions import INFINITY, ONE, Expr, Law, Operand, Table, as_expr
from ppl.ir.model import Kind
from ppl.ir.rewriting import item
from ppl.library.functions import absolute, every, floor, is_finite, total
from ppl.library.noise import Randomness
from ppl.library.parts import Parts
from ppl.library.tails import Tails, extended

LARGEST_INT = 2.0**53  # up to here a float holds every whole number


@dataclass(frozen=True)
class Domain:
    description: str  # follows "must be"
    holds: Callable[[Any], Expr]
    whole: bool = False  # the checker lets only ints in
    rank: int = 0  # a vector arrives as a Table, and a matrix as a Table of its rows
    is_law: bool = False  # a distribution, or with a rank a Table of them
    may_be_single: bool = False  # one number may stand for every element of the vector
    source: str | None = None  # nobody writes this argument: the checker works it out from that one


def is_simplex(p: Table) -> Expr:
    return every(p.size, lambda k: item(p, k) >= 0) & (absolute(total(p.size, lambda k: item(p, k)) - 1) < 1e-8)


Real = Annotated[Expr, Domain("finite", is_finite)]
Bound = Annotated[Expr, Domain("a number", lambda x: x <= INFINITY)]
Positive = Annotated[Expr, Domain("positive", lambda x: (x > 0) & (x < INFINITY))]
NonNegative = Annotated[Expr, Domain("zero or more", lambda x: (x >= 0) & (x < INFINITY))]
Probability = Annotated[Expr, Domain("from 0 to 1", lambda x: (x >= 0) & (x <= 1))]
Whole = Annotated[Expr, Domain("a whole number", lambda x: absolute(x) <= LARGEST_INT, whole=True)]
Count = Annotated[Expr, Domain("zero or more", lambda x: (x >= 0) & (x <= LARGEST_INT), whole=True)]
Simplex = Annotated[Table, Domain("probabilities that sum to 1", is_simplex, rank=1)]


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
    kind: ClassVar[Kind] = "real"
    parameters: ClassVar[tuple[Parameter, ...]]
    rank: ClassVar[int] = 0  # the axes of one value
    has_atoms: ClassVar[bool] = False  # point masses beside a density: an unknown is then built by `construct`
    is_sequential: ClassVar[bool] = False  # `construct` draws the elements themselves, so it serves data too
    may_have_gaps: ClassVar[bool] = False  # part of one value may be missing
    draws_as_observed: ClassVar[bool] = True  # a simulated value is comparable with an observed one
    joint_rule: ClassVar[str] = ""  # what `consistent` asks, as in "`lower` must be below `upper`"
    support_hint: ClassVar[str | None] = None  # the likely cure for a value outside the support

    def __init_subclass__(cls, name: str | None = None, listed: bool = True) -> None:
        made: Any = dataclass(frozen=True, eq=False)(cls)
        cls.name = name or cls.__name__
        cls.parameters = tuple(
            Parameter(each.name, each.type.__metadata__[0], each.default if isinstance(each.default, Expr) else None)  # type: ignore[union-attr]
            for each in fields(made)
        )
        if listed:
            FAMILIES.setdefault(cls.name, []).append(cls)

    def inside(self) -> list["Distribution"]:
        """The distributions among its arguments. One stands for all those of a Table."""
        arguments = [getattr(self, each.name) for each in self.parameters if each.domain.is_law]
        laws: list[Law] = [each.item if isinstance(each, Table) else each for each in arguments]  # type: ignore[misc]
        return [law.family(*law.arguments) for law in laws]

    @cached_property
    def proper(self) -> bool:
        return all(each.proper for each in self.inside())

    @cached_property
    def normalised(self) -> bool:
        """Whether its density integrates to 1, as the evidence needs."""
        return self.proper and all(each.normalised for each in self.inside())

    @cached_property
    def has_tails(self) -> bool:
        return type(self).tails is not Distribution.tails and all(each.has_tails for each in self.inside())

    def misuse(self) -> str | None:
        """Why it cannot be made of the distributions inside it, in words that follow its name."""
        return None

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

    def construct(self, parts: Parts) -> None:
        """Defines one value from scalar draws."""
        raise NotImplementedError

    def tails(self, x: Expr) -> Tails:
        """For `x` below the top of the support, and above its bottom if the kind is real."""
        raise NotImplementedError

    def log_cdf(self, x: Expr) -> Expr:
        """log P(X <= x), for any `x`."""
        return self.tails_anywhere(x).below

    def log_survival(self, x: Expr) -> Expr:
        """log P(X > x), for any `x`."""
        return self.tails_anywhere(x).above

    def tails_anywhere(self, x: Expr) -> Tails:
        support = self.support()
        before = x <= support.lower if self.kind == "real" and not self.has_atoms else x < support.lower
        past = x >= support.upper
        inside = self.tails(x if self.kind == "real" else floor(x))
        return extended(inside, before, past)


class Joint(Distribution, listed=False):
    """A distribution over vectors or square matrices. A value is a Table, and `construct` is the sampler."""

    rank = 1

    def length(self) -> Expr:
        """Of each axis of a value."""
        raise NotImplementedError

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        """Each condition on a value, and the words for it that follow "must"."""
        yield from ()

    def joint_density(self, x: Table, *root: Table) -> Expr:
        """A matrix, which is positive definite, comes with its lower Cholesky factor."""
        raise NotImplementedError

"""Distributions built from others."""

from functools import cached_property
from typing import Annotated

from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Law, equal, select
from ppl.ir.model import Kind
from ppl.library.discrete import Bernoulli
from ppl.library.distribution import Bound, Distribution, Domain, Interval, Probability, between
from ppl.library.functions import ceil, floor, is_finite, log, log1p, maximum, minimum
from ppl.library.laws import distribution, log_density_or_impossible
from ppl.library.noise import Randomness
from ppl.library.parts import Parts
from ppl.library.tails import Tails, from_smaller, log_between, log_mixed

Inner = Annotated[Law, Domain("a distribution", lambda _: ONE, is_law=True)]
Flag = Annotated[Expr, Domain("true or false", lambda x: equal(x, 0) | equal(x, 1), whole=True)]


def narrowed(interval: Interval, lower: Expr, upper: Expr) -> Interval:
    def tighter(a: Expr, b: Expr, none: Expr) -> Expr:
        return b if a is none else a if b is none else (minimum if none is INFINITY else maximum)(a, b)

    return Interval(tighter(interval.lower, lower, -INFINITY), tighter(interval.upper, upper, INFINITY))


def lacking_tails(inner: Distribution, allow_atoms: bool = False) -> str | None:
    """Why its mass cannot be split at a point."""
    if inner.rank:
        return f"needs a distribution of single values, which `{inner.name}` is not"
    if inner.has_atoms and not allow_atoms:
        return f"needs a distribution that is either continuous or discrete, and this `{inner.name}` is partly each"
    return None if inner.has_tails else f"needs a distribution function, and this `{inner.name}` has none"


def log_mass(inner: Distribution, start: Expr, end: Expr) -> Expr:
    """log P(start < X <= end)."""
    if start is -INFINITY:
        return ZERO if end is INFINITY else inner.log_cdf(end)
    if end is INFINITY:
        return inner.log_survival(start)
    return log_between(*inner.tails_anywhere(start), *inner.tails_anywhere(end))


class Wrapper(Distribution, listed=False):
    """It takes the kind of the distribution inside it."""

    @cached_property
    def inner(self) -> Distribution:
        return distribution(self.distribution)  # type: ignore[attr-defined]

    @cached_property
    def kind(self) -> Kind:  # type: ignore[override]
        return self.inner.kind

    def misuse(self) -> str | None:
        return lacking_tails(self.inner)

    def _just_below(self, x: Expr) -> Expr:
        """P(X <= that) is P(X < x)."""
        return x if self.kind == "real" else ceil(x) - 1


class Truncated(Wrapper):
    """The distribution given that it lies from `lower` to `upper`, both included."""

    distribution: Inner
    lower: Bound = -INFINITY
    upper: Bound = INFINITY
    joint_rule = "some of the distribution must lie from `lower` to `upper`"

    def consistent(self) -> Expr:
        ends = self.support()
        return ends.lower < ends.upper if self.kind == "real" else self._log_mass > -INFINITY

    def support(self) -> Interval:
        ends = (self.lower, self.upper) if self.kind == "real" else (ceil(self.lower), floor(self.upper))
        return narrowed(self.inner.support(), *ends)

    def log_density(self, x: Expr) -> Expr:
        return self.inner.log_density(x) - self._log_mass

    def sample(self, random: Randomness) -> Expr:
        """A plain draw if it lies inside, and otherwise one by inversion, which no tail is too far for."""
        plain, ends = random.named(self.inner.sample(random)), self.support()
        inside = (plain >= ends.lower) & (plain <= ends.upper)
        log_above = -random.exponential()
        start, end = select(inside, plain, self._just_below(ends.lower)), select(inside, plain, ends.upper)
        target = random.named(select(inside, 0, log_above + self._log_mass))
        return random.search(start, end, lambda x: log_mass(self.inner, x, self.upper), target, self.kind != "real")

    def tails(self, x: Expr) -> Tails:
        below, above = log_mass(self.inner, self._just_below(self.lower), x), log_mass(self.inner, x, self.upper)
        return from_smaller(below - self._log_mass, above - self._log_mass)

    @cached_property
    def _log_mass(self) -> Expr:
        return log_mass(self.inner, self._just_below(self.lower), self.upper)


class Censored(Wrapper):
    """A value at a limit stands for all beyond it."""

    distribution: Inner
    lower: Bound = -INFINITY
    upper: Bound = INFINITY
    joint_rule = "`lower` must be below `upper`, and the limits of a discrete distribution must be whole"

    @cached_property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.kind == "real"

    def consistent(self) -> Expr:
        whole = equal(floor(self.lower), self.lower) & equal(floor(self.upper), self.upper)
        return (self.lower < self.upper) & (ONE if self.kind == "real" else whole)

    def support(self) -> Interval:
        ends = self.inner.support()
        return Interval(self._clipped(ends.lower), self._clipped(ends.upper))

    def log_density(self, x: Expr) -> Expr:
        density = self.inner.log_density(x)
        if self.upper is not INFINITY:
            density = select(x >= self.upper, self.inner.log_survival(self._just_below(self.upper)), density)
        if self.lower is not -INFINITY:
            density = select(x <= self.lower, self.inner.log_cdf(self.lower), density)
        return density

    def sample(self, random: Randomness) -> Expr:
        return self._clipped(self.inner.sample(random))

    def construct(self, parts: Parts) -> None:
        uncensored = parts.part("uncensored", lambda: self.distribution)
        parts.define(parts.own, lambda: self._clipped(uncensored()))

    def tails(self, x: Expr) -> Tails:
        return self.inner.tails_anywhere(x)

    def _clipped(self, x: Expr) -> Expr:
        return minimum(maximum(x, self.lower), self.upper)


class Unseen(Wrapper, listed=False):
    """Of a value that the data only set limits to. A draw is of the true value."""

    distribution: Inner
    has_tails = False
    has_atoms = True
    draws_as_observed = False

    def limits(self, x: Expr) -> Interval:
        """Of the true value, where `x` is observed."""
        raise NotImplementedError

    def sample(self, random: Randomness) -> Expr:
        return self.inner.sample(random)

    def construct(self, parts: Parts) -> None:
        uncensored = parts.part("uncensored", lambda: self.distribution)
        parts.define(parts.own, uncensored)


class CensoredByFlag(Unseen, name="Censored"):
    """The true value is above one flagged `right`, and at most one flagged `left`. A draw is of the true value."""

    right: Flag = ZERO
    left: Flag = ZERO
    joint_rule = "no value may be flagged both `right` and `left`"

    def consistent(self) -> Expr:
        return self.right + self.left < 2

    def support(self) -> Interval:
        ends = self.inner.support()
        return Interval(select(self.right, -INFINITY, ends.lower), select(self.left, INFINITY, ends.upper))

    def log_density(self, x: Expr) -> Expr:
        inner = self.inner
        return select(self.right, inner.log_survival(x), select(self.left, inner.log_cdf(x), inner.log_density(x)))

    def limits(self, x: Expr) -> Interval:
        lower = x if self.kind == "real" else x + self.right
        return Interval(select(self.left, -INFINITY, lower), select(self.right, INFINITY, x))


class CensoredToInterval(Unseen, name="Censored"):
    """The two limits are the data, and equal ones give the value exactly. A draw is of the true value."""

    at_least: Bound = -INFINITY
    at_most: Bound = INFINITY
    joint_rule = "the distribution must have values from `at_least` up to `at_most`"

    def consistent(self) -> Expr:
        limits = self.limits(ZERO)
        ends = narrowed(self.inner.support(), limits.lower, limits.upper)
        is_exact = equal(self.at_least, self.at_most) if self.kind == "real" else ONE
        return (ends.lower < ends.upper) | (is_exact & equal(ends.lower, ends.upper) & is_finite(ends.lower))

    def log_density(self, x: Expr) -> Expr:
        mass = log_mass(self.inner, self._just_below(self.at_least), self.at_most)
        return select(equal(self.at_least, self.at_most), self.inner.log_density(self.at_most), mass)

    def limits(self, x: Expr) -> Interval:
        if self.kind == "real":
            return Interval(self.at_least, self.at_most)
        return Interval(ceil(self.at_least), floor(self.at_most))


class ZeroInflated(Wrapper):
    """0 with probability `p_zero`, and otherwise a draw from the distribution, which may also be 0."""

    p_zero: Probability
    distribution: Inner

    @cached_property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.kind == "real"

    def misuse(self) -> str | None:
        is_plain = not (self.inner.rank or self.inner.has_atoms) and self.inner.proper
        return None if is_plain else lacking_tails(self.inner)

    def support(self) -> Interval:
        ends = self.inner.support()
        return between(minimum(ends.lower, 0), maximum(ends.upper, 0))

    def log_density(self, x: Expr) -> Expr:
        at_zero = log(self.p_zero)
        if self.kind != "real":
            at_zero = log_mixed(self.p_zero, log_density_or_impossible(self.inner, ZERO))
        return select(equal(x, 0), at_zero, log1p(-self.p_zero) + log_density_or_impossible(self.inner, x))

    def sample(self, random: Randomness) -> Expr:
        return select(random.uniform() < self.p_zero, 0, self.inner.sample(random))

    def construct(self, parts: Parts) -> None:
        is_zero = parts.part("is_zero", lambda: Bernoulli(self.p_zero))
        otherwise = parts.part("otherwise", lambda: self.distribution)
        parts.define(parts.own, lambda: select(is_zero(), 0, otherwise()))

    def tails(self, x: Expr) -> Tails:
        below, above = self.inner.tails_anywhere(x)
        # Only the tail that holds 0 gains the point mass.
        p, rest = self.p_zero, log1p(-self.p_zero)
        return from_smaller(
            log_mixed(select(x >= 0, p, 0), below) + select(x >= 0, 0, rest),
            log_mixed(select(x >= 0, 0, p), above) + select(x >= 0, rest, 0),
        )

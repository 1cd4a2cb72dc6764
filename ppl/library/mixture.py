"""Finite mixtures, whose choice of component is summed out."""

from collections.abc import Callable
from functools import cached_property

from ppl.ir.expressions import INFINITY, ZERO, Expr, Reduce, Table, fresh, select
from ppl.ir.model import Kind
from ppl.ir.rewriting import item
from ppl.library.categorical import Categorical
from ppl.library.composite import Flag, Inner, lacking_tails
from ppl.library.distribution import Distribution, Interval, Joint, Simplex
from ppl.library.functions import argmax, exp, log, minimum, total
from ppl.library.laws import distribution, log_density_or_impossible
from ppl.library.noise import Randomness
from ppl.library.ordered import Components, component
from ppl.library.parts import Parts
from ppl.library.tails import Tails, from_smaller


class Weighted(Distribution, listed=False):
    weights: Simplex
    components: Components

    @cached_property
    def kind(self) -> Kind:  # type: ignore[override]
        return self.inside()[0].kind

    def _component(self, k: Expr) -> Distribution:
        return distribution(component(self.components, k))

    def _log_mean(self, log_value: Callable[[Distribution], Expr]) -> Expr:
        """The weights stay out of the logs, so that one of 0 has a gradient."""
        size, weights = self.weights.size, self.weights
        peak = _largest(size, lambda k: select(item(weights, k) > 0, log_value(self._component(k)), -INFINITY))

        def term(k: Expr) -> Expr:
            excess = log_value(self._component(k)) - peak
            return item(weights, k) * exp(select(excess > -INFINITY, minimum(excess, 700), -INFINITY))

        return select((peak > -INFINITY) & (peak < INFINITY), peak + log(total(size, term)), peak)


class Mixture(Weighted):
    """The components lie along the last axis of one distribution, or are a list of distributions."""

    def misuse(self) -> str | None:
        each = self.inside()[0]
        if not each.proper:
            return "needs proper distributions"
        return lacking_tails(each) if each.has_atoms else None

    def support(self) -> Interval:
        def extreme(sign: int, end: Callable[[Interval], Expr]) -> Expr:
            common = end(self.inside()[0].support())
            if self.components.symbol not in common.symbols:
                return common
            # Read at its position, so that it keeps its gradient.
            position = argmax(self.weights.size, lambda k: sign * end(self._component(k).support()))
            return end(self._component(position).support())

        return Interval(extreme(-1, lambda each: each.lower), extreme(1, lambda each: each.upper))

    def span(self) -> Interval:
        """An angle is kept on one turn of the circle, that of the first component."""
        each = self.inside()[0]
        return self.support() if each.span() == each.support() else self._component(ZERO).span()

    def log_density(self, x: Expr) -> Expr:
        ends = self.inside()[0].support()
        if self.components.symbol in ends.lower.symbols | ends.upper.symbols:
            return self._log_mean(lambda each: log_density_or_impossible(each, x))
        return self._log_mean(lambda each: each.log_density(x))

    def sample(self, random: Randomness) -> Expr:
        return self._component(random.categorical(self.weights)).sample(random)

    def tails(self, x: Expr) -> Tails:
        return from_smaller(self._log_mean(lambda each: each.log_cdf(x)), self._log_mean(lambda e: e.log_survival(x)))


class MixtureOfVectors(Weighted, Joint, name="Mixture", listed=False):
    @cached_property
    def may_have_gaps(self) -> bool:  # type: ignore[override]
        return self.inside()[0].may_have_gaps

    def misuse(self) -> str | None:
        each = self.inside()[0]
        if isinstance(each, Either):
            return "takes vector components along an axis, as in `MvNormal(means, cov)`, and not as a list"
        return (
            f"cannot take `{each.name}`: draw the component from `Categorical`"
            if each.rank > 1 or each.is_sequential
            else None
        )

    def joint_density(self, x: Table, *root: Table) -> Expr:
        return self._log_mean(lambda each: log_density_or_impossible(each, x))

    def construct(self, parts: Parts) -> None:
        self._component(parts.auxiliary("component", Categorical(self.weights), held=ZERO)).construct(parts)


def _largest(size: Expr, term: Callable[[Expr], Expr]) -> Expr:
    k = fresh("k")
    return Reduce("peak", k, ZERO, size, term(k))


class Either(Distribution, name="list", listed=False):
    """A list of distributions is a chain of these, each of which tests the position."""

    is_first: Flag
    first: Inner
    second: Inner

    @cached_property
    def kind(self) -> Kind:  # type: ignore[override]
        first, second = (each.kind for each in self.inside())
        return first if first == second else "int"

    @cached_property
    def rank(self) -> int:  # type: ignore[override]
        return self.inside()[0].rank

    @cached_property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return any(each.has_atoms for each in self.inside())

    def support(self) -> Interval:
        return Interval(self._of(lambda each: each.support().lower), self._of(lambda each: each.support().upper))

    def span(self) -> Interval:
        return Interval(self._of(lambda each: each.span().lower), self._of(lambda each: each.span().upper))

    def log_density(self, x: Expr) -> Expr:
        return self._of(lambda each: each.log_density(x))

    def sample(self, random: Randomness) -> Expr:
        return self._of(lambda each: each.sample(random))

    def tails(self, x: Expr) -> Tails:
        return Tails(self._of(lambda each: each.tails(x).below), self._of(lambda each: each.tails(x).above))

    def _of(self, function: Callable[[Distribution], Expr]) -> Expr:
        first, second = map(function, self.inside())
        return first if first is second else select(self.is_first, first, second)

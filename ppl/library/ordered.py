"""Increasing vectors."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

from ppl.ir.expressions import INFINITY, ONE, ZERO, Const, Expr, Law, Reduce, Table, equal, fresh, select
from ppl.ir.rewriting import item
from ppl.library.composite import Inner, Wrapper, lacking_tails, narrowed
from ppl.library.distribution import Bound, Count, Distribution, Domain, Interval, Joint
from ppl.library.functions import every, log, total
from ppl.library.laws import distribution, log_density_or_impossible
from ppl.library.noise import Randomness
from ppl.library.parts import Parts, before
from ppl.library.special import lgamma

Components = Annotated[Table, Domain("distributions", lambda _: ONE, rank=1, is_law=True)]


def component(components: Table, position: Expr) -> Law:
    law = item(components, position)
    assert isinstance(law, Law)
    return law


class Ordered(Joint):
    """Independent draws along the last axis, given that they increase."""

    distribution: Components
    is_sequential = True

    @cached_property
    def normalised(self) -> bool:
        return self._alike and self.proper

    def misuse(self) -> str | None:
        each = self.inside()[0]
        if each.kind != "real":
            return f"needs a continuous distribution, which `{each.name}` is not"
        return lacking_tails(each) if each.proper else None

    def length(self) -> Expr:
        return self.distribution.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield every(x.size - 1, lambda k: item(x, k) <= item(x, k + 1)), "be in increasing order"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        def term(k: Expr) -> Expr:
            return log_density_or_impossible(distribution(component(self.distribution, k)), item(x, k))

        return total(x.size, term) + (lgamma(x.size + 1) if self.normalised else ZERO)

    def construct(self, parts: Parts) -> None:
        def next_given(k: Expr) -> Expr:
            j = fresh("j")
            datum = parts.given(j)
            if isinstance(datum, Const):
                return INFINITY
            return -Reduce("peak", j, k + 1, self.length(), select(equal(datum, datum), -datum, -INFINITY))

        def each(k: Expr) -> Distribution:
            law, previous = component(self.distribution, k), select(k > 0, parts.own(before(k)), -INFINITY)
            ceiling = next_given(k)
            return (
                Least(law, previous, ceiling, self.length() - k) if self.normalised else Above(law, previous, ceiling)
            )

        parts.define(parts.own, each)

    @property
    def _alike(self) -> bool:
        return self.distribution.symbol not in self.distribution.item.symbols


class Above(Wrapper, name="Ordered", listed=False):
    """One element, which must pass the one before. Its density is not scaled up, so a draw that fails is rejected."""

    distribution: Inner
    previous: Bound
    ceiling: Bound  # the next observed element, below which an unknown is kept
    normalised = False
    joint_rule = "each element must have room above the one before"

    def support(self) -> Interval:
        return narrowed(self.inner.support(), self.previous, INFINITY)

    def span(self) -> Interval:
        return narrowed(self.support(), -INFINITY, self.ceiling)

    def consistent(self) -> Expr:
        return self.previous <= self.inner.support().upper

    def log_density(self, x: Expr) -> Expr:
        return self.inner.log_density(x)

    def sample(self, random: Randomness) -> Expr:
        draw = self.inner.sample(random)
        return random.given(draw > self.previous, draw, "the draws of this `Ordered` were out of order")


class Least(Above, name="Ordered", listed=False):
    """The next order statistic of like draws, when `count` of them are left. Its neighbours' terms normalise it."""

    count: Count
    normalised = True

    def log_density(self, x: Expr) -> Expr:
        return self.inner.log_density(x) + log(self.count)

    def sample(self, random: Randomness) -> Expr:
        target = random.named(self.inner.log_survival(self.previous) - random.exponential() / self.count)
        ends = self.support()
        return random.search(ends.lower, ends.upper, self.inner.log_survival, target, whole=False)

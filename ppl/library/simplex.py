"""Distributions over shares of a whole."""

from collections.abc import Iterator
from typing import Annotated

from ppl.ir.expressions import INFINITY, Expr, Table, equal, select
from ppl.ir.names import CUT
from ppl.ir.rewriting import item
from ppl.library.discrete import Binomial
from ppl.library.distribution import Count, Distribution, Domain, Joint, Positive, Simplex, is_simplex
from ppl.library.functions import every, exp, is_whole, log, softplus, total, xlogy
from ppl.library.noise import Randomness, kept_positive
from ppl.library.parts import Parts
from ppl.library.special import lgamma, log_beta


def _are_positive(v: Table) -> Expr:
    return (v.size > 0) & every(v.size, lambda k: (item(v, k) > 0) & (item(v, k) < INFINITY))


Concentrations = Annotated[Table, Domain("positive", _are_positive, rank=1)]


class LogitBeta(Distribution, listed=False):
    """The logit of a `Beta(a, b)`, which keeps its precision next to both 0 and 1."""

    a: Positive
    b: Positive

    def log_density(self, x: Expr) -> Expr:
        return -self.a * softplus(-x) - self.b * softplus(x) - log_beta(self.a, self.b)

    def sample(self, random: Randomness) -> Expr:
        def log_gamma(shape: Expr) -> Expr:  # which cannot underflow, however small the shape
            return log(random.gamma(shape + 1)) - random.exponential() / shape

        return log_gamma(self.a) - log_gamma(self.b)


class Dirichlet(Joint):
    """Shares that sum to 1, with the means alpha / sum(alpha)."""

    alpha: Concentrations

    def length(self) -> Expr:
        return self.alpha.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield is_simplex(x), "be shares that sum to 1"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        size, alpha = self.length(), self.alpha
        constant = lgamma(total(size, lambda k: item(alpha, k))) - total(size, lambda k: lgamma(item(alpha, k)))
        return total(size, lambda k: xlogy(item(alpha, k) - 1, item(x, k))) + constant

    def construct(self, parts: Parts) -> None:
        """By breaking a stick: each share is a fraction of what those before it left."""
        last = self.length() - 1
        later = parts.sum_after("later", lambda k: item(self.alpha, k))
        cut = parts.part(CUT, lambda k: LogitBeta(item(self.alpha, k), later(k)), where=lambda k: k < last)
        used = parts.sum_before("used", lambda k: softplus(cut(k)))
        parts.define(parts.own, lambda k: kept_positive(exp(-used(k) - select(k < last, softplus(-cut(k)), 0))))


class Multinomial(Joint):
    """How many of `n` trials fall in each category."""

    n: Count
    p: Simplex
    kind = "int"

    def length(self) -> Expr:
        return self.p.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield every(x.size, lambda k: (item(x, k) >= 0) & is_whole(item(x, k))), "be counts"
        yield equal(total(x.size, lambda k: item(x, k)), self.n), "sum to `n`"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        ways = lgamma(self.n + 1) - total(x.size, lambda k: lgamma(item(x, k) + 1))
        return total(x.size, lambda k: xlogy(item(x, k), item(self.p, k))) + ways

    def construct(self, parts: Parts) -> None:
        """Each count is binomial among the trials that those before it left."""
        last, count = self.length() - 1, parts.hidden("count")
        later = parts.sum_after("later", lambda k: item(self.p, k))
        used = parts.sum_before("used", count)

        def each(k: Expr) -> Distribution:
            p = item(self.p, k)
            return Binomial(self.n - used(k), select(p > 0, p / (p + later(k)), 0))

        parts.define(count, each, where=lambda k: k < last)
        parts.define(parts.own, lambda k: select(k < last, count(k), self.n - used(k)))

"""Distributions over categories, which count from 0."""

from functools import cached_property
from typing import Annotated

from ppl.ir.expressions import INFINITY, ZERO, Expr, Table, equal, select
from ppl.ir.rewriting import item, table
from ppl.library.distribution import (
    Distribution,
    Domain,
    Interval,
    Real,
    Simplex,
    between,
)
from ppl.library.functions import (
    every,
    exp,
    is_finite,
    log,
    log1m_exp,
    log_sum_exp,
    maximum,
    minimum,
    softplus,
    total,
)
from ppl.library.noise import Randomness
from ppl.library.tails import Tails, from_smaller, logistic_tails, summed_tails

FROM_ZERO = "categories count from 0: declare codes that count from 1 as a label column, as in `data r: Rating[N]`"


def _are_logits(v: Table) -> Expr:
    return every(v.size, lambda k: item(v, k) < INFINITY) & (total(v.size, lambda k: is_finite(item(v, k))) > 0)


def _are_cutpoints(v: Table) -> Expr:
    in_order = every(v.size - 1, lambda k: item(v, k) <= item(v, k + 1))
    return (v.size > 0) & every(v.size, lambda k: is_finite(item(v, k))) & in_order


Logits = Annotated[Table, Domain("finite or -inf, and not all -inf", _are_logits, rank=1)]
Cutpoints = Annotated[Table, Domain("finite and in increasing order", _are_cutpoints, rank=1)]


class Categorical(Distribution):
    """Categories count from 0."""

    p: Simplex
    kind = "int"
    support_hint = FROM_ZERO

    def support(self) -> Interval:
        return between(0, self.p.size - 1)

    def log_density(self, x: Expr) -> Expr:
        return log(item(self.p, x))

    def sample(self, random: Randomness) -> Expr:
        return random.categorical(self.p)

    def tails(self, x: Expr) -> Tails:
        below = total(self.p.size, lambda k: (k <= x) * item(self.p, k))
        above = total(self.p.size, lambda k: (k > x) * item(self.p, k))
        return from_smaller(*(select(equal(x, x), log(each), x) for each in (below, above)))  # NaN stays NaN


class CategoricalByLogit(Distribution, name="Categorical"):
    """The probabilities are `softmax(logit)`."""

    logit: Logits
    kind = "int"
    support_hint = FROM_ZERO

    def support(self) -> Interval:
        return between(0, self.logit.size - 1)

    def log_density(self, x: Expr) -> Expr:
        return item(self.logit, x) - self._log_total

    def sample(self, random: Randomness) -> Expr:
        return random.categorical(table(self.logit.size, lambda k: exp(self.log_density(k))))

    def tails(self, x: Expr) -> Tails:
        return summed_tails(self.log_density, ZERO, x, self.logit.size - 1)

    @cached_property
    def _log_total(self) -> Expr:
        return log_sum_exp(self.logit.size, lambda k: item(self.logit, k))


class OrderedLogistic(Distribution):
    """The number of cutpoints below a `Logistic(eta, 1)`, so K cutpoints make the categories 0 to K."""

    eta: Real
    cutpoints: Cutpoints
    kind = "int"
    support_hint = FROM_ZERO

    def support(self) -> Interval:
        return between(0, self.cutpoints.size)

    def log_density(self, x: Expr) -> Expr:
        first, last = equal(x, 0), equal(x, self.cutpoints.size)
        lower, upper = self._cutpoint(x - 1), self._cutpoint(x)
        # sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)), in which nothing cancels.
        outside = select(first, 0, softplus(lower - self.eta)) + select(last, 0, softplus(self.eta - upper))
        return select(first | last, 0, log1m_exp(lower - upper)) - outside

    def sample(self, random: Randomness) -> Expr:
        latent = self.eta + random.logistic()
        return total(self.cutpoints.size, lambda k: item(self.cutpoints, k) < latent)

    def tails(self, x: Expr) -> Tails:
        return logistic_tails(self._cutpoint(x) - self.eta)

    def _cutpoint(self, position: Expr) -> Expr:
        # Vector code reads in both branches of a `select`, so the position is kept in range.
        return item(self.cutpoints, minimum(maximum(position, 0), self.cutpoints.size - 1))

"""The random numbers that samplers are made of. NumPy supplies them on both targets."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Place
from ppl.ir.expressions import Expr, Fault, Operand, Symbol, Table, as_expr, fresh, require
from ppl.ir.statements import Bind, Generator, Noise
from ppl.library.functions import log, maximum, minimum


def _categorical(rng: np.random.Generator, count: int, weights: Floats) -> Floats:
    running = np.cumsum(weights, axis=1)
    return np.asarray(np.sum(running <= rng.random((count, 1)) * running[:, -1:], axis=1), dtype=float)


UNIFORM = Generator("uniform", lambda rng, count: rng.random(count), "random_standard_uniform", "d")
NORMAL = Generator("normal", lambda rng, count: rng.standard_normal(count), "random_standard_normal", "d")
EXPONENTIAL = Generator(
    "exponential", lambda rng, count: rng.standard_exponential(count), "random_standard_exponential", "d"
)
GAMMA = Generator("gamma", lambda rng, count, shape: rng.standard_gamma(shape), "random_standard_gamma", "dd")
BETA = Generator("beta", lambda rng, count, a, b: rng.beta(a, b), "random_beta", "ddd")
VON_MISES = Generator("von_mises", lambda rng, count, mu, kappa: rng.vonmises(mu, kappa), "random_vonmises", "ddd")
POISSON = Generator("poisson", lambda rng, count, rate: rng.poisson(rate), "random_poisson", "id")
BINOMIAL = Generator("binomial", lambda rng, count, p, n: rng.binomial(n.astype(int), p), "random_binomial", "idiw")
HYPERGEOMETRIC = Generator(
    "hypergeometric",
    lambda rng, count, *sizes: rng.hypergeometric(*(size.astype(int) for size in sizes)),
    "random_hypergeometric",
    "iiii",
)
CATEGORICAL = Generator("categorical", _categorical, None, "")


def kept_positive(draw: Expr, largest: float = sys.float_info.max) -> Expr:
    """A draw that has rounded to an end of its range, where it would have no density, moves just inside."""
    return minimum(maximum(draw, sys.float_info.min), largest)


@dataclass(frozen=True)
class Search:
    """Names the least value above `start`, and at most `end`, where `falling` is down to `target`.

    If the ends meet, it is that value.
    """

    symbol: Symbol
    start: Expr
    end: Expr
    falling: Callable[[Expr], Expr]
    target: Expr
    whole: bool


class Randomness:
    """Records the random numbers that one draw takes. NumPy's C samplers check nothing: give them valid arguments."""

    def __init__(self, place: Place) -> None:
        self.scopes: list[Noise | Bind | Search] = []
        self._place = place

    def uniform(self) -> Expr:
        """From 0 up to, but not including, 1."""
        return self._draw(UNIFORM)

    def normal(self) -> Expr:
        return self._draw(NORMAL)

    def exponential(self) -> Expr:
        return self._draw(EXPONENTIAL)

    def gumbel(self) -> Expr:
        return -log(kept_positive(self.exponential()))

    def logistic(self) -> Expr:
        return self.gumbel() - self.gumbel()

    def gamma(self, shape: Operand) -> Expr:
        return self._draw(GAMMA, shape)

    def beta(self, a: Expr, b: Expr) -> Expr:
        return self._draw(BETA, a, b)

    def von_mises(self, mu: Operand, kappa: Expr) -> Expr:
        return self._draw(VON_MISES, mu, kappa)

    def poisson(self, rate: Expr) -> Expr:
        return self._draw(POISSON, self._below(1e18, rate, "a Poisson rate"))

    def binomial(self, n: Expr, p: Expr) -> Expr:
        return self._draw(BINOMIAL, p, n)

    def hypergeometric(self, good: Expr, bad: Expr, n: Expr) -> Expr:
        return self._draw(HYPERGEOMETRIC, *(self._below(1e9, size, "a population") for size in (good, bad)), n)

    def categorical(self, weights: Table) -> Expr:
        """A position, with probability in proportion to its weight."""
        return self._draw(CATEGORICAL, weights)

    def named(self, value: Expr) -> Expr:
        """The value, computed once."""
        self.scopes.append(Bind(fresh("value"), value))
        return self.scopes[-1].symbol

    def search(self, start: Expr, end: Expr, falling: Callable[[Expr], Expr], target: Expr, whole: bool) -> Expr:
        self.scopes.append(Search(fresh("found"), start, end, falling, target, whole))
        return self.scopes[-1].symbol

    def given(self, condition: Expr, value: Expr, otherwise: str) -> Expr:
        """A simulation is rejected unless the condition holds."""
        return require(Fault("zero-probability", lambda: otherwise, self._place), condition, value)

    def _below(self, limit: float, value: Expr, what: str) -> Expr:
        def describe(found: float) -> str:
            return f"{what} of {found:g} is too large to draw from: the limit is {limit:g}"

        return require(Fault("outside-domain", describe, self._place), value < limit, value, value)

    def _draw(self, generator: Generator, *arguments: Operand) -> Expr:
        self.scopes.append(Noise(fresh(generator.name), generator, tuple(map(as_expr, arguments))))
        return self.scopes[-1].symbol

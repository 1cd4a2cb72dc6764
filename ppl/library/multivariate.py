"""Distributions over real vectors, and over their covariance and correlation matrices."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated

from ppl.ir.expressions import ONE, ZERO, Expr, Table, as_expr, equal, select
from ppl.ir.names import ROOT, WHITE
from ppl.ir.rewriting import item
from ppl.library.distribution import Domain, Joint, Positive
from ppl.library.functions import (
    absolute,
    every,
    exp,
    is_finite,
    log,
    log1p,
    minimum,
    softplus,
    sqrt,
    square,
    tanh,
    total,
)
from ppl.library.parts import Element, Parts
from ppl.library.positive import Gamma
from ppl.library.real import Normal
from ppl.library.simplex import LogitBeta
from ppl.library.special import LOG_ROOT_TWO_PI, lgamma, log_beta, log_rising_ratio

_ROUNDING = 1e-8


def entry(matrix: Table, i: Expr, j: Expr) -> Expr:
    row = item(matrix, i)
    assert isinstance(row, Table)
    return item(row, j)


def _everywhere(matrix: Table, holds: Callable[[Expr, Expr], Expr]) -> Expr:
    return every(matrix.size, lambda i: every(matrix.size, lambda j: holds(i, j)))


def _is_factor(m: Table) -> Expr:
    def holds(i: Expr, j: Expr) -> Expr:
        value = entry(m, i, j)
        return is_finite(value) & select(j > i, equal(value, 0), (j < i) | (value > 0))

    return _everywhere(m, holds)


def _is_symmetric(m: Table) -> Expr:
    def holds(i: Expr, j: Expr) -> Expr:
        return absolute(entry(m, i, j) - entry(m, j, i)) <= _ROUNDING * sqrt(absolute(entry(m, i, i) * entry(m, j, j)))

    return _everywhere(m, holds)


def _log_diagonal(root: Table) -> Expr:
    return total(root.size, lambda k: log(entry(root, k, k)))


def _root_of(source: str) -> Domain:
    # Reading one element brings in the checks of the factorisation.
    return Domain("positive definite", lambda root: entry(root, ZERO, ZERO) > 0, rank=2, source=source)


def _inverse_of(source: str) -> Domain:
    return Domain("invertible", lambda _: ONE, rank=2, source=source)


Location = Annotated[
    Table, Domain("finite", lambda v: every(v.size, lambda k: is_finite(item(v, k))), rank=1, may_be_single=True)
]
Definite = Annotated[Table, Domain("positive definite", lambda m: m.size > 0, rank=2)]
Triangle = Annotated[Table, Domain("lower triangular with a positive diagonal", _is_factor, rank=2)]
Size = Annotated[Expr, Domain("1 or more", lambda x: x >= 1, whole=True)]


class Elliptical(Joint, listed=False):
    """`mu` plus a linear map of spherical noise: here a normal one, through a lower triangular root."""

    may_have_gaps = True

    def length(self) -> Expr:
        return self._mu.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield every(x.size, lambda k: is_finite(item(x, k))), "be finite"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        distance = total(x.size, lambda i: square(self._whitened(i, lambda j: item(x, j) - item(self._mu, j))))
        return self._radial(distance) - (self._log_volume() + x.size * LOG_ROOT_TWO_PI)

    def construct(self, parts: Parts) -> None:
        white, spread = parts.part(WHITE, lambda _: Normal(ZERO, ONE)), self._spread(parts)
        parts.define(parts.own, lambda i: item(self._mu, i) + spread * self._coloured(i, white))

    @property
    def _mu(self) -> Table:
        return self._matrix("mu")

    def _matrix(self, *names: str) -> Table:
        found: Table = next(getattr(self, name) for name in names if hasattr(self, name))
        return found

    def _whitened(self, i: Expr, deviation: Callable[[Expr], Expr]) -> Expr:
        return total(i + 1, lambda j: entry(self._matrix("inverse"), i, j) * deviation(j))

    def _coloured(self, i: Expr, white: Element) -> Expr:
        return total(i + 1, lambda j: entry(self._matrix("root", "chol"), i, j) * white(j))

    def _log_volume(self) -> Expr:
        return _log_diagonal(self._matrix("root", "chol"))

    def _radial(self, distance: Expr) -> Expr:
        return -0.5 * distance

    def _spread(self, parts: Parts) -> Expr:
        return ONE


class MvNormal(Elliptical):
    """`cov` is the covariance matrix. A single number for `mu` is the mean of every element."""

    mu: Location
    cov: Definite
    root: Annotated[Table, _root_of("cov")]
    inverse: Annotated[Table, _inverse_of("cov")]


class MvNormalByFactor(Elliptical, name="MvNormal"):
    """The covariance is `chol @ transpose(chol)`."""

    mu: Location
    chol: Triangle
    inverse: Annotated[Table, _inverse_of("chol")]


class MvNormalByPrecision(Elliptical, name="MvNormal"):
    """The covariance is the inverse of `precision`."""

    mu: Location
    precision: Definite
    root: Annotated[Table, _root_of("precision")]
    inverse: Annotated[Table, _inverse_of("precision")]

    def _whitened(self, i: Expr, deviation: Callable[[Expr], Expr]) -> Expr:
        return total(self.length() - i, lambda j: entry(self.root, i + j, i) * deviation(i + j))

    def _coloured(self, i: Expr, white: Element) -> Expr:
        return total(self.length() - i, lambda j: entry(self.inverse, i + j, i) * white(i + j))

    def _log_volume(self) -> Expr:
        return -_log_diagonal(self.root)


class HeavyTailed(Elliptical, listed=False):
    """The normal noise is divided by the root of one gamma draw."""

    nu: Positive

    def _radial(self, distance: Expr) -> Expr:
        size = self.length()
        return log_rising_ratio(0.5 * self.nu, 0.5 * size) - 0.5 * (self.nu + size) * log1p(distance * (1 / self.nu))

    def _spread(self, parts: Parts) -> Expr:
        return 1 / sqrt(parts.auxiliary("weight", Gamma(0.5 * self.nu, 0.5 * self.nu), held=ONE))


class MvStudentT(HeavyTailed):
    """The covariance is `scale` × nu / (nu − 2)."""

    mu: Location
    scale: Definite
    root: Annotated[Table, _root_of("scale")]
    inverse: Annotated[Table, _inverse_of("scale")]


class MvStudentTByFactor(HeavyTailed, name="MvStudentT"):
    """`scale` is `chol @ transpose(chol)`."""

    mu: Location
    chol: Triangle
    inverse: Annotated[Table, _inverse_of("chol")]


def _gram(root: Element, i: Expr, j: Expr) -> Expr:
    return total(minimum(i, j) + 1, lambda k: root(i, k) * root(j, k))


class LKJ(Joint):
    """A correlation matrix, with a density in proportion to its determinant to the power eta − 1."""

    size: Size
    eta: Positive
    rank = 2

    def length(self) -> Expr:
        return self.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield _is_symmetric(x), "be symmetric"
        yield every(x.size, lambda k: absolute(entry(x, k, k) - 1) < _ROUNDING), "have 1s on its diagonal"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        def log_volume(j: Expr) -> Expr:
            shape = self._shape(j)
            return (self.size - 1 - j) * ((2 * shape - 1) * math.log(2) + log_beta(shape, shape))

        return 2 * (self.eta - 1) * _log_diagonal(root[0]) - total(self.size - 1, log_volume)

    def construct(self, parts: Parts) -> None:
        """From the partial correlations of a C-vine, each the tanh of half a part (Lewandowski et al. 2009)."""
        vine = parts.part("vine", lambda _, j: LogitBeta(self._shape(j), self._shape(j)), where=lambda i, j: j < i)

        def factor(i: Expr, j: Expr) -> Expr:
            log_left = total(j, lambda k: math.log(2) - 0.5 * (softplus(vine(i, k)) + softplus(-vine(i, k))))
            return exp(log_left) * select(j < i, tanh(0.5 * vine(i, j)), 1)

        root = parts.part(ROOT, factor, where=lambda i, j: j <= i)
        parts.define(parts.own, lambda i, j: select(equal(i, j), 1, _gram(root, i, j)))

    def _shape(self, column: Expr) -> Expr:
        return self.eta + 0.5 * (self.size - 2 - column)


class Wishart(Joint):
    """A covariance or precision matrix, whose mean is `nu` × `scale`."""

    nu: Positive
    scale: Definite
    root: Annotated[Table, _root_of("scale")]
    inverse: Annotated[Table, _inverse_of("scale")]
    rank = 2
    joint_rule = "`nu` must be above the size of the matrix less 1"

    def consistent(self) -> Expr:
        return self.nu > self.scale.size - 1

    def length(self) -> Expr:
        return self.scale.size

    def demands(self, x: Table) -> Iterator[tuple[Expr, str]]:
        yield _is_symmetric(x), "be symmetric"

    def joint_density(self, x: Table, *root: Table) -> Expr:
        size, nu = x.size, self.nu

        def whitened(i: Expr, j: Expr) -> Expr:
            return total(i - j + 1, lambda k: entry(self.inverse, i, j + k) * entry(root[0], j + k, j))

        trace = total(size, lambda i: total(i + 1, lambda j: square(whitened(i, j))))
        log_gamma = size * (size - 1) * (math.log(math.pi) / 4) + total(size, lambda k: lgamma(0.5 * (nu - k)))
        constant = nu * (0.5 * math.log(2) * size + _log_diagonal(self.root)) + log_gamma
        return (nu - size - 1) * _log_diagonal(root[0]) - 0.5 * trace - constant

    def construct(self, parts: Parts) -> None:
        """By Bartlett's decomposition."""
        squares = parts.part("squares", lambda i, _: Gamma(0.5 * (self.nu - i), as_expr(0.5)), where=equal)
        white = parts.part(WHITE, lambda *_: Normal(ZERO, ONE), where=lambda i, j: j < i)

        def factor(i: Expr, j: Expr) -> Expr:
            below = total(i - j, lambda k: entry(self.root, i, j + 1 + k) * white(j + 1 + k, j))
            return entry(self.root, i, j) * sqrt(squares(j, j)) + below

        root = parts.part(ROOT, factor, where=lambda i, j: j <= i)
        parts.define(parts.own, lambda i, j: _gram(root, i, j))

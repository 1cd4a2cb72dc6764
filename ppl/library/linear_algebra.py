"""Factorisations and solves on the NumPy target, with their derivatives (Giles 2008; Murray 2016)."""

import numpy as np

from ppl.arrays import Floats
from ppl.ir.procedures import Failure
from ppl.ir.statements import Procedure

NOT_POSITIVE, NOT_SYMMETRIC = 1, 2
ASYMMETRY = 1e-8  # what rounding may leave, as a share of the diagonal
ADD_TO_DIAGONAL = "if rounding is the cause, add a little to the diagonal, as in `K + 1e-8 * eye(N)`"


def lacking(status: float) -> str:
    """What a matrix is not, if a factorisation failed with this status."""
    return "symmetric" if status == NOT_SYMMETRIC else "positive definite"


def _cholesky(a: Floats) -> Floats:
    scale = np.abs(np.diag(a))
    if (np.abs(a - a.T) > ASYMMETRY * (scale + scale[:, None])).any():
        raise Failure(NOT_SYMMETRIC)
    try:
        factor = np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        raise Failure(NOT_POSITIVE) from None
    if not np.isfinite(factor).all():
        raise Failure(NOT_POSITIVE)
    return np.asarray(factor, dtype=float)


def _cholesky_pullback(adjoint: Floats, factor: Floats, a: Floats) -> list[Floats]:
    factor = factor.reshape(a.shape)
    inner = np.tril(factor.T @ np.tril(adjoint.reshape(a.shape)))
    symmetric = (inner + np.tril(inner, -1).T) / 2
    return [_solve(factor.T, _solve(factor.T, symmetric).T)]


def _solve(a: Floats, b: Floats) -> Floats:
    if not np.isfinite(a).all():
        raise Failure
    try:
        return np.asarray(np.linalg.solve(a, b), dtype=float)
    except np.linalg.LinAlgError:
        raise Failure from None


def _solve_pullback(adjoint: Floats, x: Floats, a: Floats, b: Floats) -> list[Floats]:
    of_b = _solve(a.T, adjoint.reshape(b.shape))
    return [-of_b @ x.reshape(b.shape).T, of_b]


def _substitute(lower: Floats, b: Floats) -> Floats:
    x = np.zeros(b.shape)
    for row in range(len(b)):
        x[row] = (b[row] - lower[row, :row] @ x[:row]) / lower[row, row]
    return x


def _substitute_pullback(adjoint: Floats, x: Floats, lower: Floats, b: Floats) -> list[Floats]:
    of_b = _substitute(lower.T[::-1, ::-1], adjoint.reshape(b.shape)[::-1])[::-1]
    return [-np.tril(of_b @ x.reshape(b.shape).T), of_b]


def _logdet(a: Floats) -> Floats:
    sign, logarithm = np.linalg.slogdet(a)
    if not (sign > 0 and np.isfinite(logarithm)):
        raise Failure
    return np.array(logarithm)


def _normal_density(covariance: Floats, deviation: Floats) -> Floats:
    factor = _cholesky(covariance)
    distance = np.square(_substitute(factor, deviation)).sum()
    return np.array(-distance / 2 - np.log(np.diag(factor)).sum() - len(factor) * np.log(2 * np.pi) / 2)


def _normal_density_pullback(adjoint: Floats, _: Floats, covariance: Floats, deviation: Floats) -> list[Floats]:
    """The lower triangle answers for both, which halves the work of whatever made the matrix."""
    precision = _solve(covariance, np.eye(len(covariance)))
    slope = precision @ deviation
    both = adjoint * (slope @ slope.T - precision)
    return [np.tril(both) - np.diag(np.diag(both)) / 2, -adjoint * slope]


def _product_pullback(adjoint: Floats, _: Floats, a: Floats, b: Floats) -> list[Floats]:
    adjoint = adjoint.reshape(len(a), -1)
    return [adjoint @ b.T, a.T @ adjoint]


product = Procedure("product", np.matmul, _product_pullback)
cholesky = Procedure("cholesky", _cholesky, _cholesky_pullback)
logdet = Procedure("logdet", _logdet, lambda adjoint, _, a: [adjoint * _solve(a.T, np.eye(len(a)))])
# These take a matrix on the right. That of `normal_density` is one column, a value less its mean.
normal_density = Procedure(
    "normal_density", _normal_density, _normal_density_pullback, tape=lambda sizes, _: sum(sizes)
)
solve = Procedure("solve", _solve, _solve_pullback)
solve_lower = Procedure("solve_lower", _substitute, _substitute_pullback)  # it reads the lower triangle alone

"""Linear algebra that stays on the calling thread.

BLAS hands large products to threads of its own, which spin, and whose number can change the rounding.
"""

from functools import cache

import numpy as np

from ppl.arrays import Floats, Ints

BLOCK = 2**18  # OpenBLAS does this many multiplications on one thread
TERMS = 128  # of each sum, in one block
DEPENDENT = 1e-12  # a column with less than this share of its variance to itself repeats the earlier ones


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, in blocks."""
    (rows, inner), columns = left.shape, right.shape[1]
    step = max(1, BLOCK // max(1, min(inner, TERMS) * columns))
    result = np.empty((rows, columns))
    for start in range(0, rows, step):
        some, sums = left[start : start + step], result[start : start + step]
        np.matmul(some[:, :TERMS], right[:TERMS], out=sums)
        for term in range(TERMS, inner, TERMS):
            sums += some[:, term : term + TERMS] @ right[term : term + TERMS]
    return result


def mean(values: Floats, weights: Floats) -> Floats:
    """Of each column, under weights that sum to 1."""
    return np.asarray(np.einsum("n,nc->c", weights, values))


def covariance(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Of each column of `left` with each of `right`, under weights that sum to 1."""
    return product((left - mean(left, weights)).T * weights, right - mean(right, weights))


def whitening(covariances: Floats) -> Floats:
    """A matrix W, (columns, rank), with WᵀCW = I. Gram-Schmidt, which skips columns that repeat earlier ones."""
    size = len(covariances)
    directions, remaining, kept = np.eye(size), covariances.copy(), []
    for column in range(size):
        variance = remaining[column, column]
        if variance > DEPENDENT * covariances[column, column]:
            kept.append(directions[:, column] / np.sqrt(variance))
            slopes = remaining[column] / variance
            directions -= np.outer(directions[:, column], slopes)
            remaining -= np.outer(remaining[:, column], slopes)
    return np.reshape(kept, (len(kept), size)).T


def whitened(values: Floats, weights: Floats) -> Floats:
    """The values as uncorrelated columns of mean 0 and variance 1."""
    return product(values - mean(values, weights), whitening(covariance(values, values, weights)))


def slopes(values: Floats, predictors: Floats, weights: Floats) -> Floats:
    """Of each column on the predictors, by weighted least squares."""
    to_white = whitening(covariance(predictors, predictors, weights))
    return product(to_white, product(to_white.T, covariance(predictors, values, weights)))


def held_out_residuals(values: Floats, predictors: Floats, weights: Floats) -> Floats:
    """Of the odd rows under the slopes of the even ones, and the reverse."""
    residuals, centred = values - mean(values, weights), predictors - mean(predictors, weights)
    is_odd = np.arange(len(values)) % 2 == 1
    for held in (is_odd, ~is_odd):
        others = weights[~held] / (weights[~held].sum() or 1)
        residuals[held] -= product(centred[held], slopes(values[~held], predictors[~held], others))
    return residuals


@cache
def pairs(columns: int) -> tuple[Ints, Ints]:
    """Each pair of columns once, a column with itself included."""
    return np.triu_indices(columns)


def pairwise_products(values: Floats) -> Floats:
    first, second = pairs(values.shape[1])
    return values[:, first] * values[:, second]


def squared_separations(left: Floats, right: Floats) -> Floats:
    """Between each row of `left` and each row of `right`. Centre them first, or the digits cancel."""
    squares = product(left, -2 * right.T)
    squares += np.einsum("nc,nc->n", left, left)[:, None]
    squares += np.einsum("nc,nc->n", right, right)
    return np.maximum(squares, 0, out=squares)

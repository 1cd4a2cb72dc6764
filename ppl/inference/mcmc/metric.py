"""Estimating the posterior's shape from a window of warm-up, pooled over the chains.

With gradients, the metric minimises the Fisher divergence from a standard normal (Seyboldt, Carlson and Carpenter
2026).
"""

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.kernels.chains import Draws, Metric
from ppl.inference.shape import MOST_DENSE, RIDGE, covariance, geometric_mean

CURVED = 0.01  # a misfit past which too few draws point to directions by chance


def diagonal(window: Draws, previous: Metric) -> Metric:
    spread = _spread(window.points)
    scale = spread
    if window.gradients is not None:
        # A constant gradient would ask for an infinite scale.
        with np.errstate(all="ignore"):
            scale = np.sqrt(spread / _spread(window.gradients))
        scale = np.where(scale < np.inf, np.minimum(scale, 1e3 * spread), spread)
    return Metric(np.clip(np.where(spread > 0, scale, previous.scale / 2), 1e-100, 1e100))


def with_directions(window: Draws, base: Metric, step_work: float | None) -> Metric:
    """Correct a diagonal metric along the directions that repay it in steps of that work. With none, along all."""
    assert window.gradients is not None
    points, gradients = _centred(window.points) / base.scale, _centred(window.gradients) * base.scale
    count, size = points.shape
    if not np.abs(points).max() + np.abs(gradients).max() < 1e50:
        return base
    enough = count >= 1.5 * size + 10
    basis, every, whole = None, 1, (points, gradients)
    if not enough or size > MOST_DENSE:
        every = -(-count // 128)
        points, gradients = points[::every], gradients[::every]
        if 2 * len(points) < size:
            basis = np.linalg.qr(np.vstack([points, gradients]).T)[0]
            points, gradients = points @ basis, gradients @ basis
    # Directions that the draws do not span fall back on the diagonal.
    ridge = RIDGE if enough else 1e-5
    of_points, of_gradients = covariance(points, ridge), covariance(gradients, ridge)
    variances, directions = geometric_mean(of_points, of_gradients)
    if step_work is not None:
        # The further from Gaussian the posterior is, the noisier are the variances.
        agreement = -np.einsum("ni,ni->", points, gradients) / len(points)
        misfit = max(0.0, 1 - agreement / (np.einsum("ij,ij->j", directions, of_points @ directions) / variances).sum())
        noise = 5 * np.sqrt(misfit * size / count) if enough else np.log(3)
        if not enough and every > 1 and misfit > CURVED:  # so the draws that were not used measure them afresh
            is_spare, axes = np.arange(count) % every > 0, directions if basis is None else basis @ directions
            spread, steepness = (np.square(each[is_spare] @ axes).sum(axis=0) + RIDGE for each in whole)
            variances, noise = np.sqrt(spread / steepness), np.log(2)
        keep = _worth_keeping(np.log(variances), noise, step_work, size)
        variances, directions = variances[keep], directions[:, keep]
    return Metric(base.scale, (directions if basis is None else basis @ directions).T, np.sqrt(variances))


def from_covariance(window: Draws, base: Metric, effective: float) -> Metric:
    """Correlations from the draws alone, which are worth about that many independent ones."""
    points = _centred(window.points) / base.scale
    size = points.shape[1]
    if size == 1 or size > effective / 2 or not np.abs(points).max() < 1e50:
        return base
    variances, directions = np.linalg.eigh(covariance(points))
    keep = np.abs(np.log(np.maximum(variances, RIDGE))) > 2.5 * np.sqrt(size / effective)
    return Metric(base.scale, directions.T[keep], np.sqrt(np.maximum(variances[keep], RIDGE)))


def mismatch(window: Draws, metric: Metric) -> float:
    """The largest factor by which the window's spread belies the metric that it was drawn with."""
    if not len(metric.scale):
        return 1.0
    points = metric.inverse.stretch(_centred(window.points))
    with np.errstate(all="ignore"):
        ratios = np.einsum("ni,ni->i", points, points) / len(points)
        if window.gradients is not None:
            gradients = metric.transposed.stretch(_centred(window.gradients))
            steepness = np.einsum("ni,ni->i", gradients, gradients) / len(points)
            ratios = np.where(steepness > 0, np.sqrt(ratios / steepness), ratios)
        return float(np.nan_to_num(np.sqrt(max(ratios.max(), 1 / ratios.min())), nan=np.inf))


def strain(window: Draws, metric: Metric) -> float:
    """The largest ratio of a coordinate's variance to its variance given the others, once the metric is allowed for."""
    assert window.gradients is not None
    points, gradients = (each.reshape(-1, each.shape[2]) for each in (window.points, window.gradients))
    points = metric.inverse.stretch(points - points.mean(axis=0))
    gradients = metric.transposed.stretch(gradients)
    with np.errstate(all="ignore"):
        products = np.einsum("ni,ni->i", points, points) * np.einsum("ni,ni->i", gradients, gradients)
    return float(products.max()) / len(points) ** 2


def _worth_keeping(log_variances: Floats, noise: float, step_work: float, size: int) -> Ints:
    """A trajectory's length goes with the ratio of the widest to the narrowest direction that is left uncorrected."""
    order = np.argsort(-np.abs(log_variances))
    ranked = np.append(log_variances[order], 0.0)
    widest, narrowest = np.maximum.accumulate(ranked[::-1])[::-1], np.minimum.accumulate(ranked[::-1])[::-1]
    ranks = np.arange(1 + (np.abs(ranked) > noise).sum())
    work = np.exp((widest - narrowest)[ranks] / 2) * (step_work + ranks * (size + 15))
    return order[: work.argmin()]


def _centred(values: Floats) -> Floats:
    """About each chain's own mean, so that chains in different modes do not inflate the metric."""
    means = np.einsum("cdi->ci", values)[:, None] / values.shape[1]
    return np.reshape(values - means, (-1, values.shape[2]))


def _spread(values: Floats) -> Floats:
    rows = _centred(values)
    return np.asarray(np.sqrt(np.einsum("ni,ni->i", rows, rows) / len(rows)))

"""Checks on a choice among simulators, from all the statistics of the simulations that came fairly near."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear, regressors, summaries
from ppl.inference.abc.particles import Particles, Sample
from ppl.inference.protocols import Simulator

FEWEST = 100  # effective simulations of each model, for a regression
FEWEST_COMPARED, MOST_COMPARED = 500, 3000  # simulations, with the data
STEPS, SETTLED = 25, 1e-4  # of Newton's method


@dataclass(frozen=True)
class Pool:
    """One model's simulations within a radius that is the same for all."""

    features: Floats
    gaps: Floats
    weights: Floats
    log_total: float  # of the weights, before they were normalised


@dataclass(frozen=True)
class Odds:
    log: float
    error: float


def is_atypical(simulator: Simulator, pool: Pool | None) -> bool:
    """Summaries tell models apart only on data that one of them could give. An outlier can reverse their verdict."""
    if pool is None or len(pool.features) < FEWEST_COMPARED or not summaries.are_wanted(simulator):
        return False
    rows = np.vstack([simulator.observed, pool.features[:MOST_COMPARED]])
    return summaries.first_stands_out(summaries.expansion(simulator, rows)(rows))


def at_the_data(simulator: Simulator, first: Pool | None, second: Pool | None) -> Odds | None:
    """The Bayes factor by logistic regression (Beaumont 2008), if both have enough simulations."""
    if first is None or second is None or max(np.square(each.weights).sum() for each in (first, second)) > 1 / FEWEST:
        return None
    is_first = np.repeat([1.0, 0.0], [len(first.weights), len(second.weights)])
    features, gaps = np.vstack([first.features, second.features]), np.vstack([first.gaps, second.gaps])
    weights = np.concatenate([first.weights, second.weights]) / 2
    rows = Particles(is_first[:, None], np.arange(len(weights)), features, features[:, :0])
    columns = regressors.chosen(simulator, Sample(rows, weights, gaps))
    columns = linear.product(columns, linear.whitening(linear.covariance(columns, columns, weights)))
    design, slopes = np.column_stack([np.ones(len(weights)), columns]), np.zeros((columns.shape[1] + 1, 1))
    for _ in range(STEPS):
        chances = (1 + np.tanh(linear.product(design, slopes)[:, 0] / 2)) / 2
        inverse = np.linalg.pinv(linear.product(design.T * (weights * chances * (1 - chances)), design))
        influences = linear.product(design, inverse.astype(float)) * (weights * (is_first - chances))[:, None]
        slopes += (step := influences.sum(axis=0))[:, None]
        if np.abs(step).max() < SETTLED:
            return Odds(
                float(first.log_total - second.log_total + slopes[0, 0]), float(np.linalg.norm(influences[:, 0]))
            )
    return None

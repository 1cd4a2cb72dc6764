"""A sharp likelihood beside the simulator would leave one particle all the weight, so proposals follow a power of it.

The answer is always weighed by the whole likelihood. The power only decides where the next generation looks.
"""

import numpy as np

from ppl.arrays import Floats
from ppl.inference import importance

POWERS = np.append(0.5 ** np.arange(0, 60, 0.5), 0)
KEPT_SHARE = 0.2  # of the best effective size that any power gives


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


@np.errstate(divide="ignore")
def smoothed(weights: Floats) -> Floats:
    """The largest weights become the quantiles of a Pareto fit, so that one far particle cannot set an sd."""
    log_weights, largest = np.log(weights), weights.argsort(kind="stable")[-importance.tail_length(len(weights)) - 1 :]
    _, log_weights[largest[1:]] = importance.smoothed_tail(log_weights[largest])
    return normalised(log_weights)


def tempered(log_ratios: Floats, log_likelihoods: Floats) -> tuple[Floats, float]:
    """The weights under the highest power that leaves enough particles, and that power."""
    if not log_likelihoods.any():
        return normalised(log_ratios), 1.0
    possible = np.isfinite(log_likelihoods)
    heights = np.where(possible, log_likelihoods - log_likelihoods.max(), 0)
    log_ratios = np.where(possible, log_ratios, -np.inf)
    sizes = np.array([1 / np.square(normalised(log_ratios + power * heights)).sum() for power in POWERS])
    power = float(POWERS[np.argmax(sizes >= KEPT_SHARE * sizes.max())])
    return normalised(log_ratios + power * heights), power

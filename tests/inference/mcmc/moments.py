"""Holding draws to known moments, in units of Monte Carlo error."""

import numpy as np

from ppl.results.convergence import convergence


def worst_error(draws, mean, sd):
    """The largest error of a mean or a variance over the columns of (chain, draw, n)."""
    standard = (draws - mean) / sd
    both = np.dstack([standard, standard**2 - 1])
    return np.abs(both.mean(axis=(0, 1)) / convergence(both).mcse_mean).max()

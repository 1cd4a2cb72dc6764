"""Simulation-based calibration (Talts and others 2018), through the public API.

If unknowns are drawn from the prior and data from them, each true value has a uniform rank among its posterior draws.
New data mean a new compilation, so a program holds many independent replicates, along the first axis of each array.
"""

import numpy as np
from scipy import stats

import ppl

LEVEL = 1e-4  # a sampler that is right fails one comparison this often


def ranks(source, data, names, method, *, rounds=1, seed=1, **options):
    """For each name, where the truth lies among the draws, from 0 to 1: (rounds * replicates, *shape)."""
    program, generator = ppl.parse(source), np.random.default_rng(seed)
    truths = program.given().simulate(rounds, seed=seed)
    found = {name: [] for name in names}
    for number in range(rounds):
        model = program.given({name: truths[name][number] for name in data})
        fit = model.fit(method, seed=seed + number, **options)
        for name in names:
            draws, truth = np.concatenate(fit[name]), truths[name][number]
            below, tied = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
            # Ties are broken at random, so that the rank of a discrete unknown is uniform too.
            found[name].append((below + generator.uniform(size=truth.shape) * (tied + 1)) / (len(draws) + 1))
    return {name: np.concatenate(each) for name, each in found.items()}


def p_value(uniform):
    """Against a shift and against a wrong spread, in any element. Only the replicates need be independent."""
    scores = stats.norm.ppf(uniform).reshape(len(uniform), -1)
    shift = 2 * stats.norm.sf(np.abs(scores.sum(axis=0)) / len(scores) ** 0.5)
    below = stats.chi2.cdf((scores**2).sum(axis=0), len(scores))
    tests = np.concatenate([shift, 2 * np.minimum(below, 1 - below)])
    return tests.min() * len(tests)


def miscalibrated(source, data, names, method, **options):
    """Those of the names whose ranks are not uniform. `data` names what is simulated and then given."""
    return [name for name, each in ranks(source, data, names, method, **options).items() if p_value(each) < LEVEL]

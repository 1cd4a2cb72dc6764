"""The ranks and the tests of `ppl.calibrate`, at a fraction of its cost.

A program here holds many independent replicates, along the first axis of each array, so one fit does for many rounds.
"""

import numpy as np

import ppl
from ppl.workflow.calibration.ranks import Uniformity, ranks_among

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
            draws = np.concatenate(fit[name]).astype(float)
            found[name].append(ranks_among(draws, truths[name][number], generator))
    return {name: np.concatenate(each) for name, each in found.items()}


def p_value(uniform):
    """Of every element together. Only the replicates need be independent."""
    return Uniformity.of(uniform.reshape(len(uniform), -1)).p_value


def miscalibrated(source, data, names, method, **options):
    """Those of the names whose ranks are not uniform. `data` names what is simulated and then given."""
    return [name for name, each in ranks(source, data, names, method, **options).items() if p_value(each) < LEVEL]

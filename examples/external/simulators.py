"""The simulator that model.pml declares."""

import math


def ricker(growth, noise, years, rng):
    """Yearly counts of a population that starts at a tenth of its capacity of 200."""
    size, sizes = 20.0, []
    for shock in rng.normal(0, noise, years):
        size *= math.exp(growth * (1 - size / 200) + shock)
        sizes.append(size)
    return rng.poisson(sizes)

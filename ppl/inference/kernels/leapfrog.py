"""Hamiltonian dynamics, with momentum and force in whitened units.

A step whose energy error is large is cut into shorter ones, as in the deterministic form of WALNUTS (Bou-Rabee,
Carpenter, Kleppe and Liu 2025). The tolerance is loose, so only steps near to divergence pay for it.
"""

import math

from ppl.inference.kernels.intrinsics import Chain, Pointer, floats_at, load, native, splat, stopped, store, total
from ppl.inference.kernels.layout import ENERGY, FORCE, GRADIENT, LANES, LOG_DENSITY, MOMENTUM
from ppl.inference.kernels.vectors import add, displace, evaluate, multiply, part, state, stretch

TOLERANCE = 3.0
DIVERGENCE = 1000.0


@native
def find_force(chain: Chain, here: Pointer) -> None:
    width = chain.width
    force = part(here, FORCE, width)
    multiply(floats_at(chain.scale), part(here, GRADIENT, width), force, width)
    if chain.rank:
        stretch(chain, force, force)


@native
def leapfrog(chain: Chain, source: Pointer, target: Pointer, step: float) -> None:
    """One step, which may be in place. The energy is infinite if anything went wrong."""
    width = chain.width
    momentum, force = part(target, MOMENTUM, width), part(target, FORCE, width)
    add(part(source, MOMENTUM, width), step / 2, part(source, FORCE, width), momentum, width)
    displace(chain, source, step, momentum, target)
    evaluate(chain, target)
    find_force(chain, target)
    squares, i = splat(0.0), 0
    while i < width:
        kicked = load(momentum + i) + splat(step / 2) * load(force + i)
        store(momentum + i, kicked)
        squares = squares + kicked * kicked
        i += LANES
    energy = total(squares) / 2 - target[LOG_DENSITY]
    target[ENERGY] = energy if energy < math.inf else math.inf


@native
def _fewest_halvings(chain: Chain, source: Pointer, target: Pointer, step: float, first: int, last: int) -> int:
    """The fewest, from `first` to `last`, that keep the energy within the tolerance; -1 if none does."""
    for halvings in range(first, last + 1):
        pieces, here = 1 << halvings, source
        for _ in range(pieces):
            leapfrog(chain, here, target, step / pieces)
            here = target
            if target[ENERGY] == math.inf or stopped(chain):
                break
        if abs(target[ENERGY] - source[ENERGY]) <= TOLERANCE:
            return halvings
    return -1


@native
def refine(chain: Chain, source: Pointer, target: Pointer, step: float) -> bool:
    """Redo a step that missed the tolerance. False if the way back would be cut differently, so it cannot be used."""
    halvings = _fewest_halvings(chain, source, target, step, 1, chain.halvings)
    if halvings > 0:
        return _fewest_halvings(chain, target, state(chain, 5), -step, 0, halvings - 1) < 0
    # Nothing helps at a jump in the density, so the plain step stands.
    leapfrog(chain, source, target, step)
    if target[ENERGY] - source[ENERGY] > DIVERGENCE:
        return True
    return _fewest_halvings(chain, target, state(chain, 5), -step, 1, chain.halvings) < 0

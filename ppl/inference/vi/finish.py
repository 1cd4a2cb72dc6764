"""The last steps to the points, where the other unknowns are normal and the best Gaussian is known at every step.

Noisy steps move the points and the Gaussian in turn, which crawls where a scale and its group shrink together.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice, repeat

import numpy as np

from ppl.arrays import Floats
from ppl.inference.optimiser import Iterate, ascend
from ppl.inference.protocols import Run
from ppl.inference.vi.checks import Verdict
from ppl.inference.vi.protocols import Variational
from ppl.inference.vi.sampling import JUDGED

MOST_STEPS, MOST_WORK = 200, 2e10  # the second in the units of `Density.cost`
PATIENCE, SETTLED = 3, 1e-7  # steps, and the nats that they gain together


def finished(
    view: Variational, run: Run, point: Collection[str], rough: Verdict
) -> tuple[dict[str, Floats], Verdict] | None:
    """The draws, each (1, draw, *shape), and their figures. None where it does not apply, or does not settle."""
    if not (marginal := view.over_points(point)) or MOST_STEPS * marginal.cost > MOST_WORK:
        return None

    def objective(position: Floats) -> tuple[float, Floats]:
        [value], [gradient] = marginal.value_and_gradient(position[None])
        return (float(value) if np.isfinite(gradient).all() else -np.inf), gradient

    start = rough.points[0, np.sort(np.concatenate([np.ravel(view.positions[name]) for name in point]))]
    path = [Iterate(start, *objective(start))]
    for here in islice(ascend(objective, path[0]), MOST_STEPS):
        path.append(here)
        if run.stop.is_set() or (len(path) > PATIENCE and here.value - path[-1 - PATIENCE].value < SETTLED):
            break
    if len(path) > MOST_STEPS or run.stop.is_set() or not np.isfinite(path[-1].value):
        return None
    best, count = path[-1].position, len(rough.points)
    draws = {name: each.repeat(count, axis=0) for name, each in marginal.constrain(best[None]).items()}
    draws |= marginal.scatter(best)(repeat(np.random.default_rng([run.seed, count]), count))
    trace = [*rough.figures["elbo_trace"], *(each.value for each in path)]
    figures = {"family": "full-rank", "elbo": trace[-1], "elbo_trace": trace}
    exact = {"pareto_k": -np.inf, "ess": float(JUDGED), "misfit": 0.0}  # every importance ratio is the same
    return {name: each[None] for name, each in draws.items()}, replace(rough, figures=rough.figures | figures | exact)

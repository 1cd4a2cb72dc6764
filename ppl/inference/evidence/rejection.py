"""The method `rejection`: a prior draw is accepted with a chance in proportion to its likelihood.

That needs a bound on the likelihood. For discrete data it is 1. Otherwise, or where that would waste too much, it is
the likelihood's maximum, which is searched for. Acceptance is settled only at the end, so a draw that passes the bound
raises it for all that went before (Caffo, Booth and Davison 2002).
"""

import math
from contextlib import suppress

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Error, InferenceError
from ppl.inference.evidence.pool import Pool
from ppl.inference.evidence.weigher import BUDGET, LEAST_ESS, FromPrior, Weigher, weighing
from ppl.inference.protocols import Halted, Run
from ppl.results.posterior import Posterior

DRAWS, FIRST_TRIES = 4000, 8000
PATIENCE = 30  # times the budget, for draws that were asked for
CHEAP = 0.02  # of the budget
MARGIN = 0.05  # nats above the highest likelihood found
CLIMBERS, GENERATIONS, LEVEL = 100, 1000, 1e-3
DEEPEST = 1000  # nats of prior density that a climber may give up. Lower down, rounding swamps the likelihood


def fit(model: FromPrior, run: Run, *, draws: int | None = None) -> Posterior:
    wanted, bound, is_proved = draws or DRAWS, -math.inf, False
    with weighing(model, run) as weigher:
        pool, most_tries = Pool(weigher, max(wanted, CLIMBERS)), BUDGET / weigher.row_work * (PATIENCE if draws else 1)
        with suppress(Halted):
            pool.extend(FIRST_TRIES)
            if model.has_probabilities and wanted * weigher.row_work < CHEAP * BUDGET * math.exp(pool.log_evidence):
                bound, is_proved = 0.0, True
            while True:
                if not is_proved and pool.highest > bound:
                    bound = max(pool.highest, _peak(weigher, *pool.best()[:2])) + MARGIN
                accepted, rate = _accepted(pool, bound), math.exp(pool.log_evidence - bound) if pool.ess else 0.0
                if len(accepted) >= wanted or (pool.tried >= most_tries and len(accepted) >= (draws or LEAST_ESS)):
                    break
                if pool.tried * weigher.row_work > CHEAP * BUDGET and rate * most_tries < (draws or LEAST_ESS):
                    raise _hopeless(pool, bound) if pool.ess else weigher.why_zero()
                needed = 1.05 * (wanted + 10 - len(accepted)) / rate if rate else math.inf
                pool.extend(int(min(needed, pool.tried, most_tries / 4)) + 1)
        points = _accepted(pool, bound if is_proved else max(bound, pool.highest))[:wanted]
        if not len(points):
            run.check()
        problems = weigher.edges.problems(points)
    if run.stop.is_set():
        problems = [f"The fit was interrupted after {len(points):,} draws, before its bound was checked."]
    diagnostics = {
        "log_evidence_error": pool.error,
        "ess": len(points),
        "tried": pool.tried,
        "log_bound": bound if math.isfinite(bound) else None,
        "bound": "proved" if is_proved else "searched",
    }
    return Posterior(
        model.constrain(points[None]),
        diagnostics,
        tuple(problems),
        log_evidence=pool.log_evidence,
        interrupted=run.stop.is_set(),
    )


def _accepted(pool: Pool, bound: float) -> Floats:
    """How far a priority passes the bound is independent of its draw, so the first few are as good as any."""
    points, _, priorities = pool.best()
    return points[priorities > bound]


def _peak(weigher: Weigher, points: Floats, heights: Floats) -> float:
    """The highest log-likelihood that differential evolution finds from the best draws. It needs no gradient."""
    best = np.argsort(-heights, kind="stable")[: min(CLIMBERS, np.isfinite(heights).sum())]
    points, heights, random = points[best], heights[best], weigher.random
    # A lone draw has no differences to move by, so every step has some noise, on a scale of its own.
    lowest, count, records = weigher.weigh(points)[0].min() - DEEPEST, len(best), []
    for _ in range(GENERATIONS):
        leader, first, second = random.integers([[1 + count // 4], [count], [count]], size=(3, count))
        towards = points[np.argsort(-heights, kind="stable")[leader]] - points
        noise = random.standard_normal(points.shape) * 10 ** random.uniform(-12, 0, (count, 1))
        trials = points + random.uniform(0.3, 1, (count, 1)) * (towards + points[first] - points[second]) + noise
        priors, found = weigher.weigh(trials)
        better = (found >= heights) & (priors > lowest)
        points[better], heights[better] = trials[better], found[better]
        records.append(heights.max())
        if len(records) > 30 and records[-1] - records[-30] < LEVEL:
            break
    return float(heights.max())


def _hopeless(pool: Pool, bound: float) -> Error:
    message = (
        f"only about one prior draw in 10^{(bound - pool.log_evidence) / math.log(10):.0f} would be accepted: the "
        "likelihood has no maximum, or one that is far above its average over the prior"
    )
    return InferenceError("too-few-accepted", message, hint="use `smc`, which needs no bound")

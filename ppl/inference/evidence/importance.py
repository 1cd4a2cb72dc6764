"""The method `importance`: draws from the prior, weighted by their likelihood."""

import math
from contextlib import suppress

import numpy as np

from ppl.arrays import Floats
from ppl.inference.evidence.pool import Pool
from ppl.inference.evidence.weigher import BUDGET, LEAST_ESS, FromPrior, log_sum, weighing
from ppl.inference.importance import effective_size, pareto_k
from ppl.inference.protocols import Halted, Run
from ppl.results.posterior import Posterior

FIRST_DRAWS, WANTED_ESS = 4000, 2000
MOST_KEPT, MOST_VALUES = 16_000, 2**24  # where `draws` is unset
HEAVY_TAIL, HEAVY_DRAW = 0.7, 0.005  # a Pareto k, which matters only if some draw has this share of the weight


def fit(model: FromPrior, run: Run, *, draws: int | None = None) -> Posterior:
    with weighing(model, run) as weigher:
        pool = Pool(weigher, draws or max(FIRST_DRAWS, min(MOST_KEPT, MOST_VALUES // model.size)))
        with suppress(Halted):
            pool.extend(draws or FIRST_DRAWS)
            while not draws and _may_improve(pool, int(BUDGET / weigher.row_work)):
                pool.extend(pool.tried)
        if not pool.ess:
            run.check()
            raise weigher.why_zero()
        points, log_weights = pool.weighted()
        order = weigher.random.permutation(len(points))
        points, weights = points[order], np.exp(log_weights[order] - log_sum(log_weights))
        ess, tail = min(pool.ess, effective_size(log_weights)), pareto_k(log_weights)
        cure = "Leave `draws` unset, or use `smc`." if draws else "Use `smc`."
        if run.stop.is_set():
            problems = [f"The fit was interrupted after {pool.tried:,} draws, before it was checked."]
        elif ess < LEAST_ESS:
            narrowest = model.coordinate(_narrowest(points, weights, weigher.draw(min(weigher.batch, 200))[0]))
            problems = [
                f"The {pool.tried:,} draws from the prior have an effective size of {ess:.0f} (at least {LEAST_ESS} "
                f"is wanted), since few come near the posterior, above all in {narrowest}. The evidence is likely to "
                f"be too low, by more than its error. {cure}"
            ]
        elif _is_heavy(log_weights):
            problems = [
                f"The weights have a heavy tail (Pareto k is {tail:.2f}), so much of the posterior may lie where the "
                f"prior is seldom drawn. The evidence is likely to be too low, by more than its error. {cure}"
            ]
        else:
            problems = weigher.edges.problems(points, weights)
    diagnostics = {"log_evidence_error": pool.error, "ess": ess, "tried": pool.tried}
    return Posterior(
        model.constrain(points[None]),
        {**diagnostics, "pareto_k": tail if math.isfinite(tail) else None},
        tuple(problems),
        weights,
        log_evidence=pool.log_evidence,
        interrupted=run.stop.is_set(),
    )


def _may_improve(pool: Pool, most_tries: int) -> bool:
    """The effective size grows no faster than the draws, so a hopeless run is known early."""
    if 2 * pool.tried > most_tries or (pool.ess + 3) * most_tries / pool.tried < LEAST_ESS / 4:
        return False
    return pool.ess < WANTED_ESS or _is_heavy(pool.weighted()[1])


def _is_heavy(log_weights: Floats) -> bool:
    return log_weights.max() - log_sum(log_weights) > math.log(HEAVY_DRAW) and pareto_k(log_weights) > HEAVY_TAIL


def _narrowest(points: Floats, weights: Floats, prior: Floats) -> int:
    """The coordinate in which the weightiest draws span least of the prior."""
    heaviest = points[np.argsort(-weights)[:30]]
    return int((prior[None] < heaviest[:, None]).mean(axis=1).std(axis=0).argmin())

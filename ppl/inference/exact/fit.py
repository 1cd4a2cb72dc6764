"""The method `exact`: independent draws, exact means and the log evidence."""

import numpy as np

from ppl.inference.exact.protocols import Conjugates, Finite, LinearGaussian, Part, Solution
from ppl.inference.protocols import Run
from ppl.memory import reserve
from ppl.results.posterior import Posterior

MOST_DRAWS, FEWEST_DRAWS = 4000, 100
AMPLE_VALUES = 2**24  # by default, the draws hold no more than this unless there would be too few


def fit(view: Solution, run: Run, *, draws: int | None = None) -> Posterior:
    count = draws or min(MOST_DRAWS, max(FEWEST_DRAWS, AMPLE_VALUES // max(view.size, 1)))
    reserve(16.0 * count * max(view.size, 1), "the draws")
    random = np.random.default_rng(run.seed)
    parts = [_solve(part, count, random, run) for part in view.parts]
    means = {name: mean for part in parts for name, mean in part.means.items()}
    evidences = [part.log_evidence for part in parts if part.log_evidence is not None]
    return Posterior(
        draws={name: values for part in parts for name, values in part.draws.items()},
        diagnostics={name: figure for part in parts for name, figure in part.diagnostics.items()},
        problems=tuple(problem for part in parts for problem in part.problems),
        log_evidence=float(sum(evidences)) if len(evidences) == len(parts) else None,
        means={**means, **view.further_means(means)},
        probabilities={name: table for part in parts for name, table in part.probabilities.items()},
        length=count,
    )


def _solve(part: Part, count: int, random: np.random.Generator, run: Run) -> Posterior:
    """Each solver is imported late, since some need SciPy."""
    match part:
        case Finite():
            return Posterior(
                {}, {}, log_evidence=part.log_evidence(), probabilities=part.probabilities(), means=part.means()
            )
        case LinearGaussian():
            from ppl.inference.exact.gaussian import solve_gaussian

            return solve_gaussian(part, count, random, run)
        case Conjugates():
            from ppl.inference.exact.conjugate import solve_conjugates

            return solve_conjugates(part, count, random)

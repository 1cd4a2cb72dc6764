"""The method `vi`: find starts, optimise a family, draw from the result and judge it."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ppl.blas import OneThread
from ppl.inference.protocols import Density, Halted, Run
from ppl.inference.start import find_starts
from ppl.inference.vi.checks import judge
from ppl.inference.vi.families import FAMILIES, FamilyName, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.sampling import sample
from ppl.inference.vi.search import Search
from ppl.memory import reserve
from ppl.results.posterior import Posterior

DRAWS = 4000
STARTS = 8
HURRIED_VALUES = 2**21  # an interrupted fit draws no more than this many
INTERRUPTED = "The fit was stopped early, so the approximation is unfinished and unchecked."


def fit(density: Density, run: Run, *, family: FamilyName | None = None, draws: int | None = None) -> Posterior:
    family, count, size = choose_family(density, family), draws or DRAWS, density.size
    reserve(2 * 8 * count * size, f"{count:,} draws of {size:,} unknowns")
    starts = find_starts(density, run, STARTS, scatter=False)
    searching, drawing, judging = np.random.default_rng(run.seed).spawn(3)
    figures: dict[str, Any] = dict.fromkeys(["elbo", "pareto_k", "ess", "misfit"], math.nan)
    interrupted = False
    # Trial steps overflow as a matter of course, and the search treats what is not finite as a step too far.
    with ThreadPoolExecutor(run.cores) as threads, OneThread(), np.errstate(all="ignore"):
        joint = Joint(density, run, threads)
        search = Search(joint, FAMILIES[family], starts, searching)
        try:
            optimum = search.run()
            drawn = sample(joint, optimum.gaussian, count, drawing)
            verdict = judge(joint, optimum, drawn, judging)
            points, problems = drawn.points, verdict.problems
            figures.update(elbo=drawn.elbo, pareto_k=verdict.pareto_k, ess=verdict.ess, misfit=verdict.misfit)
        except Halted:
            if search.latest is None:
                raise
            points = search.latest.place(drawing.standard_normal((min(count, 1 + HURRIED_VALUES // size), size)))
            problems, interrupted = (INTERRUPTED,), True
        constrained = density.constrain(points[None])
    diagnostics = {
        "family": family,
        **{name: value if math.isfinite(value) else None for name, value in figures.items()},
        "gradients": starts.gradients + joint.gradients,
        "iterations": search.iterations,
    }
    return Posterior(constrained, diagnostics, problems, interrupted=interrupted)

"""The method `nuts`: the No-U-Turn sampler, for models whose unknowns are all continuous."""

from functools import partial
from typing import Literal

from ppl.errors import OptionError
from ppl.inference.kernels.chains import MAX_DEPTH, Chains, Draws, Metric
from ppl.inference.mcmc import driver
from ppl.inference.mcmc.metric import diagonal, with_directions
from ppl.inference.protocols import Density, Run
from ppl.inference.shape import MOST_DENSE
from ppl.results.posterior import Posterior

STATISTICS = ("diverging", "lp", "energy", "tree_depth", "n_steps", "step_size", "acceptance_rate")
HALVINGS = 6


def fit(
    density: Density,
    run: Run,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    metric: Literal["auto", "diagonal", "dense"] = "auto",
    target_accept: float = 0.8,
    max_depth: int = 10,
    centring: Literal["auto", "written"] = "auto",
) -> Posterior:
    if metric == "dense" and density.size > MOST_DENSE:
        raise OptionError(
            "bad-option",
            f"a dense metric is limited to {MOST_DENSE:,} unknowns, and this model has {density.size:,}",
            hint="leave `metric` as auto, which corrects the directions that matter most",
        )
    group = driver.make_chains("nuts", density, run, chains, draws, warmup)
    configure(group, target_accept, max_depth)
    estimate = partial(estimate_metric, group, metric)
    outcome = driver.sample(group, estimate, draws, warmup, gradients=True, recentre=centring == "auto")
    return driver.to_posterior(group, outcome, STATISTICS, gradients=group.evaluations + outcome.start_gradients)


def estimate_metric(chains: Chains, form: str, window: Draws) -> Metric:
    base = diagonal(window, chains.metric)
    if form == "diagonal" or chains.size == 1:
        return base
    if form == "dense":
        return with_directions(window, base, None)
    # Directions are sought only if the algebra is cheap beside the warm-up itself.
    count = chains.count * len(window)
    algebra = 1e6 + 10 * min(chains.size, 2 * count) ** 3 + count * chains.size * min(chains.size, 2 * count)
    if chains.metric.form == "diagonal" and algebra > chains.work + 2 * len(window) * chains.work_per_draw:
        return base
    return with_directions(window, base, chains.step_work)


def configure(chains: Chains, target_accept: float, max_depth: int) -> None:
    if not 0 < target_accept < 1:
        raise OptionError("bad-option", f"`target_accept` must lie between 0 and 1, and is {target_accept}")
    if max_depth > MAX_DEPTH:
        raise OptionError("bad-option", f"`max_depth` must be at most {MAX_DEPTH}, and is {max_depth}")
    records = chains.records
    records["step_size"] = max(chains.size, 1) ** -0.25
    if chains.size:  # `gibbs` may leave NUTS nothing to move
        records["target_accept"], records["max_depth"], records["halvings"] = target_accept, max_depth, HALVINGS

"""Running chains from their starts to a posterior: warm up, draw, repair, and run on until the checks pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.kernels.chains import Chains, Draws, Metric
from ppl.inference.mcmc.form import Form
from ppl.inference.mcmc.problems import JUMPS, jump, lost_mode, missed_peak, rough, trajectory_problems
from ppl.inference.mcmc.verdict import (
    LEAST_ESS,
    MODES,
    MOST_RHAT,
    Verdict,
    cut_short,
    find_problems,
    find_runaway,
    held_apart,
    judge,
)
from ppl.inference.mcmc.warmup import LONGEST_WINDOW, Estimate, warm_up
from ppl.inference.protocols import Density, Run
from ppl.inference.start import Peak, Starts, described, find_starts
from ppl.memory import reserve
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.inference.symmetry import Symmetry

FIRST_DRAWS, FEWEST_DRAWS, MOST_DRAWS = 1000, 100, 64_000
BUDGET = 2e10  # of work, as `Chains` counts it; past it, only a fit that is nearly there runs on
MOST_VALUES = 2**26  # running on stops before the draws hold more
KEPT_VALUES = 2**21  # of the unconstrained points, which bridge sampling needs and the draws do not determine
STEP_REPAIRS = 3
TURNING_DEPTH = 6  # a trajectory would else go right round the factors' rotations, which alignment undoes
COPIES = 3  # of the draws that may be held at once
FINDINGS = {"jumps": JUMPS, "modes": MODES}  # the problems that another method may overcome


@dataclass(frozen=True)
class Outcome:
    density: Density  # in its written form, as are the draws
    draws: Draws
    verdict: Verdict
    warmup: int
    unthinned: Draws
    starts: Starts
    form_gradients: int
    recentred: tuple[str, ...]
    interrupted: bool
    aligned: Sequence["Symmetry"] = ()

    @property
    def start_gradients(self) -> int:
        """Those that were not taken by the chains."""
        return self.starts.gradients + self.form_gradients


def make_chains(kernel: str, density: Density, run: Run, count: int, draws: int | None, warmup: int | None) -> Chains:
    reserve_draws(density, count, draws, warmup)
    return Chains(kernel, density, run, count)


def reserve_draws(density: Density, count: int, draws: int | None, warmup: int | None) -> None:
    """Refuse a request that is too large before anything is allocated."""
    length = max(draws or FIRST_DRAWS, warmup or LONGEST_WINDOW)
    reserve(8 * count * length * (COPIES * density.size + 10), f"{count:,} chains of {length:,} iterations")


def sample(
    chains: Chains,
    estimate: Estimate,
    draws: int | None,
    warmup: int | None,
    *,
    gradients: bool,
    recentre: bool = False,
    starts: Starts | None = None,
) -> Outcome:
    starts, form = starts or find_starts(chains.density, chains.run, chains.count, align=True), Form(chains, recentre)
    tune = partial(warm_up, chains, estimate, gradients=gradients, form=form)
    depths, deepest = chains.records["max_depth"], chains.records["max_depth"].max()
    if any(each.kind == "rotated" for each in starts.symmetries):
        depths[:] = min(deepest, TURNING_DEPTH)
    chains.move_to(starts.points)
    chains.use(Metric(starts.scale))
    warmed = tune(warmup, BUDGET)
    kept = form.draw(_first_length(chains, draws), "sampling")
    if not len(kept):
        chains.run.check()
    shown, held = _aligned(kept, starts.symmetries)
    verdict = judge(shown.points, chains.density.discrete, chains.run)
    repairs, may_retune = STEP_REPAIRS, warmup is None and draws is None
    may_leave = not chains.density.discrete.any()
    budget = max(BUDGET, 0 if verdict.rhat > 1.1 else 4 * chains.work)
    while not chains.run.stop.is_set():
        room = (budget - chains.work) / chains.work_per_draw
        roughness = rough(shown).mean()
        troubled = roughness or (verdict.failing.size and len(kept) >= FIRST_DRAWS)
        if may_leave and (slight := _in_slight_modes(form.written, shown, verdict, chains.run)).any():
            may_leave, starts = False, _leaving(slight, chains, shown.points, starts, form.written)
            warmed += len(kept) + tune(warmup, budget)
            fresh = form.draw(_first_length(chains, draws), "sampling")
        elif troubled and depths[0] < deepest and (kept.statistics["tree_depth"] >= depths[0]).mean() > 0.5:
            depths[:] = min(deepest, depths[0] + 2)
            fresh = form.draw(_first_length(chains, draws), "sampling with longer trajectories")
        elif troubled and warmup is None and room > len(kept) / 2 and form.repair(kept):
            warmed += len(kept) + tune(None, budget)
            fresh = form.draw(_first_length(chains, draws), "sampling")
        elif verdict.rhat > 1.05 and may_retune and room > 2 * len(kept):
            may_retune = False
            warmed += len(kept) + tune(None, budget, patience=4)
            fresh = form.draw(_first_length(chains, draws), "sampling")
        elif roughness and repairs and room > 2 * len(kept):
            chains.records["step_size"] /= 2
            fresh = form.draw(len(kept), "sampling with shorter steps")
            # Shorter steps do not help at a hard limit, where trajectories diverge as often as before.
            at_limit = fresh.statistics["diverging"].mean() > max(0.02, 0.7 * roughness)
            repairs = 0 if at_limit else repairs - 1
        elif more := more_draws(kept.points, verdict, room, draws):
            fresh = kept.followed_by(form.draw(more, "sampling further"))
        else:
            break
        # A repair that was cut short has too few draws to replace the old ones.
        if not chains.run.stop.is_set():
            kept, (shown, held) = fresh, _aligned(_thinned(fresh, draws), starts.symmetries)
            verdict = judge(shown.points, chains.density.discrete, chains.run)
    stopped, depths[:] = chains.run.stop.is_set(), deepest
    if held:
        kept = shown if len(shown) == len(kept) else _aligned(kept, held)[0]
    return Outcome(form.written, shown, verdict, warmed, kept, starts, form.gradients, form.changed, stopped, held)


def _in_slight_modes(density: Density, draws: Draws, verdict: Verdict, run: Run) -> Bools:
    """The search for starts weighs its modes roughly, so it gives a chain to any that may matter."""
    if held_apart(draws.points, verdict) is None:
        return np.zeros(len(draws.points), bool)
    from ppl.inference.mcmc.masses import in_slight_modes

    return in_slight_modes(density, draws.points, run)


def _leaving(slight: Bools, chains: Chains, points: Floats, starts: Starts, density: Density) -> Starts:
    """Move those chains beside the others. The starts lose the peaks that were theirs."""
    latest = chains.advance(1, "warming up").points
    if latest.size:
        latest[slight] = np.resize(latest[~slight], latest[slight].shape)
        chains.move_to(latest[:, 0])
    left = points[slight].reshape(-1, density.size)
    return replace(starts, peaks=tuple(each for each in starts.peaks if missed_peak(left, [each], density) is not None))


def _aligned(draws: Draws, symmetries: Sequence["Symmetry"]) -> tuple[Draws, Sequence["Symmetry"]]:
    """Under those symmetries whose copies the chains do not pass through by themselves, which it also gives."""
    if not (held := [each for each in symmetries if each.holds_back(draws.points)]):
        return draws, ()
    from ppl.inference.symmetry import aligned

    points = aligned(held, draws.points)
    return replace(draws, points=points, brinks=points[draws.statistics["diverging"]].sum(axis=0)), held


def to_posterior(chains: Chains, outcome: Outcome, statistics: tuple[str, ...], **diagnostics: float) -> Posterior:
    kept, whole, verdict = outcome.draws, outcome.unthinned, outcome.verdict
    problems = (
        [cut_short(len(kept))] if outcome.interrupted else _problems(outcome, int(chains.records["max_depth"][0]))
    )
    means = {name: float(kept.statistics[name].mean()) for name in ("step_size", "acceptance_rate")}
    return Posterior(
        draws=outcome.density.constrain(kept.points),
        diagnostics={
            "divergences": int(whole.statistics["diverging"].sum()),
            **diagnostics,
            "thin": len(whole) // len(kept) * diagnostics.get("thin", 1),
            **verdict.figures(),
            **{name: value if np.isfinite(value) else None for name, value in means.items()},
            "metric": chains.metric.form,
            "warmup": outcome.warmup,
            "recentred": list(outcome.recentred),
            **described(outcome.aligned),
            **{key: True for key, words in FINDINGS.items() if any(words in each for each in problems)},
        },
        problems=tuple(problems),
        is_markov_chain=True,
        statistics={name: kept.statistics[name].copy() for name in statistics},
        interrupted=outcome.interrupted,
        points=np.ascontiguousarray(kept.points[:, :: -(-kept.points.size // KEPT_VALUES)]),
    )


def _problems(outcome: Outcome, max_depth: int) -> list[str]:
    """`max_depth` is 0 for a random walk."""
    whole, verdict, density = outcome.unthinned, outcome.verdict, outcome.density
    runaway = find_runaway(whole.points, verdict, density.constrain, density.log_density)
    symptoms = trajectory_problems(whole, density, max_depth) if max_depth else []
    if symptoms and verdict.failing.size and (jumps := jump(whole.points, verdict, density)):
        return find_problems(whole.points, verdict, density, runaway, jumps, cure="")
    problems = find_problems(whole.points, verdict, density, runaway, symptoms)
    peaks = outcome.starts.peaks
    if peaks and outcome.aligned and not problems:
        from ppl.inference.symmetry import aligned_with_widths

        points, widths = np.array([(peak.point, peak.widths) for peak in peaks]).transpose(1, 0, 2)
        peaks = tuple(map(Peak, *aligned_with_widths(outcome.aligned, points, widths, like=outcome.draws.points)))
    return problems or lost_mode(outcome.draws.points, peaks, density)


def _first_length(chains: Chains, draws: int | None) -> int:
    """Where draws are dear, a short run comes first, so that a hopeless model is found out soon."""
    return draws or int(np.clip(BUDGET / chains.work_per_draw, FEWEST_DRAWS, FIRST_DRAWS))


def _thinned(kept: Draws, draws: int | None) -> Draws:
    """The number that was asked for. Each answers for the divergences of those left out before it."""
    if draws is None or len(kept) <= draws:
        return kept
    every = len(kept) // draws
    statistics = kept.statistics[:, every - 1 :: every].copy()
    statistics["diverging"] = kept.statistics["diverging"].reshape(-1, draws, every).any(axis=2)
    return Draws(kept.points[:, every - 1 :: every].copy(), statistics, kept.brinks)


def more_draws(points: Floats, verdict: Verdict, room: float, draws: int | None) -> int:
    """How many to add to each chain: none if the checks pass, or if more would not be enough.

    If `draws` is set, it is a multiple of that, to be thinned. Few draws ask for a quick look, and get no more.
    """
    length, unit = points.shape[1], draws or 100
    if draws and (draws < FIRST_DRAWS or not verdict.failing.size):
        return 0
    promising = verdict.rhat < 1.1
    if length < FIRST_DRAWS:
        return FIRST_DRAWS - length if promising else 0
    if verdict.converged or (verdict.rhat > 1.5 and length >= 4 * FIRST_DRAWS):
        return 0
    # R-hat's excess over 1 falls, and the effective size grows, in proportion to the length.
    shortfall = max(LEAST_ESS / min(verdict.ess_bulk, verdict.ess_tail), (verdict.rhat - 1) / (MOST_RHAT - 1))
    affordable = max(length + room, 4 * FIRST_DRAWS if promising and not draws else 0)
    wanted = max(length * np.clip(1.2 * shortfall, 1.5, 4), length + unit)
    total = min(wanted, affordable, MOST_DRAWS, MOST_VALUES / points[:, 0].size)
    return max(0, int(total) // unit * unit - length) if total >= 1.25 * length else 0

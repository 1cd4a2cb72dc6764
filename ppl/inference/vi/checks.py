"""Drawing from an approximation, judging it, and saying in plain words what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from ppl.arrays import Floats
from ppl.inference.conditionals import Conditionals
from ppl.inference.importance import effective_size, pareto_k
from ppl.inference.protocols import Coordinate, Density
from ppl.inference.shape import MOST_DENSE, Shape
from ppl.inference.start import described
from ppl.inference.vi.approximation import LEAST_DISCRETE_SD, Approximation
from ppl.inference.vi.audit import LEAST_PAIRS, MOST_RESIDUAL, Audit, audit
from ppl.inference.vi.boundary import MOST_SINGLED_OUT, NEAR_END
from ppl.inference.vi.curvature import mean_shape
from ppl.inference.vi.families import FullRank, MeanField
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.optimum import Optimum
from ppl.inference.vi.sampling import BLOCK_VALUES, JUDGED, Sample, sample

WORK = 3e9  # of a check by gradients or by sweeps, in the units of `Density.cost`
MOST_PAIRS = 1000
MOST_K, LEAST_SHARE, HOPELESS_SHARE = 0.7, 0.25, 0.02  # shares are effective sizes over the number of draws
MOST_MISFIT = 0.6
MOST_BIAS = 0.3  # standard deviations, beyond four Monte Carlo errors
MOST_UNDERSTATED = 1.25
APART, VALLEY = 2.0, 0.5  # standard deviations between distinct modes, and nats below both
SWEEPS = 20
HUGE = 1e150


@dataclass(frozen=True)
class Verdict:
    points: Floats  # (count, size), unconstrained
    problems: tuple[str, ...]
    figures: dict[str, Any] = field(default_factory=dict)
    log_ratios: Floats = field(default_factory=lambda: np.empty(0))


def judge(joint: Joint, optimum: Optimum, count: int, is_weighed: bool, generator: np.random.Generator) -> Verdict:
    """`is_weighed` adds the checks by importance ratios, which need all but the points to be in one Gaussian."""
    density, result, unrest = joint.density, optimum.approximation, optimum.unrest
    if optimum.state == "runaway" and unrest is not None:
        return Verdict(result.draw(count, generator)[0], (_improper(density.coordinate(int(unrest.argmax()))),))
    _, drawing, judging = generator.spawn(3)  # the first is the optimiser's
    least = np.clip(BLOCK_VALUES // (2 * result.size), 50, 500) if is_weighed else LEAST_PAIRS
    most = least if is_weighed and unrest is not None else MOST_PAIRS  # residuals take more than misfits
    found = audit(joint, result, int(np.clip(WORK / (2 * (density.cost + 300 * result.size)), least, most)), judging)
    is_sifted = is_weighed or bool(found.dropped or result.tables)
    drawn = sample(joint, result, count, JUDGED * is_weighed, is_sifted, drawing)
    misfits = found.misfits if is_weighed else np.maximum(found.misfits - 3 * found.misfit_errors, 0)
    figures, shape = {"elbo": found.elbo, "misfit": float(misfits.max())}, optimum.shape
    problems = [*_without_maximum(joint, result)] or [*_unsettled(density, optimum, found)]
    if is_weighed:
        figures.update(elbo=drawn.elbo, pareto_k=pareto_k(drawn.log_ratios), ess=effective_size(drawn.log_ratios))
        shape = _mean_shape(joint, result, judging)
        if unknown := _unbounded(joint, result, found.residuals if unrest is None else unrest, shape):
            # It explains every other symptom, unless noisy steps ended on a slope, which also looks level from afar.
            doubts = problems if unrest is None else []
            return Verdict(drawn.points, (*doubts, _improper(unknown)), figures, drawn.log_ratios)
    gaps, aligned = _gaps_to_rivals(joint, optimum, judging)
    problems += [other_modes(density.coordinate(int(gaps.argmax())), gaps.max(), bool(aligned))] if gaps.any() else []
    problems += [*_dropped(density, found, drawn), *_too_narrow(density, result, shape)]
    problems += [*_poor(density, result, drawn.log_ratios, misfits), *_overconfident(joint, result, judging)]
    problems += _biased(density, drawn) if is_weighed and not problems else ()
    return Verdict(
        drawn.points, tuple(problems), figures | aligned | _boundary(density, result, aligned), drawn.log_ratios
    )


def other_modes(unknown: Coordinate, gap: float, is_aligned: bool = False) -> str:
    copies = "They are not" if is_aligned else "Order or constrain the unknowns if they are"
    return (
        f"Different starts reached different modes, {gap:.0f} standard deviations apart in {unknown}, and the fit "
        f"covers only one. {copies} one answer under swapped labels or signs. Compare fits from other seeds, or "
        "weigh the modes of a small model with the method `smc`."
    )


def _improper(unknown: Coordinate) -> str:
    return (
        f"The posterior seems to be improper: {unknown} can grow without bound. "
        "Give it a proper prior, or add data that bear on it."
    )


def _mean_shape(joint: Joint, result: Approximation, generator: np.random.Generator) -> Shape | None:
    if not result.gaussian or isinstance(result.gaussian, FullRank):
        return None
    held, gaussian = joint.holding(result.centre, result.spread), result.gaussian
    return mean_shape(held, gaussian, gaussian.conditional_sd, generator)


def _unbounded(joint: Joint, result: Approximation, unrest: Floats, shape: Shape | None) -> Coordinate | None:
    """One that is vast, or that leads a direction along which the density does not fall."""
    density, spread, mean = joint.density, result.spread, result.centre
    if any(not (np.abs(values) < HUGE).all() for values in density.constrain(mean[None]).values()):
        return density.coordinate(int(np.abs(mean).argmax()))
    suspects = np.argsort(-unrest[spread], kind="stable")[:8]
    directions = (suspects[:, None] == np.arange(len(spread))).astype(float)
    if shape:
        directions = np.vstack([directions, shape.directions[:4]])
    directions = np.vstack([directions, -directions])
    level = joint.holding(mean, spread).stays_level(mean[spread], result.units[spread] * directions, [1e3, 1e6])
    return density.coordinate(int(spread[np.abs(directions[level.argmax()]).argmax()])) if level.any() else None


def _without_maximum(joint: Joint, result: Approximation) -> Iterator[str]:
    """Whether the points can grow without bound, together or singly, at no cost. An end of a support is no fault."""
    centre, optimised, density = result.centre, result.points, joint.density
    if not len(optimised):
        return
    moves = np.zeros((1 + len(optimised) * (len(optimised) <= MOST_SINGLED_OUT), len(centre)))
    chosen = np.vstack([np.ones(len(optimised)), np.eye(len(moves) - 1, len(optimised))])
    moves[:, optimised] = centre[optimised] * chosen
    for move in moves[joint.stays_level(centre, moves, [1e3, 1e6])]:
        values = density.constrain(np.array([centre, centre + 1e6 * move])).values()
        if any((np.abs(far) > 1e3 * (1 + np.abs(near))).any() for near, far in values):
            yield (
                f"There seems to be no maximum: {density.coordinate(int(np.abs(move).argmax()))} can grow without "
                "bound, as it does when classes are separable. Give it a proper prior."
            )
            return


def _unsettled(density: Density, optimum: Optimum, found: Audit) -> Iterator[str]:
    unrest = found.residuals if optimum.unrest is None else optimum.unrest
    worst, most = density.coordinate(int(unrest.argmax())), unrest.max()
    if optimum.state == "overfitted":
        yield (
            f"The approximation depends on the draws that it was fitted to: fresh ones moved {worst} "
            f"by {most:.2f} standard deviations. Narrow the priors, or use the method `nuts`."
        )
    elif optimum.state == "creeping":
        yield (
            f"The optimiser did not converge: {worst} was still creeping one way, as it does when its best value is at "
            "or near an end of its support. Compare the model without it, or give it a prior that vanishes there."
        )
    elif optimum.state == "unconverged" or (optimum.unrest is None and most > MOST_RESIDUAL):
        sign = "it was still moving" if optimum.state == "unconverged" else f"it is {most:.1f} standard deviations off"
        yield (
            f"The optimiser did not converge, most of all for {worst}: {sign}. Look for a jump or a hard limit in "
            "the density, standardise the predictors, narrow the priors, raise any `batch`, or use the method `nuts`."
        )


def _gaps_to_rivals(joint: Joint, optimum: Optimum, generator: np.random.Generator) -> tuple[Floats, dict[str, Any]]:
    """In standard deviations, to those with a valley between. And the figures that say if copies were set aside."""
    best = optimum.approximation
    held, spread = joint.holding(best.centre, best.spread), best.spread

    def gaps(centre: Floats, units: Floats) -> Floats:
        found = np.zeros(best.size)
        found[spread] = (np.abs(centre - best.centre) / np.maximum(units, best.units))[spread]
        heights = held.log_density(np.linspace(centre[spread], best.centre[spread], 9))
        return found * bool(found.max() > APART and heights.min() < min(heights[0], heights[-1]) - VALLEY)

    if not (rivals := [each for each in optimum.rivals if len(spread) and gaps(each.centre, each.units).any()]):
        return np.zeros(best.size), {}
    symmetries = joint.density.symmetries(np.vstack([each.draw(2, generator)[0] for each in (best, *rivals)]))
    centres = np.array([each.centre for each in rivals])
    for symmetry in symmetries:
        centres = symmetry.towards(centres, best.centre)
    units = [best.units if symmetries else each.units for each in rivals]
    return np.max(list(map(gaps, centres, units)), axis=0), described(symmetries)


def _boundary(density: Density, result: Approximation, aligned: dict[str, Any]) -> dict[str, Any]:
    reached = [density.coordinate(each) for each in result.points.tolist() if abs(result.centre[each]) == NEAR_END]
    note = f"The maximum is on the boundary for {', '.join(map(str, reached))}. {aligned.get('note', '')}"
    return {"boundary": [each.element for each in reached], "note": note.strip()} if reached else {}


def _dropped(density: Density, found: Audit, drawn: Sample) -> Iterator[str]:
    if share := drawn.dropped or found.dropped:
        position = int(np.abs(drawn.dropped_offset).argmax())
        side = "large" if drawn.dropped_offset[position] > 0 else "small"
        where = f", mostly where {density.coordinate(position)} is {side}" if drawn.dropped else ""
        yield (
            f"{100 * share:.2g}% of the approximation lies where the density is zero{where}. Those draws were "
            "replaced, but the fit may be poor near that edge. State a hard limit as the bound of a prior."
        )


def _too_narrow(density: Density, result: Approximation, shape: Shape | None) -> Iterator[str]:
    if not (shape and (gaussian := result.gaussian)):
        return
    # Against this family's own fit to the curvature too, so that noise in it does not pass for correlation.
    factors = shape.sd / np.maximum(gaussian.sd, gaussian.near(gaussian.mean, shape).sd)
    if narrow := np.count_nonzero(factors > MOST_UNDERSTATED):
        others = f" and {narrow - 1:,} more" if narrow > 1 else ""
        is_diagonal = isinstance(gaussian, MeanField)
        fault = "ignores correlation" if is_diagonal else "misses some correlation"
        beyond = "the family `low-rank`" if is_diagonal else "the method `nuts`"
        cure = "the family `full-rank`" if len(factors) <= MOST_DENSE else beyond
        worst = density.coordinate(int(result.spread[factors.argmax()]))
        yield (
            f"The {gaussian.name} family {fault}, and understates the spread of {worst}"
            f"{others} by a factor of up to about {factors.max():,.1f}. Use {cure}, or centre the predictors."
        )


def _poor(density: Density, result: Approximation, log_ratios: Floats, misfits: Floats) -> Iterator[str]:
    is_poor, signs = misfits.max() > MOST_MISFIT, f"the misfit is {misfits.max():.2f}"
    if len(log_ratios):
        # Any Gaussian has lighter tails than a mean with an unknown scale, so one rare ratio must not decide.
        capped = np.minimum(log_ratios, np.logaddexp.reduce(log_ratios) - np.log(JUDGED) / 2)
        k, ess = pareto_k(log_ratios), effective_size(log_ratios)
        is_poor |= ess < HOPELESS_SHARE * JUDGED or (k > MOST_K and effective_size(capped) < LEAST_SHARE * JUDGED)
        signs += f", Pareto k {k:.2f} and the effective size {ess:,.0f} of {JUDGED:,}"
    if is_poor:
        positions = [each for each in np.argsort(-misfits)[:2].tolist() if not misfits[each] < misfits.max() / 2]
        named = [density.coordinate(each) for each in positions]
        cure = (
            "Where they matter, use the method `nuts`. In a hierarchy, it may be enough to write a group as "
            "`mu + tau * offset` with `offset ~ Normal(0, 1)`."
        )
        if result.encoder and positions[0] in result.own:  # the rows share one figure
            named = [replace(named[0], element=named[0].variable)]
            cure = "An encoder takes a row's unknowns to be independent, so they are likely too narrow."
        yield (
            f"The approximation is poor, most of all for {' and '.join(map(str, named))}: {signs}. It may predict "
            f"well, but its spread and tails are not to be trusted. {cure}"
        )


def _biased(density: Density, drawn: Sample) -> Iterator[str]:
    """What no gradient shows, such as a jump in the density."""
    if not drawn.bias.max() < MOST_BIAS + 4 / effective_size(drawn.log_ratios) ** 0.5:
        yield (
            f"The approximation is off for {density.coordinate(int(drawn.bias.argmax()))}: importance weights move "
            f"its mean or spread by {drawn.bias.max():.1f} standard deviations. Use the method `nuts`, or `mh` if the "
            "density jumps."
        )


def _overconfident(joint: Joint, result: Approximation, generator: np.random.Generator) -> Iterator[str]:
    """Gibbs sampling leaves the posterior as it is, so draws that it moves on the whole are from something else."""
    if not result.tables:
        return
    view = cast(Conditionals, joint.density)
    count = int(np.clip(min(8 * BLOCK_VALUES / view.size, WORK / (SWEEPS * view.update_cost)), 100, 2000))
    swept = draws = sample(joint, result, count, 0, True, generator).points
    for seed in generator.integers(2**62, size=SWEEPS).tolist():
        joint.run.check()
        swept = view.swept(swept, seed, 1)
    positions = np.flatnonzero(view.discrete)
    before, after = draws[:, positions], swept[:, positions]
    spreads = np.maximum([before.std(axis=0), after.std(axis=0)], LEAST_DISCRETE_SD)
    shifts = np.abs(after.mean(axis=0) - before.mean(axis=0)) / spreads.max(axis=0)
    shifts = np.maximum(shifts, np.abs(np.log(spreads[0] / spreads[1])))
    if shifts.max() > MOST_BIAS / 2 + 5 / count**0.5:
        yield (
            f"The approximation treats discrete unknowns as independent, and is off for "
            f"{view.coordinate(int(positions[shifts.argmax()]))}: Gibbs sweeps move its mean or spread by "
            f"{shifts.max():.1f} standard deviations. Use the method `gibbs`."
        )

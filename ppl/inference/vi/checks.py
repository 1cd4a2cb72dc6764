"""Judging an approximation, and saying in plain words what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.importance import effective_size, pareto_k
from ppl.inference.protocols import Coordinate, Density
from ppl.inference.vi.curvature import MOST_DENSE, Shape
from ppl.inference.vi.families import FullRank, Gaussian, MeanField, distance
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.sampling import BLOCK_VALUES, JUDGED, Sample
from ppl.inference.vi.search import Optimum, mean_shape

MOST_K, LEAST_SHARE, HOPELESS_SHARE = 0.7, 0.25, 0.02  # shares are effective sizes over the number of draws
MOST_MISFIT = 0.6
MOST_BIAS = 0.3  # beyond four Monte Carlo errors
MOST_UNDERSTATED = 1.25
LARGEST_GAP = 2.0  # so that a few draws in a light tail do not make the misfit
HUGE = 1e150


@dataclass(frozen=True)
class Verdict:
    pareto_k: float
    ess: float
    misfit: float
    problems: tuple[str, ...]


def judge(joint: Joint, optimum: Optimum, sample: Sample, generator: np.random.Generator) -> Verdict:
    density, gaussian = joint.density, optimum.gaussian
    k, ess = pareto_k(sample.log_ratios), effective_size(sample.log_ratios)
    misfits = _misfits(joint, gaussian, generator)
    shape = None if isinstance(gaussian, FullRank) else mean_shape(joint, gaussian, generator)
    unbounded = _unbounded(joint, optimum, shape)
    if unbounded is not None:  # which explains every other symptom
        problems = [improper(density.coordinate(unbounded))]
    else:
        narrow = too_narrow(density, gaussian, shape) if shape else []
        problems = (
            _unsettled(density, optimum) + other_modes(density, gaussian, optimum.rivals) + _dropped(density, sample)
        )
        problems += narrow + _poor(density, sample.log_ratios, k, misfits)
        problems = problems or _biased(density, sample, ess)
    return Verdict(k, ess, float(misfits.max()), tuple(problems))


def improper(unknown: Coordinate) -> str:
    return (
        f"The posterior seems to be improper: {unknown} can grow without bound. "
        "Give it a proper prior, or add data that bear on it."
    )


def slope_gaps(gaussian: Gaussian, points: Floats, gradients: Floats) -> Floats:
    """The slope of the log-density less the approximation's, as the move that it calls for, in standard deviations."""
    return np.asarray((gaussian.times_covariance(gradients) + points - gaussian.mean) / gaussian.sd)


def _misfits(joint: Joint, gaussian: Gaussian, generator: np.random.Generator) -> Floats:
    """The Fisher divergence along each coordinate: the mean squared gap between the two densities' slopes.

    Importance ratios show a funnel only when a rare draw lands in its mouth, but the slopes show it at every draw.
    """
    size = len(gaussian.mean)
    points = gaussian.place(generator.standard_normal((min(1000, max(100, BLOCK_VALUES // size)), size)))
    values, gradients = joint.value_and_gradient(points)
    gaps = slope_gaps(gaussian, points, gradients)
    valid = np.isfinite(values)
    return np.asarray(np.fmin(gaps[valid] ** 2, LARGEST_GAP**2).sum(axis=0) / max(1, valid.sum()))


def _unbounded(joint: Joint, optimum: Optimum, shape: Shape | None) -> int | None:
    """A coordinate that ran away, or that leads a direction along which the density does not fall."""
    gaussian, density = optimum.gaussian, joint.density
    mean, sd = gaussian.mean, gaussian.sd
    if optimum.state == "runaway":
        return int(optimum.unrest.argmax())
    if any(not (np.abs(values) < HUGE).all() for values in density.constrain(mean[None]).values()):
        return int(np.abs(mean).argmax())
    suspects = np.argsort(-optimum.unrest, kind="stable")[:8]
    directions = (suspects[:, None] == np.arange(density.size)).astype(float)
    if shape:
        directions = np.vstack([directions, shape.directions[:4]])
    directions = np.vstack([directions, -directions])
    level = joint.stays_level(mean, sd * directions, [1e3, 1e6])
    return int(np.abs(directions[level.argmax()]).argmax()) if level.any() else None


def _unsettled(density: Density, optimum: Optimum) -> list[str]:
    name = density.coordinate(int(optimum.unrest.argmax()))
    if optimum.state == "unconverged":
        return [
            f"The optimiser did not converge, most of all for {name}. "
            "Look for a jump or a hard limit in the density, narrow the priors, or use the method `nuts`."
        ]
    if optimum.state == "overfitted":
        return [
            f"The approximation depends on the {optimum.draws:,} draws that it was fitted to: fresh ones moved {name} "
            f"by {optimum.unrest.max():.2f} standard deviations. Narrow the priors, or use the method `nuts`."
        ]
    return []


def other_modes(density: Density, gaussian: Gaussian, rivals: Sequence[Gaussian]) -> list[str]:
    if not rivals:
        return []
    gaps = np.max([distance(gaussian, rival) for rival in rivals], axis=0)
    return [
        f"Different starts reached different modes, {gaps.max():.0f} standard deviations apart in "
        f"{density.coordinate(int(gaps.argmax()))}, and the draws cover only one. "
        "If labels or signs can be swapped, order or constrain them."
    ]


def _dropped(density: Density, sample: Sample) -> list[str]:
    if not sample.dropped:
        return []
    position = np.abs(sample.dropped_offset).argmax()
    side = "large" if sample.dropped_offset[position] > 0 else "small"
    return [
        f"{100 * sample.dropped:.2g}% of the approximation lies where the density is zero, mostly where "
        f"{density.coordinate(int(position))} is {side}. Those draws were replaced, but the fit may be poor near that "
        "edge. State a hard limit as the bound of a prior."
    ]


def too_narrow(density: Density, gaussian: Gaussian, shape: Shape) -> list[str]:
    # Against this family's own fit to the curvature too, so that noise in it does not pass for correlation.
    factors = shape.sd / np.maximum(gaussian.sd, gaussian.near(gaussian.mean, shape).sd)
    narrow = np.flatnonzero(factors > MOST_UNDERSTATED)
    if not len(narrow):
        return []
    others = f" and {len(narrow) - 1:,} more" if len(narrow) > 1 else ""
    is_diagonal = isinstance(gaussian, MeanField)
    fault = "mean-field family ignores correlation" if is_diagonal else "low-rank family misses some correlation"
    beyond = "the family `low-rank`" if is_diagonal else "the method `nuts`"
    cure = "the family `full-rank`" if density.size <= MOST_DENSE else beyond
    worst = density.coordinate(int(factors.argmax()))
    return [
        f"The {fault}, and understates the spread of {worst}"
        f"{others} by a factor of up to about {factors.max():,.1f}. Use {cure}, or centre the predictors."
    ]


def _poor(density: Density, log_ratios: Floats, k: float, misfits: Floats) -> list[str]:
    # Any Gaussian has lighter tails than a mean with an unknown scale, so one rare ratio must not decide.
    capped = np.minimum(log_ratios, np.logaddexp.reduce(log_ratios) - np.log(JUDGED) / 2)
    ess, is_heavy = effective_size(log_ratios), k > MOST_K and effective_size(capped) < LEAST_SHARE * JUDGED
    if not (is_heavy or ess < HOPELESS_SHARE * JUDGED or misfits.max() > MOST_MISFIT):
        return []
    positions = [each for each in np.argsort(-misfits)[:2].tolist() if not misfits[each] < misfits.max() / 2]
    worst = [str(density.coordinate(each)) for each in positions]
    return [
        f"The approximation is poor, most of all for {' and '.join(worst)}: Pareto k is {k:.2f}, the effective size "
        f"{ess:,.0f} of {JUDGED:,} and the misfit {misfits.max():.2f}, so its spread and tails are not to be trusted. "
        "Use the method `nuts`, or write a group as `mu + tau * offset` with `offset ~ Normal(0, 1)`."
    ]


def _biased(density: Density, sample: Sample, ess: float) -> list[str]:
    """What no gradient shows, such as a jump in the density."""
    if sample.bias.max() < MOST_BIAS + 4 / ess**0.5:
        return []
    worst = density.coordinate(int(sample.bias.argmax()))
    return [
        f"The approximation is off for {worst}: importance weights move its mean or "
        f"spread by {sample.bias.max():.1f} standard deviations. Use the method `nuts`, or `mh` if the density jumps."
    ]

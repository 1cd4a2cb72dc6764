"""The posterior from a last generation, with the reasons not to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Floats
from ppl.errors import InferenceError
from ppl.inference.abc import adjustment, reach, regressors, summaries, tempering
from ppl.inference.abc.drift import drift
from ppl.inference.abc.particles import Generation
from ppl.inference.abc.sampler import Sampler
from ppl.inference.abc.workers import Stopped
from ppl.inference.protocols import Simulator
from ppl.results.posterior import Posterior

MOST_DRIFT = 0.1  # posterior sds
NOTABLE_ERROR = 0.1  # posterior sds
MOST_EXPLAINED = 0.1  # of a variance. A mean is then off by a third of an sd or so.
MOST_REJECTED = 0.05
LOW_ESS, LOWEST_ESS = 400, 100


@dataclass(frozen=True)
class Findings:
    draws: Mapping[str, Floats]
    drift: float | None = None
    adjusted: bool = False
    error: float = 0.0  # of the adjustment
    narrowing: float = 0.0  # that it would cause
    blur: float = 0.0  # the most of a variance that is still due to how the simulations miss the data
    loss: float = 0.0  # the most of a variance that learned summaries leave, and other statistics explain
    misses_data: bool = False
    hides_misfit: bool = False
    interrupted: bool = False


def conclude(
    sampler: Sampler, last: Generation | None, tolerances: Sequence[float], draws: int | None, *, may_adjust: bool
) -> Posterior:
    if last is None:
        raise InferenceError("interrupted", "the fit was stopped before it had any draws")
    if may_adjust and sampler.tolerance is None and last.ess >= LOW_ESS:  # smoothing must not hide a low one
        last = replace(last, weights=tempering.smoothed(last.weights))
    try:
        findings = _examine(sampler, last, may_adjust)
    except Stopped:
        findings = Findings(last.draws, interrupted=True)
    diagnostics = {
        "simulations": sampler.simulations,
        "tolerance": last.tolerance,
        "tolerances": list(tolerances),
        "generations": len(tolerances),
        "ess": last.ess,
        "adjusted": findings.adjusted,
        "adjustment_error": findings.error if findings.adjusted else None,
        "drift": findings.drift,
        "note": _note(sampler, findings),
    }
    return Posterior(
        draws={name: values[None] for name, values in findings.draws.items()},
        diagnostics={name: value for name, value in diagnostics.items() if value is not None},
        problems=tuple(_problems(sampler, last, findings, draws)),
        weights=last.weights,
        interrupted=findings.interrupted,
    )


def drift_of(simulator: Simulator, generation: Generation) -> float:
    """As the answer would stand if sequential ABC stopped here."""
    points = generation.particles.points
    points = adjustment.adjusted(simulator, generation).shifted if _has_gaps(simulator, generation) else points
    return drift(points, generation.weights, generation.distances)


def _has_gaps(simulator: Simulator, generation: Generation) -> bool:
    """Whether the particles show how their simulations miss the data, and not only by how much."""
    return generation.tolerance > 0 and simulator.size > 0 and not simulator.reduced.any()


def _examine(sampler: Sampler, last: Generation, may_adjust: bool) -> Findings:
    if sampler.run.stop.is_set():
        raise Stopped
    simulator, points, weights = sampler.simulator, last.particles.points, last.weights
    misses_data, is_chosen = reach.misses_data(sampler, last), sampler.tolerance is None
    if misses_data or not is_chosen or not _has_gaps(simulator, last):
        return Findings(last.draws, drift(points, weights, last.distances, in_shape=is_chosen), misses_data=misses_data)
    moved = adjustment.adjusted(simulator, last, moves=may_adjust)
    is_moved = not np.array_equal(moved.points, points)
    is_learned = sampler.chooses_distance and summaries.are_wanted(simulator)
    return Findings(
        draws=_draws_at(sampler, last, moved.points) if is_moved else last.draws,
        drift=drift(moved.shifted, weights, last.distances),
        adjusted=is_moved,
        error=moved.error,
        narrowing=moved.narrowing,
        blur=regressors.gain(moved.points, weights, moved.gaps[:, :0], moved.gaps),
        loss=regressors.gain(points, weights, last.gaps, moved.gaps) if is_learned else 0.0,
        hides_misfit=is_learned and summaries.hide_a_misfit(simulator.observed, last.particles.features, moved.gaps),
    )


def _draws_at(sampler: Sampler, last: Generation, points: Floats) -> dict[str, Floats]:
    """The simulators' own arrays stay those that came near the data, which a rerun at the moved points would not."""
    simulator, replayed = sampler.simulator, sampler.replay(points, last.particles.numbers)
    parameters = {simulator.coordinate(position).variable for position in range(simulator.size)}
    return {name: replayed[name] if name in parameters else values for name, values in last.draws.items()}


def _note(sampler: Sampler, findings: Findings) -> str | None:
    if sampler.tolerance is not None and (findings.drift or 0) > MOST_DRIFT:  # which is the user's to choose
        return f"The answer depends on the tolerance: the nearest third of the draws differ by {findings.drift:.1g} sd."
    if findings.adjusted and findings.error > NOTABLE_ERROR:
        return (
            f"Regression took the draws on to tolerance 0, which may leave the means {2 * findings.error:.1g} sd off."
        )
    return None


def _problems(sampler: Sampler, last: Generation, findings: Findings, draws: int | None) -> Iterator[str]:
    count, spent = len(last.weights), f"{sampler.simulations:,} simulations"
    if findings.interrupted:
        yield (
            f"The fit was interrupted after {spent}, so the draws are those at tolerance {last.tolerance:.4g} "
            "and may be too wide. Run it to its end."
        )
    elif sampler.tolerance is not None and last.tolerance > sampler.tolerance:
        yield (
            f"Tolerance {sampler.tolerance:.4g} was not reached, and a budget of {sampler.budget:,} simulations is too "
            f"small for it. The draws are at tolerance {last.tolerance:.4g}, and the nearest is at "
            f"{last.distances.min():.4g}. Raise `tolerance` or `simulations`."
        )
    elif draws is not None and count < draws:
        yield f"Only {count:,} of {draws:,} draws were found in {spent}. Raise `simulations`."
    if findings.misses_data:
        yield (
            f"The model cannot reach the data: the nearest of {spent} is much further from them than simulations "
            "are from each other. Compare simulations with the data, then widen the priors or add the missing noise."
        )
    if findings.hides_misfit:
        yield (
            "The data are unlike the simulations that match their learned summaries, so the model misses some pattern "
            "in them and the answer depends on what was learned. Add the missing noise, or give a `distance`."
        )
    elif findings.loss > MOST_EXPLAINED:
        yield (
            f"The learned summaries lose information: among the draws, other statistics of the data explain "
            f"{findings.loss:.0%} of the variance that they leave. Raise `simulations`, or give a `summary`."
        )
    if sampler.tolerance is None and (symptom := _movement(findings)):
        yield (
            f"The answer is still moving with the tolerance: {symptom} at tolerance {last.tolerance:.4g}, after "
            f"{spent}. Raise `simulations`, give a `summary`, or set the `tolerance` that you mean."
        )
    if last.ess < (LOW_ESS if draws is None else min(LOW_ESS, max(LOWEST_ESS, draws / 3))):
        yield f"The {count:,} draws have an effective size of only {last.ess:.0f}. Raise `draws` and `simulations`."
    yield from rejections(sampler)


def _movement(findings: Findings) -> str | None:
    if (findings.drift or 0) > MOST_DRIFT:
        return f"the nearest third of the draws differ from the rest by {findings.drift:.2g} sd"
    if findings.blur > MOST_EXPLAINED:
        return f"how the simulations miss the data explains {findings.blur:.0%} of a variance"
    if findings.narrowing > adjustment.MOST_NARROWING:
        return "the regression that would correct for it makes the draws too narrow"
    if findings.error > adjustment.MOST_ERROR:
        return f"the regression that would correct for it has a standard error of {findings.error:.2g} sd"
    return None


def rejections(sampler: Sampler) -> Iterator[str]:
    if sampler.worst_rejected_share > MOST_REJECTED:
        fault = sampler.simulator.why_rejected()
        cause = "values that were not finite" if fault is None else fault.message
        place = f" at {fault.place}" if fault is not None and fault.place is not None else ""
        yield (
            f"Up to {sampler.worst_rejected_share:.0%} of a generation's simulations were rejected{place}: {cause}. "
            "The draws leave out such runs. Narrow the priors or mend the simulator if that is not meant."
        )

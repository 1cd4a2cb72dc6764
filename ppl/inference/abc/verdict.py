"""The posterior from a last generation, with the reasons not to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ppl.arrays import Floats
from ppl.errors import InferenceError
from ppl.inference.abc import adjustment, reach, summaries
from ppl.inference.abc.drift import drift
from ppl.inference.abc.particles import Generation
from ppl.inference.abc.sampler import Sampler
from ppl.inference.abc.workers import Stopped
from ppl.results.posterior import Posterior

MOST_DRIFT = 0.1  # posterior sds
MOST_REJECTED = 0.05
LOW_ESS, LOWEST_ESS = 400, 100


@dataclass(frozen=True)
class Findings:
    draws: Mapping[str, Floats]
    adjusted: bool = False
    drift: float | None = None
    slack: float = 0.0  # the drift under a given tolerance, which is the user's to choose
    misses_data: bool = False
    hides_misfit: bool = False
    interrupted: bool = False


def conclude(
    sampler: Sampler, last: Generation | None, tolerances: Sequence[float], draws: int | None, *, may_adjust: bool
) -> Posterior:
    if last is None:
        raise InferenceError("interrupted", "the fit was stopped before it had any draws")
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
    }
    if findings.slack > MOST_DRIFT:
        diagnostics["note"] = (
            f"The answer depends on the tolerance: the nearest third of the draws differ by {findings.slack:.1g} sd."
        )
    return Posterior(
        draws={name: values[None] for name, values in findings.draws.items()},
        diagnostics=diagnostics if findings.drift is None else {**diagnostics, "drift": findings.drift},
        problems=tuple(_problems(sampler, last, findings, draws)),
        weights=last.weights,
        interrupted=findings.interrupted,
    )


def drift_of(sampler: Sampler, generation: Generation) -> float:
    """As the answer would stand if sequential ABC stopped here, but not reshaped, which hides more than it mends."""
    moved = adjustment.adjusted(sampler.simulator, generation, reshapes=False) if sampler.chooses_distance else None
    return drift(generation.particles.points if moved is None else moved, generation.weights, generation.distances)


def _examine(sampler: Sampler, last: Generation, may_adjust: bool) -> Findings:
    if sampler.run.stop.is_set():
        raise Stopped
    simulator, particles = sampler.simulator, last.particles
    misses_data = reach.misses_data(sampler, last)
    if sampler.tolerance is not None:
        slack = drift(particles.points, last.weights, last.distances, in_shape=False)
        return Findings(last.draws, misses_data=misses_data, slack=slack)
    adjusts = may_adjust and sampler.chooses_distance and not misses_data
    hides = (
        adjusts and summaries.are_wanted(simulator) and summaries.hide_a_misfit(simulator.observed, particles.features)
    )
    moved = adjustment.adjusted(simulator, last) if adjusts else None
    moving = drift_of(sampler, last) if adjusts else drift(particles.points, last.weights, last.distances)
    if moved is None:
        return Findings(last.draws, drift=moving, misses_data=misses_data, hides_misfit=hides)
    # The simulators' own arrays stay those that came near the data, which a rerun at the moved points would not.
    replayed = sampler.replay(moved, particles.numbers)
    parameters = {simulator.coordinate(position).variable for position in range(simulator.size)}
    draws = {name: replayed[name] if name in parameters else values for name, values in last.draws.items()}
    return Findings(draws, adjusted=True, drift=moving, hides_misfit=hides)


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
    if findings.drift is not None and findings.drift > MOST_DRIFT:
        yield (
            f"The answer is still moving with the tolerance: the nearest third of the draws differ from the rest by "
            f"{findings.drift:.2g} sd at tolerance {last.tolerance:.4g}, after {spent}. Raise `simulations`, "
            "give a `summary`, or set the `tolerance` that you mean."
        )
    if last.ess < (LOW_ESS if draws is None else min(LOW_ESS, max(LOWEST_ESS, draws / 3))):
        yield f"The {count:,} draws have an effective size of only {last.ess:.0f}. Raise `draws` and `simulations`."
    yield from rejections(sampler)


def rejections(sampler: Sampler) -> Iterator[str]:
    if sampler.worst_rejected_share > MOST_REJECTED:
        fault = sampler.simulator.why_rejected()
        cause = "values that were not finite" if fault is None else fault.message
        place = f" at {fault.place}" if fault is not None and fault.place is not None else ""
        yield (
            f"Up to {sampler.worst_rejected_share:.0%} of a generation's simulations were rejected{place}: {cause}. "
            "The draws leave out such runs. Narrow the priors or mend the simulator if that is not meant."
        )

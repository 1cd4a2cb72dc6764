"""A score for each of several fits of the same data: by leave-one-out, by evidence, or by ABC."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ParamSpec, TypeVar, cast

import numpy as np
from scipy import special

from ppl.api.fit import Fit
from ppl.api.pointwise import flattened
from ppl.api.views.catalogue import Views
from ppl.arrays import Floats, Ints
from ppl.errors import DataError, Error, InferenceError, OptionError
from ppl.inference.abc import model_choice
from ppl.inference.protocols import Run, Simulator, available_cores
from ppl.passes import likelihood_free
from ppl.passes.fitted import pointwise
from ppl.workflow.comparison.loo import loo, stacking
from ppl.workflow.extracts import need_draws, outcomes

FEW_OBSERVATIONS = 30
FEW_HITS = 20
DECISIVE = math.log(100)
MOST_DRIFT = 0.3  # of a log Bayes factor, beyond its Monte Carlo error

Given = ParamSpec("Given")
Found = TypeVar("Found")
Names = Mapping[str, list[str]]  # each fit's observed arrays, in one order


@dataclass(frozen=True)
class Scores:
    """The arrays have an entry for each fit."""

    values: Floats
    errors: Floats
    difference_errors: Floats  # from the highest
    weights: Floats
    details: Sequence[Mapping[str, float]]
    notes: Sequence[str]
    problems: Sequence[str]
    pointwise: Mapping[str, Mapping[str, object]] = field(default_factory=dict)


def by_loo(fits: Mapping[str, Fit], names: Names) -> Scores:
    units = {}
    for label, fit in fits.items():
        observed = naming(label, pointwise.observations, fit.model.equations)
        need_draws(fit, "leave-one-out", f"`{label}`")
        units[label] = {name: int(each.mask.sum()) for name, each in observed.items()}
    first = next(iter(fits))
    for label in fits:
        for name, own in zip(names[first], names[label], strict=True):
            if units[first][name] != units[label][own]:
                counts = f"{units[first][name]:,} observations in `{first}`, and {units[label][own]:,} in `{label}`"
                hint = 'draw it as vectors in both or in neither, or compare with `by="evidence"`'
                raise DataError("different-data", f"`{name}` is left out in different pieces: {counts}", hint=hint)
    results = {label: naming(label, loo, fit) for label, fit in fits.items()}
    elpds = np.array([each.elpd[_columns(units[label], names[label])] for label, each in results.items()])
    count, values = elpds.shape[1], elpds.sum(axis=1)
    with np.errstate(all="ignore"):
        spreads = (
            np.square(each - each.mean(axis=1, keepdims=True)) for each in (elpds, elpds - elpds[values.argmax()])
        )
        errors, difference_errors = (np.sqrt(each.sum(axis=1) * count / np.float64(count - 1)) for each in spreads)
    notes = [f"With only {count} observations, the standard errors are rough."] * (count < FEW_OBSERVATIONS)
    details = [{"parameters": each.parameters, "pareto_k": float(each.pareto_k.max())} for each in results.values()]
    problems = [f"`{label}`: {problem}" for label, each in results.items() for problem in each.problems]
    rows = {
        label: {"observation": each.names, "elpd": each.elpd, "pareto_k": each.pareto_k}
        for label, each in results.items()
    }
    return Scores(values, errors, difference_errors, stacking(elpds), details, notes, problems, rows)


def by_evidence(fits: Mapping[str, Fit], seed: int) -> Scores:
    from ppl.workflow.evidence import evidence

    results = {label: naming(label, evidence, fit, seed=seed + n) for n, (label, fit) in enumerate(fits.items())}
    problems = [f"`{label}`: {problem}" for label, each in results.items() for problem in each.problems]
    values, errors = np.array([(each.log_evidence, each.error) for each in results.values()], dtype=float).T
    return _probable(values, errors, [{}] * len(fits), [], problems)


def by_abc(
    fits: Mapping[str, Fit], names: Names, seed: int, simulations: int | None, tolerance: float | None
) -> Scores:
    candidates = [naming(label, _candidate, fit, names[label], tolerance is None) for label, fit in fits.items()]
    first, problems = candidates[0].simulator, []
    for label, each in zip(fits, candidates, strict=True):
        if each.simulator.reduced.any() or not np.array_equal(each.simulator.observed[each.columns], first.observed):
            message = f"`tolerance` needs one Euclidean distance on the same summaries, and `{label}` has its own"
            raise OptionError("bad-option", message, hint="leave it out, and one distance is learned for all")
    if first.has_summary:
        problems.append(
            "The distance is on the programs' summaries. Even if they suffice for each model's unknowns, they may not "
            "tell the models apart, and the Bayes factor can then be far off. Leave out `tolerance`."
        )
    choice = model_choice.choose(candidates, Run(seed, available_cores()), simulations, tolerance)
    if not any(each.hits for each in choice.chances):
        message = f"no simulation of any model came within {choice.tolerance:.4g} of the data"
        raise InferenceError("all-simulations-rejected", message, hint="raise `tolerance`, or leave it out")
    distance = "a distance that was learned from the whole data" if tolerance is None else "Euclidean distance"
    notes = [
        f"By ABC, from {choice.simulations:,} simulations of each model, at tolerance {choice.tolerance:.3g} in "
        f"{distance}. The evidence is the chance of coming that near, so only its differences have a meaning."
    ]
    if missed := [f"`{label}`" for label, each in zip(fits, choice.chances, strict=True) if not each.hits]:
        notes.append(f"With no hits, the evidence of {', '.join(missed)} is too small to measure, and counts as zero.")
    problems += _abc_problems(list(fits), choice, is_given=tolerance is not None)
    values, errors = np.array([(each.log, each.error) for each in choice.chances]).T
    # The two estimates lose different things, and differ by about as much as either is off.
    opinions = zip(choice.regressed, values - values.max(), strict=True)
    errors = np.hypot(errors, [second.log - first if second and first > -math.inf else 0 for second, first in opinions])
    return _probable(values, errors, [{"hits": each.hits} for each in choice.chances], notes, problems)


def _abc_problems(labels: list[str], choice: model_choice.Choice, is_given: bool) -> Iterator[str]:
    best = int(np.argmax([each.log for each in choice.chances]))
    top, top_nearer = choice.chances[best], choice.nearer[best]
    if choice.is_atypical:
        yield (
            f"The data are unlike the simulations of even the best model, `{labels[best]}`, so the learned summaries "
            "can put the evidence far off, or the wrong way round. Look for outliers, or add the noise that is missing."
        )
    for label, own, nearer, second in zip(labels, choice.chances, choice.nearer, choice.regressed, strict=True):
        gap, later = top.log - own.log, top_nearer.log - nearer.log
        if not own.hits or (gap > DECISIVE and not later < DECISIVE / 2):
            continue
        if own.error**2 > 1 / FEW_HITS and not gap > math.log(10) + 3 * own.error:
            yield f"`{label}`: few simulations came near the data, so its evidence is rough. Raise `simulations`."
        elif not is_given and abs(later - gap) > MOST_DRIFT + 2 * math.hypot(nearer.error, top_nearer.error):
            yield (
                f"`{label}`: the answer is still moving with the tolerance. Its log evidence is {gap:.1f} below that "
                f"of `{labels[best]}`, but {later:.1f} on the nearest quarter of the hits. Raise `simulations`."
            )
        elif second and abs(second.log + gap) > MOST_DRIFT + 2 * math.hypot(own.error, top.error, second.error):
            yield (
                f"`{label}`: the learned summaries lose information. Its log evidence is {gap:.1f} below that of "
                f"`{labels[best]}`, but {-second.log:.1f} by a regression on other statistics. Raise `simulations`."
            )


def _candidate(fit: Fit, names: list[str], is_whole: bool) -> model_choice.Candidate:
    """If `is_whole`, its features are all the observed data, whatever summaries and distances its program names."""
    model = fit.model
    model.program.need_functions("open_fit")
    equations = replace(model.equations, comparisons=()) if is_whole else model.equations
    simulator = cast(Simulator, Views(equations, model.dataset.dimensions).view("simulator", "native"))
    sizes = {name: int(np.count_nonzero(~np.isnan(each))) for name, each in outcomes(model).items()}
    columns = _columns(sizes, names) if is_whole else np.arange(simulator.observed.size)
    layout, start = likelihood_free.parameters(equations).arrays, None
    if layout.keys() <= fit.posterior.draws.keys():  # a hidden part is not there
        draws = flattened({name: fit[name] for name in layout})
        start = np.hstack([draws[name][:, free.mask] for name, free in layout.items()]).astype(float)
        start = start[:: math.ceil(len(start) / model_choice.MOST_PARENTS)]
        start += simulator.discrete * np.random.default_rng(fit.seed).random(start.shape)
    return model_choice.Candidate(simulator, columns, start)


def _columns(sizes: Mapping[str, int], order: Sequence[str]) -> Ints:
    """Arrays of these sizes lie end to end. These positions put them in that order."""
    ends = dict(zip(sizes, np.cumsum(list(sizes.values())), strict=True))
    return np.concatenate([np.arange(ends[name] - sizes[name], ends[name]) for name in order])


def _probable(
    values: Floats, errors: Floats, details: Sequence[Mapping[str, float]], notes: list[str], problems: list[str]
) -> Scores:
    best = values.argmax()
    difference_errors = np.where(np.arange(len(values)) == best, 0, np.hypot(errors, errors[best]))
    notes = [*notes, "The weights are the models' probabilities, from even odds. They change with the priors' widths."]
    return Scores(values, errors, difference_errors, special.softmax(values), details, notes, problems)


def naming(label: str, function: Callable[Given, Found], *arguments: Given.args, **options: Given.kwargs) -> Found:
    """An error says which fit it is about."""
    try:
        return function(*arguments, **options)
    except Error as error:
        raise type(error)(error.code, f"`{label}`: {error.message}", error.place, error.hint) from None

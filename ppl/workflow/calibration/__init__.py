"""Simulation-based calibration (Talts and others 2018) of a model and a method.

If unknowns are drawn from the prior and data from them, each true value has a uniform rank among its posterior draws.
"""

import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.api.model import Model
from ppl.arrays import Ints
from ppl.errors import InferenceError, ModelError, OptionError, did_you_mean
from ppl.inference.methods import LONG_RUNS, answer_of, method_named
from ppl.inference.options import checked, cores_or_all, seed_or_fresh
from ppl.ir.statements import Draw
from ppl.library.laws import distribution
from ppl.passes.routines import observed
from ppl.results.quantities import Quantity, element_name
from ppl.syntax import nodes
from ppl.workflow.calibration.result import Calibration
from ppl.workflow.calibration.rounds import Experiment, Outcome, Round, with_data

ROUNDS, FEWEST_ROUNDS = 200, 10
MOST_ELEMENTS = 200  # of one array, evenly spaced
SECONDS_EACH_WORKER = 1.5  # of work, to be worth starting one. The clock decides only where a round runs


class CalibrationInterrupted(Interrupted):
    """`calibration` holds the rounds so far."""

    def __init__(self, calibration: Calibration) -> None:
        super().__init__(None)
        self.calibration = calibration


def calibrate(
    model: Model | Fit,
    method: str | None = None,
    *,
    rounds: int = ROUNDS,
    names: str | Iterable[str] | None = None,
    seed: int | None = None,
    cores: int | None = None,
    progress: Callable[[str, float, float | None], None] | None = None,
    **options: Any,
) -> Calibration:
    """Fit many data sets that were simulated from the model, and test whether the posteriors find the truth.

    A fit stands for its model, method and options. `names` are the variables to judge, by default the unknowns.
    """
    if isinstance(model, Fit):
        if method in (None, model.method):
            method, options = model.method, {**model.options, **options}
        model = model.model
    seed, cores = seed_or_fresh(seed), cores_or_all(cores)
    _check(model, method, rounds := checked("rounds", rounds, int), options)
    positions, truths = _positions(model, names), model.simulate(rounds, seed=seed)
    plan = [
        Round(own, {name: np.array(values[number], dtype=float) for name, values in truths.items()})
        for number, own in enumerate(np.random.default_rng(seed).integers(2**62, size=rounds).tolist())
    ]
    experiment = Experiment(_settled(with_data(model, plan[0].truth), method, options), options, positions)
    labels = {name: Quantity.of(model.variables[name]).labels(model.dataset.dimensions) for name in positions}
    elements = {name: [element_name(name, labels[name], at) for at in positions[name].tolist()] for name in positions}
    outcomes: list[Outcome] = []
    try:
        with closing(_outcomes(model, experiment, plan, cores)) as results:
            for outcome in results:
                outcomes.append(outcome)
                if progress:
                    progress("fitting simulated data", len(outcomes), rounds)
                if len(outcomes) == FEWEST_ROUNDS and not any(each.ranks for each in outcomes):
                    message = f"the first {FEWEST_ROUNDS} fits of simulated data all failed: {outcomes[0].trouble}"
                    raise InferenceError("cannot-calibrate", message, hint="narrow the priors, or use another method")
    except KeyboardInterrupt:
        if len(outcomes) < FEWEST_ROUNDS:
            raise Interrupted(None) from None
        raise CalibrationInterrupted(Calibration.of(experiment.method, seed, elements, outcomes)) from None
    return Calibration.of(experiment.method, seed, elements, outcomes)


def _outcomes(
    model: Model, experiment: Experiment, plan: Sequence[Round], cores: int
) -> Generator[Outcome, None, None]:
    for number, each in enumerate(plan):
        began = time.monotonic()
        yield experiment.run(model, each, cores)
        rest = plan[number + 1 :]
        workers = min(cores, len(rest), int((time.monotonic() - began) * len(rest) / SECONDS_EACH_WORKER))
        if number and workers > 1 and not model.program.externs:
            from ppl.workflow.calibration.workers import in_workers

            yield from in_workers(model, experiment, rest, workers)
            return


def _check(model: object, method: str | None, rounds: int, options: Mapping[str, Any]) -> None:
    if not isinstance(model, Model):
        message = f"`calibrate` takes a model or a fit, not a {type(model).__name__}"
        raise OptionError("bad-option", message, hint="give a program its data first, with `program.given(...)`")
    if rounds < FEWEST_ROUNDS:
        raise OptionError("bad-option", f"`rounds` must be at least {FEWEST_ROUNDS}, not {rounds}")
    for name in options.keys() & LONG_RUNS:
        raise OptionError(
            "bad-option", f"`calibrate` has no option `{name}`", hint="it shares its rounds among `cores`"
        )
    if answer_of(method) in ("point", "beliefs"):
        message = f"`{method}` gives no draws from a posterior, so there is nothing to calibrate"
        raise OptionError("cannot-calibrate", message, hint="name another method, such as `laplace` or `gibbs`")
    model.program.need_functions("open_fit")
    if not observed(model.equations):
        hint = "declare it with `data`, and draw it with `~`"
        raise ModelError("cannot-calibrate", "the model observes no data that could be simulated", hint=hint)
    for equation in model.equations.equations:
        if isinstance(draw := equation.action, Draw) and not distribution(draw.value).draws_as_observed:
            message = f"`{draw.target.array}` is censored by a flag or to an interval, which cannot be simulated"
            raise ModelError("cannot-calibrate", message, equation.place, "state the limit, as in `upper=`")
    derived = {node.name.name for node in model.program.main.body if isinstance(node, nodes.DerivedData)}
    for comparison in model.equations.comparisons:
        if comparison.data in derived:
            message = f"`{comparison.data}` is derived from other data, which its simulator does not give"
            raise ModelError("cannot-calibrate", message, comparison.place, "give it as data of its own")


def _settled(model: Model, method: str | None, options: Mapping[str, Any]) -> str:
    """`auto` chooses once, so that every round tests the same method."""
    if method in (None, "auto"):
        return model.choice(options.keys() - {"target", "timeout"})[0]
    method_named(method, model.views.obstacle)
    return str(method)


def _positions(model: Model, names: str | Iterable[str] | None) -> dict[str, Ints]:
    variables = {name: each for name, each in model.variables.items() if each.role not in ("input", "observed")}
    if names is None:
        names = [name for name, each in variables.items() if each.role == "unknown"]
    positions = {}
    for name in [names] if isinstance(names, str) else names:
        if name not in variables:
            hint = did_you_mean(str(name), variables) or f"it has {', '.join(variables)}"
            raise OptionError("bad-option", f"the model has no unknown or derived value `{name}`", hint=hint)
        if size := Quantity.of(variables[name]).size:
            positions[name] = np.linspace(0, size - 1, min(size, MOST_ELEMENTS)).round().astype(np.int64)
    if not positions:
        raise ModelError("cannot-calibrate", "there are no unknowns to calibrate")
    return positions

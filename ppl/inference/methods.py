"""The methods, the view of a model that each needs, and the choice among them."""

import importlib
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from ppl.errors import Error, ModelError, Obstacle, OptionError, did_you_mean
from ppl.inference.protocols import Density
from ppl.results.posterior import Posterior

Obstacles = Callable[[str], Obstacle | None]  # why a model has no view of that name
Answer = Literal["exact", "chains", "weighed", "abc", "synthetic", "approximate", "beliefs", "point"]
LONG_RUNS = ("executor", "checkpoint", "resume")  # which reach a method through its `Run`
MOST_RETRIED = 50  # unknowns, beyond which a second method is not worth trying
DEAREST_TEMPERED = 5e4  # the cost of a density, which `smc` calls millions of times


@dataclass(frozen=True)
class Method:
    module: str  # imported only when it is used
    view: str
    answer: Answer  # which settles what may be done with its fits, and what a report says of them
    heeds: tuple[str, ...] = ()  # which of `LONG_RUNS` it can use
    function: str = "fit"

    @property
    def fit(self) -> Callable[..., Posterior]:
        function: Callable[..., Posterior] = getattr(
            importlib.import_module(f"ppl.inference.{self.module}"), self.function
        )
        return function

    def options(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.fit, eval_str=True).parameters
        return {name: each for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}


METHODS = {
    "exact": Method("exact.fit", "solution", "exact"),
    "nuts": Method("mcmc.nuts", "gradient", "chains"),
    "particle": Method("particle.fit", "filter", "chains"),
    "gibbs": Method("mcmc.gibbs", "conditionals", "chains"),
    "mh": Method("mcmc.mh", "density", "chains"),
    "bp": Method("bp.fit", "factors", "beliefs"),
    "vi": Method("vi.fit", "variational", "approximate"),
    "map": Method("point.estimate", "mode", "point", function="posterior_mode"),
    "mle": Method("point.estimate", "mode", "point", function="maximum_likelihood"),
    "em": Method("point.estimate", "smooth mode", "point", function="marginal_mode"),
    "laplace": Method("point.laplace", "smooth mode", "approximate"),
    "smc": Method("evidence.smc", "prior", "weighed"),
    "importance": Method("evidence.importance", "prior", "weighed"),
    "rejection": Method("evidence.rejection", "prior", "weighed"),
    "abc": Method("abc.sequential", "simulator", "abc", LONG_RUNS),
    "abc-rejection": Method("abc.rejection", "simulator", "abc", LONG_RUNS),
    "synthetic": Method("synthetic.fit", "summaries", "synthetic", ("executor",)),
}
# What `auto` tries, in order, and its reason where that is not just why the one before would not do.
PREFERRED = {
    "exact": "the posterior can be computed exactly",
    "nuts": "the model has a gradient in all that is sampled",
    "particle": "a chain that cannot be summed out is seen through noise",
    "gibbs": "the discrete unknowns cannot be summed out",
    "mh": None,
    "abc": None,
}


def choose(obstacles: Obstacles, options: Collection[str] = ()) -> tuple[str, str]:
    """The first that applies and takes these options, and why."""
    passed_over: list[Obstacle] = []
    lacking: list[str] = []
    for name, reason in PREFERRED.items():
        if obstacle := obstacles(METHODS[name].view):
            passed_over.append(obstacle)
        elif not options or METHODS[name].options().keys() >= set(options):
            return name, "it takes the options that were given" if lacking else reason or passed_over[-1].reason
        else:
            lacking.append(name)
    if lacking:  # the one with most of them will say which it lacks
        return max(lacking, key=lambda name: len(METHODS[name].options().keys() & set(options))), ""
    reasons = dict.fromkeys(each.reason for each in passed_over[-2:])
    raise ModelError("no-method", f"no method applies: {', and '.join(reasons)}", passed_over[-1].place)


def second_choice(
    first: Posterior, view: Density, obstacles: Obstacles, options: Collection[str]
) -> tuple[str, str] | None:
    """What `auto` tries next, and why, where its first fit has found out something that the equations did not show."""
    if first.diagnostics.get("jumps"):
        name, reason = "mh", "the density jumps, which defeated `nuts`"
    elif first.diagnostics.get("modes") and not first.diagnostics.get("aligned") and view.cost < DEAREST_TEMPERED:
        name, reason = "smc", "the posterior has separate modes, which chains cannot weigh"
    else:
        return None
    is_apt = view.size <= MOST_RETRIED and METHODS[name].options().keys() >= {*options}
    return (name, reason) if is_apt and not obstacles(METHODS[name].view) else None


def settles(second: Posterior, first: Posterior, view: Density) -> bool:
    """Whether that second fit may replace the first. Tempering can lose a narrow mode with no sign of it."""
    from ppl.inference.evidence.modes import misses_a_chain

    return not second.problems and (second.is_markov_chain or not misses_a_chain(second, first, view))


def method_named(name: object, obstacles: Obstacles) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise _unknown(name)
    if obstacle := obstacles(METHODS[name].view):
        others = [f"`{other}`" for other, method in METHODS.items() if not obstacles(method.view)]
        hint = ", or ".join(filter(None, [obstacle.cure, f"use {' or '.join(others)}" if others else None])) or None
        raise OptionError("no-method", f"`{name}` does not apply: {obstacle.reason}", obstacle.place, hint)
    return METHODS[name]


def answer_of(name: object) -> Answer | None:
    """None for a name that is no method of this release, as that of a saved fit may be."""
    return next((method.answer for own, method in METHODS.items() if own == name), None)


def _unknown(name: object) -> Error:
    listed = f"the methods are auto, {', '.join(METHODS)}"
    return OptionError("bad-option", f"unknown method `{name}`", hint=did_you_mean(str(name), METHODS) or listed)

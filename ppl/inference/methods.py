"""The methods, what each needs of a model, and the choice among them."""

import importlib
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ppl.errors import Error, ModelError, OptionError, did_you_mean
from ppl.passes.structure import Need, Obstacle
from ppl.results.posterior import Posterior

Obstacles = Callable[[Need], Obstacle | None]  # asked one need at a time, since some take work to settle


@dataclass(frozen=True)
class Method:
    module: str  # imported only when it is used
    needs: tuple[Need, ...]

    @property
    def fit(self) -> Callable[..., Posterior]:
        function: Callable[..., Posterior] = importlib.import_module(f"ppl.inference.{self.module}").fit
        return function

    def options(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.fit, eval_str=True).parameters
        return {name: each for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}

    def obstacle(self, obstacles: Obstacles) -> Obstacle | None:
        return next(filter(None, map(obstacles, self.needs)), None)


METHODS = {
    "exact": Method("exact.fit", ("solution",)),
    "nuts": Method("mcmc.nuts", ("density", "gradient")),
    "mh": Method("mcmc.mh", ("density",)),
    "vi": Method("vi.fit", ("density", "gradient")),
    "abc": Method("abc.sequential", ("simulator",)),
    "abc-rejection": Method("abc.rejection", ("simulator",)),
}
PLANNED = (
    "bp",
    "gibbs",
    "particle",
    "synthetic",
    "map",
    "mle",
    "em",
    "laplace",
    "rejection",
    "importance",
    "smc",
)
PREFERRED = ("nuts", "mh", "abc")


def choose(obstacles: Obstacles, options: Collection[str] = ()) -> tuple[str, str]:
    """The first that applies, and why the one before it did not. An option that `exact` lacks asks for a sampler."""
    if all(name in METHODS["exact"].options() for name in options) and not METHODS["exact"].obstacle(obstacles):
        return "exact", "the posterior can be computed exactly"
    reason = "every unknown is continuous, and the model has a gradient"
    for name in PREFERRED:
        if (obstacle := METHODS[name].obstacle(obstacles)) is None:
            return name, reason
        reasons, reason = f"{reason}, and {obstacle.reason}", obstacle.reason
    raise ModelError("no-method", f"no method applies: {reasons}", obstacle.place if obstacle else None)


def method_named(name: object, obstacles: Obstacles) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise _unknown(name)
    if obstacle := METHODS[name].obstacle(obstacles):
        others = [f"`{other}`" for other, method in METHODS.items() if not method.obstacle(obstacles)]
        hint = f"use {' or '.join(others)}" if others else None
        raise OptionError("no-method", f"`{name}` does not apply: {obstacle.reason}", obstacle.place, hint)
    return METHODS[name]


def _unknown(name: object) -> Error:
    listed = f"the methods are auto, {', '.join(METHODS)}"
    if name in PLANNED:
        return OptionError("not-implemented", f"the method `{name}` is not implemented yet", hint=listed)
    return OptionError("bad-option", f"unknown method `{name}`", hint=did_you_mean(str(name), METHODS) or listed)

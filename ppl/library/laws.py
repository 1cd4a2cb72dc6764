"""A distribution at its arguments: the checks round its density and its sampler."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ppl.errors import Place
from ppl.ir.expressions import INFINITY, ONE, Const, Expr, Fault, Law, Table, require, select
from ppl.ir.statements import Noise
from ppl.library.distribution import Distribution
from ppl.library.functions import is_finite, is_whole
from ppl.library.noise import Randomness

NameElement = Callable[[Sequence[float]], str]


def distribution(law: Law) -> Distribution:
    made: Distribution = law.family(*law.arguments)
    return made


def with_valid_arguments(law: Law, value: Expr) -> Expr:
    """The value, once each argument is seen to lie in its domain."""
    family: type[Distribution] = law.family
    whole, *places = law.places
    rule = Fault("outside-domain", lambda: f"in `{family.name}`, {family.joint_rule}", whole)
    value = require(rule, distribution(law).consistent(), value)
    for parameter, argument, place in reversed(list(zip(family.parameters, law.arguments, places, strict=True))):
        demand = f"`{parameter.name}` of `{family.name}` must be {parameter.domain.description}"
        fault = Fault("outside-domain", partial(_but_is, demand), place)
        value = require(fault, parameter.domain.holds(argument), value, *[argument][isinstance(argument, Table) :])
    return value


def _but_is(demand: str, found: float | None = None) -> str:
    return demand if found is None else f"{demand}, but is {found:.10g}"


def _support(law: Law, x: Expr) -> Iterator[tuple[Expr, str, Expr]]:
    """Each condition on a value, what it demands, and the bound that goes into those words."""
    support = distribution(law).support()
    yield is_finite(x), "finite", x
    if law.family.kind != "real":
        yield is_whole(x), "whole numbers", x
    if support.lower is not -INFINITY:
        yield x >= support.lower, "at least {:.10g}", support.lower
    if support.upper is not INFINITY:
        yield x <= support.upper, "at most {:.10g}", support.upper


def within_support(law: Law, x: Expr, value: Expr, index: Sequence[Expr], name: NameElement, place: Place) -> Expr:
    """The value, once `x`, the element at that index, is seen to lie in the support."""

    def describe(demand: str, found: float, bound: float, *at: float) -> str:
        return f"`{name(at)}` is {found:.10g}, but values of this `{law.family.name}` are {demand.format(bound)}"

    for condition, demand, bound in reversed(list(_support(law, x))):
        value = require(Fault("outside-support", partial(describe, demand), place), condition, value, x, bound, *index)
    return value


def log_density_anywhere(law: Law, x: Expr) -> Expr:
    """-inf outside the support, where a draw has a fault."""
    inside: Expr = ONE
    for condition, _, _ in _support(law, x):
        inside &= condition
    density = -INFINITY if inside is Const(0.0) else select(inside, distribution(law).log_density(x), -INFINITY)
    return with_valid_arguments(law, density)


def sample(law: Law) -> tuple[list[Noise], Expr]:
    random = Randomness(law.places[0])
    return random.scopes, distribution(law).sample(random)

"""A distribution at its arguments: the checks round its density and its sampler."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ppl.errors import Place
from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Fault, Law, Read, Reduce, Table, require, select
from ppl.ir.model import Kind
from ppl.ir.names import owner
from ppl.ir.rewriting import table
from ppl.ir.statements import Bind, Noise
from ppl.library.distribution import Distribution, Joint
from ppl.library.functions import is_finite, is_whole
from ppl.library.noise import Randomness, Search

NameElement = Callable[[Sequence[float]], str]


def distribution(law: Law) -> Distribution:
    made: Distribution = law.family(*law.arguments)
    return made


def kind_of(law: Law) -> Kind:
    """Not `law.family.kind`: a `Truncated` has the kind of what is inside it."""
    return distribution(law).kind


def element_name(array: str, index: Sequence[float]) -> str:
    return owner(array) + (f"[{', '.join(f'{each:.0f}' for each in index)}]" if index else "")


def tabulated(element: Callable[..., Expr], shape: Sequence[Expr]) -> Table:
    """A vector, or a matrix as a vector of rows."""
    return table(shape[0], lambda k: tabulated(partial(element, k), shape[1:]) if shape[1:] else element(k))


def with_valid_arguments(law: Law, value: Expr, drawn: Read | None = None) -> Expr:
    """The value, once each argument is seen to lie in its domain. One that is the `drawn` element's own names it."""
    family: type[Distribution] = law.family
    whole, *places = law.places
    rule = Fault("outside-domain", lambda: f"in `{family.name}`, {family.joint_rule}", whole)
    value = require(rule, distribution(law).consistent(), value)
    for parameter, argument, place in reversed(list(zip(family.parameters, law.arguments, places, strict=True))):
        if parameter.domain.is_law:
            value = _with_valid_laws(argument, value)
            continue
        demand = (
            f"`{parameter.domain.source or parameter.name}` of `{family.name}` must be {parameter.domain.description}"
        )
        describe, shown = partial(_but_is, demand), [argument][isinstance(argument, Table) :]
        if drawn is not None and shown and not argument.symbols.isdisjoint(drawn.symbols):
            describe, shown = partial(_but_for, demand, drawn.array), [argument, ZERO, *drawn.index]
        value = require(Fault("outside-domain", describe, place), parameter.domain.holds(argument), value, *shown)
    return value


def _with_valid_laws(laws: Expr, value: Expr) -> Expr:
    if isinstance(laws, Table):
        return Reduce("sum", laws.symbol, ZERO, laws.size, _with_valid_laws(laws.item, ZERO)) + value
    assert isinstance(laws, Law)
    return with_valid_arguments(laws, value)


def _but_is(demand: str, found: float | None = None) -> str:
    return demand if found is None else f"{demand}, but is {found:.10g}"


def _but_for(demand: str, array: str, found: float, _bound: float, *at: float) -> str:
    """It is shown what `within_support` shows, so that faults of both kinds are ranked by their index."""
    return f"{_but_is(demand, found)} for `{element_name(array, at)}`"


def _support(law: Distribution, x: Expr) -> Iterator[tuple[Expr, str, Expr]]:
    """Each condition on a value, what it demands, and the bound that goes into those words."""
    support = law.support()
    yield is_finite(x), "finite", x
    if law.kind != "real":
        yield is_whole(x), "whole numbers", x
    if support.lower is not -INFINITY:
        yield x >= support.lower, "at least {:.10g}", support.lower
    if support.upper is not INFINITY:
        yield x <= support.upper, "at most {:.10g}", support.upper


def within_support(law: Law, x: Expr, value: Expr, index: Sequence[Expr], name: NameElement, place: Place) -> Expr:
    """The value, once `x`, the element at that index, is seen to lie in the support."""

    def describe(demand: str, found: float, bound: float, *at: float) -> str:
        return f"`{name(at)}` is {found:.10g}, but values of this `{law.family.name}` are {demand.format(bound)}"

    for condition, demand, bound in reversed(list(_support(distribution(law), x))):
        fault = Fault("outside-support", partial(describe, demand), place, law.family.support_hint)
        value = require(fault, condition, value, x, bound, *index)
    return value


def within_demands(law: Law, x: Table, value: Expr, index: Sequence[Expr], name: NameElement, place: Place) -> Expr:
    """`within_support` for a vector or a matrix."""

    def describe(demand: str, *at: float) -> str:
        return f"`{name(at)}` must {demand}, as a value of `{law.family.name}`"

    joint = distribution(law)
    assert isinstance(joint, Joint)
    for condition, demand in reversed(list(joint.demands(x))):
        value = require(Fault("outside-support", partial(describe, demand), place), condition, value, *index)
    return value


def log_density_or_impossible(law: Distribution, x: Expr, *root: Expr) -> Expr:
    """-inf outside the support, where a draw has a fault."""
    inside: Expr = ONE
    if isinstance(law, Joint):
        assert isinstance(x, Table)
        for condition, _ in law.demands(x):
            inside &= condition
        return select(inside, law.joint_density(x, *(each for each in root if isinstance(each, Table))), -INFINITY)
    for condition, _, _ in _support(law, x):
        inside &= condition
    return -INFINITY if inside is ZERO else select(inside, law.log_density(x), -INFINITY)


def log_density_anywhere(law: Law, x: Expr, *root: Expr) -> Expr:
    return with_valid_arguments(law, log_density_or_impossible(distribution(law), x, *root))


def sample(law: Law) -> tuple[list[Noise | Bind | Search], Expr]:
    random = Randomness(law.places[0])
    return random.scopes, distribution(law).sample(random)

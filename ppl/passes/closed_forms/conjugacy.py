"""Recognises an unknown whose posterior, given everything else, is of the same family as its prior."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from ppl.errors import Unsuitable
from ppl.ir.expressions import ONE, ZERO, Expr, Law, Operand, Read, Select, Table, as_expr
from ppl.ir.names import called
from ppl.ir.rewriting import item, replaced, subexpressions, unchecked
from ppl.ir.statements import Add, Draw, Equation, Scope, When, operands
from ppl.library.categorical import Categorical
from ppl.library.discrete import Bernoulli, Binomial, Geometric, Poisson
from ppl.library.functions import square
from ppl.library.positive import Exponential, Gamma, GammaByScale
from ppl.library.real import Beta, Normal, Uniform
from ppl.library.simplex import Dirichlet, Multinomial
from ppl.passes.affine import NotAffine, affine, along, has_fixed_reach
from ppl.passes.draft import Draft
from ppl.passes.finishing.inline import inline

Family = Literal["beta", "gamma", "dirichlet", "normal"]
Rule = Callable[..., Sequence[Operand]]
Share = tuple[tuple[Scope, ...], Read, Sequence[Operand]]  # what is added to one element's parameters, and where

# The family of a prior, and its parameters from its arguments.
PRIORS: dict[type, tuple[Family, Rule]] = {
    Beta: ("beta", lambda a, b: (a, b)),
    Uniform: ("beta", lambda *_: (1, 1)),
    Gamma: ("gamma", lambda shape, rate: (shape, rate)),
    GammaByScale: ("gamma", lambda shape, scale: (shape, 1 / scale)),
    Exponential: ("gamma", lambda rate: (1, rate)),
    Normal: ("normal", lambda mean, sd: (mean / square(sd), 1 / square(sd))),
}
# What a value `x` adds to those parameters. The unknown is the last argument, and the rule gets the others.
LIKELIHOODS: dict[tuple[Family, type], Rule] = {
    ("beta", Bernoulli): lambda x: (x, 1 - x),
    ("beta", Binomial): lambda x, n: (x, n - x),
    ("beta", Geometric): lambda x: (1, x),
    ("gamma", Poisson): lambda x: (x, 1),
    ("gamma", Exponential): lambda x: (1, x),
    ("gamma", Gamma): lambda x, shape: (shape, x),
}


@dataclass(frozen=True)
class Conjugate:
    """`equations` add up the posterior's parameters. They read whatever the unknown's neighbours read, but not it."""

    name: str
    family: Family
    parameters: str  # an array with one more axis than the unknown, in front. It is zero where nothing is drawn
    equations: tuple[Equation, ...]


def prior_family(law: Law) -> Family | None:
    if law.family is Dirichlet:
        return "dirichlet"
    if law.family not in PRIORS or (law.family is Uniform and law.arguments != (ZERO, ONE)):
        return None
    return PRIORS[law.family][0]


def conjugate(name: str, draft: Draft, rivals: Set[str] = frozenset()) -> Conjugate:
    """The draft must include the observations. A normal may share no mean with its `rivals`. Raises `Unsuitable`."""
    tainted = _carriers(name, draft)
    equations = inline(draft, always=tainted).equations
    priors = [each for each in equations if each.defines == name]
    families = {prior_family(each.action.value) if isinstance(each.action, Draw) else None for each in priors}
    family = families.pop()
    if families or family is None:
        raise Unsuitable(f"{called(name)} has no one conjugate prior", priors[-1].place)
    parameters = draft.temporary("parameters", (1 if family == "dirichlet" else 2, *draft.shapes[name]))

    def adding(equation: Equation) -> Iterator[Equation]:
        if not isinstance(draw := equation.action, Draw) or not has_fixed_reach(equation, draw.target.index, tainted):
            raise NotAffine
        if family == "dirichlet":
            shares = _counts(equation, draw, name, draft.shapes[name][-1])
        elif draw.target.array == name:
            shares = _prior(draw)
        else:
            shares = _readings(draw, name, rivals) if family == "normal" else _likelihood(draw, family, name)
        for scopes, element, amounts in shares:
            for position, amount in enumerate(amounts):
                action = Add(Read(parameters, (as_expr(position), *element.index)), as_expr(amount))
                yield Equation((*equation.scopes, *scopes), action, equation.place)

    sums: list[Equation] = []
    for equation in equations:
        is_neighbour = equation.defines not in tainted and not equation.reads.isdisjoint(tainted)
        if is_neighbour or equation.defines == name:
            try:
                added = list(adding(equation))
                if any(not each.reads.isdisjoint(tainted) for each in added) or equation.reads & (tainted - {name}):
                    raise NotAffine
            except NotAffine:
                what = called(equation.defines) if equation.defines else "a condition"
                raise Unsuitable(f"{what} is not conjugate to {called(name)}", equation.place) from None
            sums += added
    return Conjugate(name, family, parameters, tuple(sums))


def _carriers(name: str, draft: Draft) -> set[str]:
    """The unknown, and what is derived from it with no draw between."""
    drawn = {each.defines for each in draft.equations if isinstance(each.action, Draw)}
    return draft.with_equations(each for each in draft.equations if each.defines not in drawn).dependents([name])


def _prior(draw: Draw) -> Iterator[Share]:
    yield (), draw.target, PRIORS[draw.value.family][1](*draw.value.arguments)


def _likelihood(draw: Draw, family: Family, name: str) -> Iterator[Share]:
    if (family, draw.value.family) not in LIKELIHOODS:
        raise NotAffine
    *others, unknown = draw.value.arguments
    if any(name in each.arrays for each in others):
        raise NotAffine
    first, second = LIKELIHOODS[family, draw.value.family](draw.target, *others)
    for scopes, element, constant, coefficient in _uses(unknown, name):
        if family == "gamma" and constant is ZERO:
            yield scopes, element, (first, coefficient * second)
        elif family == "beta" and (constant, coefficient) in ((ZERO, ONE), (ONE, -ONE)):
            yield scopes, element, (first, second) if coefficient is ONE else (second, first)
        else:
            raise NotAffine


def _readings(draw: Draw, name: str, rivals: Set[str]) -> Iterator[Share]:
    """For a normal, whose parameters are its precision times its mean, and its precision."""
    if draw.value.family is not Normal:
        raise NotAffine
    mean, sd = draw.value.arguments
    if name in sd.arrays:
        raise NotAffine
    for scopes, element, constant, slope in _uses(mean, name):
        if (constant.arrays | slope.arrays) & rivals:
            raise NotAffine
        yield scopes, element, (slope * (draw.target - constant) / square(sd), square(slope) / square(sd))


def _counts(equation: Equation, draw: Draw, name: str, categories: int) -> Iterator[Share]:
    """For a Dirichlet, whose every use must be of one whole vector along its last axis."""
    law, vector = draw.value, draw.value.arguments[-1]
    if not isinstance(vector, Table) or vector.size is not as_expr(categories):
        raise NotAffine
    if draw.target.array == name:
        if unchecked(draw.target.index[-1]) is not along(equation).symbol:
            raise NotAffine
        yield (), draw.target, [item(vector, along(equation).symbol)]
        return
    if law.family not in (Categorical, Multinomial) or any(name in each.arrays for each in law.arguments[:-1]):
        raise NotAffine
    category, count = (draw.target, ONE) if law.family is Categorical else (along(equation).symbol, draw.target)
    for guards, element, constant, coefficient in _uses(vector.item, name):
        *row, last = element.index
        choosing = [*row, *(each for guard in guards for each in operands(guard))]
        is_whole = unchecked(last) is vector.symbol and all(vector.symbol not in each.symbols for each in choosing)
        if not is_whole or (constant, coefficient) != (ZERO, ONE):
            raise NotAffine
        yield guards, Read(name, (*row, category)), [count]


def _uses(argument: Expr, name: str) -> Iterator[tuple[tuple[Scope, ...], Read, Expr, Expr]]:
    """In each case that reads the unknown: its guards, and the argument as `constant + coefficient * element`."""
    nodes = reversed(list(subexpressions(argument)))
    choice = next((node for node in nodes if isinstance(node, Select) and name in node.arrays), None)
    if choice is not None and choice.symbols <= argument.symbols and name not in choice.condition.arrays:
        for condition, branch in (choice.condition, choice.then), (~choice.condition, choice.otherwise):
            for guards, element, constant, coefficient in _uses(replaced(argument, {choice: branch}), name):
                yield (When(condition), *guards), element, constant, coefficient
        return
    form = affine(argument, {name})
    for (scopes, element), coefficient in form.terms.items():
        if scopes or len(form.terms) > 1:
            raise NotAffine
        yield (), element, unchecked(form.constant), coefficient

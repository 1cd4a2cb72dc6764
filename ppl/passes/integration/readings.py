"""Finding the data through which a normal unknown is seen, and editing the model round them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ppl.arrays import Floats
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import ONE, ZERO, Expr, Fault, Law, Read
from ppl.ir.model import Equations, Variable
from ppl.ir.names import WHITE, owner, part_name
from ppl.ir.procedures import flat_position, invocation, result
from ppl.ir.rewriting import rewrite, substitute, unchecked
from ppl.ir.statements import Check, Draw, Equation, For, Let, Procedure, Scope, loop_symbols, loop_to
from ppl.library import linear_algebra
from ppl.library.laws import distribution, with_valid_arguments
from ppl.library.real import Normal
from ppl.passes.affine import NotAffine, affine
from ppl.passes.plan import Plan

Formula = Callable[..., Expr]


@dataclass(frozen=True)
class Readings:
    """Each `datum` is `offset`, plus `gain` times `element` summed over `inner`, plus normal noise."""

    equation: Equation
    datum: Read
    offset: Expr
    gain: Expr
    element: Read
    inner: tuple[Scope, ...]
    noise: Expr


def readings_of(name: str, plan: Plan) -> Readings | None:
    """None unless they are all in the fit that depends on this unknown."""
    model = plan.model
    moving, predicted = computed_from(model.equations, [name]), {*map(owner, plan.predicted)} - model.given.keys()
    draws = [each for each in model.equations if isinstance(each.action, Draw) and each.defines in moving]
    if len(draws) != 1 or draws[0].reads & moving:
        return None
    match [each for each in model.equations if each.reads & moving and each.defines not in moving | predicted]:
        case [Equation(scopes, Draw(datum, Law(family, (mean, noise)) as law)) as equation] if (
            family is Normal
            and datum.array in model.given
            and datum.array not in plan.sampled
            and noise.arrays.isdisjoint(moving)
            and all(isinstance(each, For) for each in scopes)
            and sum(each.defines == datum.array for each in model.equations) == 1
        ):
            try:
                line = affine(written_out(mean, moving - {name}, model), moving)
            except NotAffine:
                return None
            for (inner, element), gain in line.terms.items():
                if len(line.terms) == 1 and element.array == name:
                    noise = with_valid_arguments(law.with_children(ZERO, noise), noise)
                    return Readings(equation, datum, line.constant, gain, element, inner, noise)
    return None


def whole_loops(scopes: Sequence[Scope], element: Read, model: Equations) -> bool:
    """Whether they are just one loop over each axis of its array."""
    loops = [each for each in scopes if isinstance(each, For) and each.start is ZERO]
    is_plain = tuple(map(unchecked, element.index)) == tuple(loop_symbols(loops)) and len(loops) == len(scopes)
    return is_plain and tuple(each.passes for each in loops) == model.variables[element.array].shape


def written_out(value: Expr, arrays: set[str], model: Equations) -> Expr:
    """With those of these arrays that one formula defines replaced by it."""

    def expand(node: Expr) -> Expr:
        if isinstance(node, Read) and node.array in arrays and not model.variables[node.array].mutable:
            match [each for each in model.equations if each.defines == node.array]:
                case [Equation(scopes, Let(target, formula))] if whole_loops(scopes, target, model):
                    at = dict(zip(loop_symbols(scopes), node.index, strict=True))
                    return written_out(substitute(formula, at), arrays - {node.array}, model)
        return node

    return rewrite(value, expand)


class Edit:
    """A model in the making."""

    def __init__(self, model: Equations) -> None:
        self._model, self.equations = model, list(model.equations)
        self._variables, self._given = dict(model.variables), dict(model.given)

    @property
    def model(self) -> Equations:
        return replace(self._model, variables=self._variables, equations=tuple(self.equations), given=self._given)

    def array(self, name: str, shape: Sequence[int], values: Floats | None = None) -> Callable[..., Read]:
        """A part of a variable, named as `f@stem`."""
        place = self._variables[owner(name)].place
        self._variables[name] = Variable(name, "real", tuple(shape), (None,) * len(shape), "hidden", place)
        if values is not None:
            self._variables[name], self._given[name] = replace(self._variables[name], role="input"), values
        return lambda *at: Read(name, at)

    def define(self, name: str, shape: Sequence[int], value: Formula | None = None) -> Formula:
        """With no value, it is standard normal."""
        element = self.array(name, shape)
        self.fill(shape, element, value)
        return element

    def fill(self, shape: Sequence[int], element: Callable[..., Read], value: Formula | None) -> None:
        at = loop_symbols(loops := tuple(loop_to(size, "k") for size in shape))
        place = self._variables[element(*at).array].place
        action = Let(element(*at), value(*at)) if value else Draw(element(*at), Law(Normal, (ZERO, ONE), (place,) * 3))
        self.equations.append(Equation(loops, action, place))

    def call(self, name: str, procedure: Procedure, shape: Sequence[int], *arguments: Expr) -> Formula:
        """The elements of the result."""
        store, place = self.array(name, [math.prod(shape) + 1]), self._variables[name].place

        def describe(status: float) -> str:
            return f"the covariance of `{owner(name)}` is not {linear_algebra.lacking(status)}"

        fault = Fault("bad-matrix", describe, place, linear_algebra.ADD_TO_DIAGONAL)
        scopes, action = invocation(procedure, arguments, math.prod(shape), fault, store)
        self.equations.append(Equation(scopes, action, place))
        return lambda *at: result(scopes[0], store, flat_position(shape, at))

    def drop(self, prior: Equation, law: Expr) -> None:
        """The draw goes, with all that depends on it, but the arguments of this law must still be valid."""
        draw = prior.action
        assert isinstance(draw, Draw) and isinstance(law, Law)
        gone = computed_from(self.equations, [draw.target.array])
        self.equations = [each for each in self.equations if each.defines not in gone and each.reads.isdisjoint(gone)]
        scopes = tuple(each for each in prior.scopes if isinstance(each, For) and each.symbol in draw.value.symbols)
        self.equations.append(Equation(scopes, Check(with_valid_arguments(law, ZERO)), prior.place))

    def guess(self, prior: Equation) -> Formula:
        """A draw from the prior, in place of the unknown's own. Its coordinates are standard normal."""
        draw = prior.action
        assert isinstance(draw, Draw)
        name, index, law = draw.target.array, draw.target.index, distribution(draw.value)
        guess = self.array(part_name(name, "guess"), shape := self._variables[name].shape)
        action: Let | Draw = Draw(guess(*index), draw.value)
        if isinstance(law, Normal):
            action = Let(guess(*index), law.mu + law.sigma * self.define(part_name(name, WHITE), shape)(*index))
        self.equations.remove(prior)
        self.equations.append(replace(prior, action=action))
        return guess

    def correct(self, prior: Equation, value: Formula) -> None:
        draw = prior.action
        assert isinstance(draw, Draw)
        self.equations.append(replace(prior, action=Let(draw.target, value(*draw.target.index))))

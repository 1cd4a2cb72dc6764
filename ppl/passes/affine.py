"""An expression as a constant plus multiples of the elements of some arrays."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from functools import cache

from ppl.ir.expressions import (
    ONE,
    ZERO,
    Apply,
    Expr,
    Read,
    Reduce,
    Require,
    Select,
    add,
    divide,
    multiply,
    negate,
    require,
    select,
    subtract,
)
from ppl.ir.statements import Equation, For, Scope, When, operands

Term = tuple[tuple[Scope, ...], Read]  # an element, summed over every point of those scopes


class NotAffine(Exception):
    pass


@dataclass(frozen=True)
class Affine:
    """The constant, the coefficients, the scopes and the indices are all free of the arrays."""

    constant: Expr
    terms: Mapping[Term, Expr] = field(default_factory=dict)

    def mapped(self, linear: Callable[[Expr], Expr]) -> "Affine":
        constant = ZERO if self.constant is ZERO else linear(self.constant)
        return Affine(constant, {term: linear(coefficient) for term, coefficient in self.terms.items()})

    def under(self, scope: Scope) -> dict[Term, Expr]:
        return {((scope, *scopes), read): coefficient for (scopes, read), coefficient in self.terms.items()}

    def __add__(self, other: "Affine") -> "Affine":
        summed = {term: self.terms.get(term, ZERO) + coefficient for term, coefficient in other.terms.items()}
        return Affine(self.constant + other.constant, {**self.terms, **summed})


def affine(root: Expr, arrays: Set[str]) -> Affine:
    """Raises `NotAffine` unless the very form of the expression shows that it is."""

    def is_fixed(*nodes: Expr) -> bool:
        return all(node.arrays.isdisjoint(arrays) for node in nodes)

    @cache
    def visit(node: Expr) -> Affine:
        match node:
            case _ if is_fixed(node):
                return Affine(node)
            case Read(_, index) if is_fixed(*index):
                return Affine(ZERO, {((), node): ONE})
            case Apply(primitive, (a,)) if primitive is negate:
                return visit(a).mapped(negate)
            case Apply(primitive, (a, b)) if primitive in (add, subtract):
                return visit(a) + (visit(b) if primitive is add else visit(b).mapped(negate))
            case Apply(primitive, (a, b)) if primitive in (multiply, divide) and is_fixed(b):
                return visit(a).mapped(lambda each: primitive(each, b))
            case Apply(primitive, (a, b)) if primitive is multiply and is_fixed(a):
                return visit(b).mapped(lambda each: a * each)
            case Select(condition, then, otherwise) if is_fixed(condition):
                first, second = visit(then), visit(otherwise)
                same = first.constant is second.constant is ZERO
                constant = ZERO if same else select(condition, first.constant, second.constant)
                return Affine(constant, first.under(When(condition)) | second.under(When(~condition)))
            case Reduce("sum", symbol, start, stop, body) if is_fixed(start, stop):
                inner = visit(body)
                constant = ZERO if inner.constant is ZERO else node.with_children(start, stop, inner.constant)
                return Affine(constant, inner.under(For(symbol, start, stop)))
            case Require(fault, condition, value, shown) if is_fixed(condition, *shown):
                inner = visit(value)
                return Affine(require(fault, condition, inner.constant, *shown), inner.terms)
        raise NotAffine

    return visit(root)


def has_fixed_reach(equation: Equation, index: tuple[Expr, ...], arrays: Set[str]) -> bool:
    """Whether the arrays have no say in where an equation applies."""
    deciding = [*index, *(each for scope in equation.scopes for each in operands(scope))]
    is_plain = all(isinstance(scope, For | When) for scope in equation.scopes)
    return is_plain and all(each.arrays.isdisjoint(arrays) for each in deciding)


def along(equation: Equation) -> For:
    """The loop of a vector's draw that runs along one value."""
    return next(scope for scope in reversed(equation.scopes) if isinstance(scope, For))

"""Recognises a linear Gaussian model by its form. Nothing here looks at a number."""

from collections.abc import Iterable, Set
from dataclasses import dataclass

from ppl.ir.expressions import INFINITY, Expr, Law, Read
from ppl.ir.statements import Draw, Equation, Let, target_of
from ppl.library.real import Flat, Normal
from ppl.passes.affine import Affine, NotAffine, affine, has_fixed_reach
from ppl.passes.structure import Unsuitable, called


@dataclass(frozen=True)
class Definition:
    equation: Equation
    target: Read
    value: Affine


@dataclass(frozen=True)
class Residual:
    """A value less its mean, which is normal about zero."""

    equation: Equation
    value: Affine
    sigma: Expr


@dataclass(frozen=True)
class LinearModel:
    unknowns: tuple[tuple[Equation, Draw], ...]
    definitions: tuple[Definition, ...]
    residuals: tuple[Residual, ...]


def is_gaussian(law: Law) -> bool:
    return law.family is Normal or (law.family is Flat and law.arguments == (-INFINITY, INFINITY))


def linear_model(equations: Iterable[Equation], random: Set[str]) -> LinearModel:
    """Of these draws and definitions, where the arrays that are not `random` are known. Raises `Unsuitable`."""
    unknowns, definitions, residuals = [], [], []
    for equation in equations:
        target = target_of(equation.action)
        if target is None:
            raise Unsuitable("an `observe` or a `factor` depends on a normal unknown", equation.place)
        name = called(target.array)
        if not has_fixed_reach(equation, target.index, random):
            raise Unsuitable(f"{name} is not linear in the unknowns", equation.place)
        match equation.action:
            case Let(_, value):
                definitions.append(Definition(equation, target, _linear(value, random, name, equation)))
            case Draw(_, law) as draw if is_gaussian(law):
                unknowns += [(equation, draw)] if target.array in random else []
                if law.family is Normal:
                    mean, sigma = law.arguments
                    if not sigma.arrays.isdisjoint(random):
                        raise Unsuitable(f"the scale of {name} is unknown", equation.place)
                    value = _linear(target - mean, random, f"the mean of {name}", equation)
                    residuals.append(Residual(equation, value, sigma))
            case _:
                raise Unsuitable(f"{name} depends on normal unknowns, and is not normal itself", equation.place)
    return LinearModel(tuple(unknowns), tuple(definitions), tuple(residuals))


def _linear(value: Expr, random: Set[str], what: str, equation: Equation) -> Affine:
    try:
        return affine(value, random)
    except NotAffine:
        raise Unsuitable(f"{what} is not linear in the unknowns", equation.place) from None

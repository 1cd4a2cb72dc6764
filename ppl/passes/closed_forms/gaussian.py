"""Recognises a linear Gaussian model by its form. Nothing here looks at a number."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, replace

from ppl.errors import Unsuitable
from ppl.ir.expressions import INFINITY, ZERO, Expr, Law, Read, Table, fresh
from ppl.ir.names import called
from ppl.ir.rewriting import item
from ppl.ir.statements import Draw, Equation, For, Let, When, target_of
from ppl.library.laws import distribution
from ppl.library.multivariate import MvNormal, MvNormalByFactor, MvNormalByPrecision, entry
from ppl.library.real import Flat, Normal
from ppl.passes.affine import Affine, NotAffine, affine, along, has_fixed_reach

VECTORS = (MvNormal, MvNormalByFactor, MvNormalByPrecision)


@dataclass(frozen=True)
class Definition:
    equation: Equation
    target: Read
    value: Affine


@dataclass(frozen=True)
class Residual:
    """A value less its mean. A triangular matrix of weights turns those of one draw into standard normals."""

    equation: Equation
    value: Affine
    weight: Expr
    neighbours: tuple[For, ...] = ()  # the loop over the residuals that each row of weights takes in
    shift: Expr = ZERO  # how far along the vector that neighbour lies


@dataclass(frozen=True)
class LinearModel:
    unknowns: tuple[tuple[Equation, Draw], ...]
    definitions: tuple[Definition, ...]
    residuals: tuple[Residual, ...]


def is_gaussian(law: Law) -> bool:
    return law.family in (Normal, *VECTORS) or (law.family is Flat and law.arguments == (-INFINITY, INFINITY))


def linear_model(equations: Iterable[Equation], random: Set[str]) -> LinearModel:
    """Of these draws and definitions, where the arrays that are not `random` are known. Raises `Unsuitable`."""
    unknowns, definitions, residuals = [], [], []
    for equation in sorted(equations, key=lambda each: isinstance(each.action, Let)):  # a draw gives the better reason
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
                if law.family is not Flat:
                    residuals.append(_residual(equation, draw, random))
            case _:
                raise Unsuitable(f"{name} depends on normal unknowns, and is not normal itself", equation.place)
    return LinearModel(tuple(unknowns), tuple(definitions), tuple(residuals))


def is_part_of_a_vector(equation: Equation) -> bool:
    """Conditioning splits the draw of a vector with empty cells in two, by a guard inside its last loop."""
    draw = equation.action
    return isinstance(draw, Draw) and draw.value.family in VECTORS and isinstance(equation.scopes[-1], When)


def _residual(equation: Equation, draw: Draw, random: Set[str]) -> Residual:
    """For the empty cells of a vector it is that of the whole vector."""
    name, (mean, *scales) = called(draw.target.array), draw.value.arguments
    if any(not each.arrays.isdisjoint(random) for each in scales):
        raise Unsuitable(f"the scale of {name} is unknown", equation.place)
    if not isinstance(mean, Table):
        return Residual(equation, _linear(draw.target - mean, random, f"the mean of {name}", equation), 1 / scales[0])
    whole = replace(equation, scopes=equation.scopes[:-1]) if is_part_of_a_vector(equation) else equation
    law, i, j = distribution(draw.value), along(equation).symbol, fresh("j")
    value = _linear(draw.target - item(mean, i), random, f"the mean of {name}", equation)
    if isinstance(law, MvNormalByPrecision):
        return Residual(whole, value, entry(law.root, j, i), (For(j, i, mean.size),), j - i)
    assert isinstance(law, MvNormal | MvNormalByFactor)
    return Residual(whole, value, entry(law.inverse, i, j), (For(j, ZERO, i + 1),), j - i)


def _linear(value: Expr, random: Set[str], what: str, equation: Equation) -> Affine:
    try:
        return affine(value, random)
    except NotAffine:
        raise Unsuitable(f"{what} is not linear in the unknowns", equation.place) from None

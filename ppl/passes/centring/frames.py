"""Finding the draws that are a location plus a scale times standard noise, whichever way they were written."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ppl.ir.expressions import ONE, ZERO, Apply, Const, Expr, Law, Read, Reduce, Symbol, add, multiply, subtract
from ppl.ir.rewriting import substitute, unchecked
from ppl.ir.statements import Draw, Equation, For, Let
from ppl.library import positive, real
from ppl.library.functions import exp, log
from ppl.library.laws import distribution
from ppl.passes.draft import Draft
from ppl.passes.layout import layout_of
from ppl.passes.masks import draws


@dataclass(frozen=True)
class Frame:
    """The quantity that the data bear on is `location + scale * z`. The draw is that, its exponential, or `z`."""

    location: Expr
    scale: Expr
    log_density: Callable[[Expr], Expr]  # of z
    drawn: Literal["value", "exponential", "noise"] = "value"


def frames(draft: Draft) -> dict[str, dict[Draw, Frame]]:
    """For each array with a location or a scale that depends on unknowns, all continuous, the draws that have one."""
    unknowns = layout_of(draft).arrays
    varying = draft.dependents(unknowns)
    barred = draft.dependents(name for name, free in unknowns.items() if free.discrete.any())
    found: dict[str, dict[Draw, Frame]] = defaultdict(dict)
    taken: set[Equation] = set()
    for equation, draw in draws(draft, unknowns):
        if not draft.known.is_certain(equation.scopes):
            barred.add(draw.target.array)
        elif frame := _of_law(draw.value):
            if (frame.location, frame.scale, frame.drawn) == (ZERO, ONE, "value"):
                frame = _of_noise(equation, frame, draft, taken) or frame
            found[draw.target.array][draw] = frame

    def is_movable(name: str) -> bool:
        reads = {array for each in found[name].values() for array in each.location.arrays | each.scale.arrays}
        return not varying.isdisjoint(reads) and barred.isdisjoint({name, *reads})

    return {name: found[name] for name in filter(is_movable, found)}


def _of_law(law: Law) -> Frame | None:
    family, arguments = law.family, law.arguments
    if family in (real.Normal, real.StudentT, real.Cauchy, real.Laplace, real.Logistic, real.Gumbel):
        *shape, location, scale = arguments
        return Frame(location, scale, distribution(law.with_children(*shape, ZERO, ONE)).log_density)
    if family is positive.LogNormal:
        return Frame(arguments[0], arguments[1], real.Normal(ZERO, ONE).log_density, "exponential")
    if family in (positive.HalfNormal, positive.HalfCauchy, positive.HalfStudentT):
        standard = distribution(law.with_children(*arguments[:-1], ONE))
        return Frame(log(arguments[-1]), ONE, lambda z: standard.log_density(exp(z)) + z, "exponential")
    return None


def _of_noise(equation: Equation, standard: Frame, draft: Draft, taken: set[Equation]) -> Frame | None:
    """Where one definition alone reads the noise, as in `mu + tau * z`, `mu + L @ z` and the parts of an `MvNormal`.

    A definition serves one array, since two that were each measured from the other would make a cycle.
    """
    assert isinstance(equation.action, Draw)
    own = _unchecked(equation.action.target)
    readers = [each for each in draft.equations if own.array in each.reads]
    if len(readers) != 1 or not isinstance(let := readers[0].action, Let) or readers[0] in taken:
        return None
    shape, defined = draft.shapes[own.array], _unchecked(let.target)
    if not (_covers(equation, own, shape) and _covers(readers[0], defined, shape)):
        return None
    if not draft.dependents([own.array]).isdisjoint(readers[0].reads - {own.array}):
        return None
    renamed = {symbol: at for symbol, at in zip(defined.index, own.index, strict=True) if isinstance(symbol, Symbol)}
    if (parts := _affine(substitute(let.value, renamed), own, shape)) is None:
        return None
    taken.add(readers[0])
    return replace(standard, location=parts[0], scale=parts[1], drawn="noise")


def _unchecked(element: Read) -> Read:
    return element.with_children(*map(unchecked, element.index))


def _covers(equation: Equation, target: Read, shape: tuple[int, ...]) -> bool:
    """Whether its scopes are just one loop along each axis of that shape."""
    loops = [(each.symbol, each.start, each.stop) if isinstance(each, For) else None for each in equation.scopes]
    return len(shape) == len(target.index) and loops == [
        (at, ZERO, Const(float(size))) for at, size in zip(target.index, shape, strict=True)
    ]


def _affine(node: Expr, own: Read, shape: tuple[int, ...]) -> tuple[Expr, Expr] | None:
    """The node as `a + b * own`. A sum along the last axis counts as triangular: `a` has only the earlier terms."""
    if own.array not in node.arrays:
        return node, ZERO
    match node:
        case Read() if unchecked(node) is own:
            return ZERO, ONE
        case Apply(primitive, (left, right)) if primitive in (add, subtract):
            if (first := _affine(left, own, shape)) and (second := _affine(right, own, shape)):
                return primitive(first[0], second[0]), primitive(first[1], second[1])
        case Apply(primitive, (left, right)) if primitive is multiply:
            factor, other = (right, left) if own.array in left.arrays else (left, right)
            if own.array not in factor.arrays and (parts := _affine(other, own, shape)):
                return ZERO if parts[0] is ZERO else factor * parts[0], factor * parts[1]
        case Reduce("sum", symbol, start, stop, body) if start is ZERO and shape:
            *leading, last = own.index
            reaches = stop is last + 1 or stop is Const(float(shape[-1]))
            if reaches and (parts := _affine(body, Read(own.array, (*leading, symbol)), ())):
                return Reduce("sum", symbol, start, last, body), substitute(parts[1], {symbol: last})
    return None

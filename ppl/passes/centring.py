"""Rewriting location-scale draws in the form that suits their data, anywhere from centred to non-centred.

Let the rest of the model bear on an element like one reading, with some precision. Given its location and scale, the
element is then about normal with a known mean and width, and the new unknown is its offset from that mean in those
widths (Papaspiliopoulos, Roberts and Sköld 2003). No precision gives the non-centred form, and a great one the centred.
Any readings give the same posterior: good ones only make it easier to sample.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Floats
from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Law, Read, fresh_name
from ppl.ir.model import Equations, Variable
from ppl.ir.statements import Action, Draw, Equation, Factor, Let, Routine
from ppl.library import positive, real
from ppl.library.functions import exp, log, sqrt, square
from ppl.library.laws import distribution, with_valid_arguments
from ppl.passes import density
from ppl.passes.layout import layout_of
from ppl.passes.masks import draws
from ppl.passes.pipeline import finish
from ppl.passes.plan import Plan

SURVEYED = ("location", "scale", "slope")
STEP = 1e-4  # of a central difference, in scales


@dataclass(frozen=True)
class Readings:
    """One for each free element of an array."""

    values: Floats
    precisions: Floats

    def conditional(self, locations: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The means and widths that offsets are measured by."""
        widths = scales / np.sqrt(1 + self.precisions * scales**2)
        return locations + self.precisions * widths**2 * (self.values - locations), widths


@dataclass(frozen=True)
class _Frame:
    """On the unconstrained scale, a draw is `location + scale * z`."""

    location: Expr
    scale: Expr
    log_density: Callable[[Expr], Expr]  # of z
    logged: bool = False  # that scale is the log of the natural one


def _frame(law: Law) -> _Frame | None:
    family, arguments = law.family, law.arguments
    if family in (real.Normal, real.StudentT, real.Cauchy, real.Laplace, real.Logistic, real.Gumbel):
        *shape, location, scale = arguments
        return _Frame(location, scale, distribution(law.with_children(*shape, ZERO, ONE)).log_density)
    if family is positive.LogNormal:
        return _Frame(arguments[0], arguments[1], real.Normal(ZERO, ONE).log_density, logged=True)
    if family in (positive.HalfNormal, positive.HalfCauchy, positive.HalfStudentT):
        standard = distribution(law.with_children(*arguments[:-1], ONE))
        return _Frame(log(arguments[-1]), ONE, lambda z: standard.log_density(exp(z)) + z, logged=True)
    return None


def candidates(plan: Plan) -> list[str]:
    """The arrays that have a draw whose location or scale depends on unknowns, all of them continuous."""
    model, layout, draft = plan.model, plan.layout, plan.conditioned().draft
    every = layout_of(draft).arrays
    varying = draft.dependents(every)
    jumping = draft.dependents(name for name, free in every.items() if free.discrete.any())
    found, barred = set(), jumping | model.given.keys()
    for equation, draw in draws(draft.with_equations(model.equations), layout.arrays):
        if not draft.known.is_certain(equation.scopes) or distribution(draw.value).rank:
            barred.add(draw.target.array)
        if (frame := _frame(draw.value)) and not varying.isdisjoint(frame.location.arrays | frame.scale.arrays):
            found.add(draw.target.array)
    return [name for name in layout.arrays if name in found - barred]


def survey(plan: Plan, names: list[str]) -> Routine:
    """The unconstrained vector -> for each of these arrays, its locations, its scales and the slopes of its prior."""
    outputs = {name: [fresh_name(each) for each in SURVEYED] for name in names}

    def surveyed(draw: Draw) -> Iterator[Action]:
        yield draw
        if frame := _frame(draw.value):
            z = ((log(draw.target) if frame.logged else draw.target) - frame.location) / frame.scale
            slope = (frame.log_density(z + STEP) - frame.log_density(z - STEP)) / (2 * STEP * frame.scale)
            for output, value in zip(outputs[draw.target.array], (frame.location, frame.scale, slope), strict=True):
                yield Let(Read(output, draw.target.index), value)

    model = _rewritten(plan.model, outputs, surveyed)
    return giving(replace(plan, model=model), [each for name in names for each in outputs[name]])


def recentre(plan: Plan, readings: Mapping[str, Readings]) -> tuple[Plan, list[str]]:
    """A plan in whose vector each offset takes its element's place, and an array for each one that is rewritten.

    Those hold the entries of the old vector, and are undefined where the new vector has the same entry.
    """
    added = {name: [f"{name}@{each}" for each in ("offset", "entry", "share", "rest")] for name in readings}
    tables = {name: (fresh_name("reading"), fresh_name("precision")) for name in readings}

    def recentred(draw: Draw) -> Iterator[Action]:
        law, target = draw.value, draw.target
        offset, entry, share, rest = (Read(each, target.index) for each in added[target.array])
        if (frame := _frame(law)) is None:
            yield from (Draw(offset, law), Let(target, offset))
            return
        reading, precision = (Read(each, target.index) for each in tables[target.array])
        yield Draw(offset, Law(real.Flat, (-INFINITY, INFINITY), law.places[:1] * 3))
        yield Let(share, 1 / sqrt(1 + precision * square(frame.scale)))  # the width as a share of the scale
        pull = precision * frame.scale * share
        # Along a walk only the location waits for the step before, so the rest is kept out of that scan.
        yield Let(rest, frame.scale * share * (offset + pull * reading))
        value = square(share) * frame.location + rest
        yield Let(target, exp(value) if frame.logged else value)
        yield Let(entry, value)
        z = share * (offset + pull * (reading - frame.location))
        yield Factor(with_valid_arguments(law, frame.log_density(z) + log(share)))

    model, layout = _rewritten(plan.model, added, recentred), plan.layout
    variables, given = dict(model.variables), dict(model.given)
    for name, each in readings.items():
        for table, values in zip(tables[name], (each.values, each.precisions), strict=True):
            variables[table] = replace(variables[name], name=table, role="input")
            given[table] = np.zeros(variables[name].shape)
            given[table][layout.arrays[name].mask] = values
    arrays = {added[name][0] if name in added else name: free for name, free in layout.arrays.items()}
    model, layout = replace(model, variables=variables, given=given), replace(layout, arrays=arrays)
    return replace(plan, model=model, layout=layout), [entry for _, entry, *_ in added.values()]


def giving(plan: Plan, outputs: list[str]) -> Routine:
    """The unconstrained vector -> these arrays."""
    return finish(density.density(plan.conditioned(), plan.layout, unconstrained=True).giving(outputs))


def _rewritten(model: Equations, added: Mapping[str, list[str]], rule: Callable[[Draw], Iterator[Action]]) -> Equations:
    """The draws of some arrays are replaced, and each of those arrays gains hidden ones of its own shape."""
    variables: dict[str, Variable] = dict(model.variables)
    for name, others in added.items():
        variables |= {each: replace(variables[name], name=each, role="hidden") for each in others}
    equations: list[Equation] = []
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and draw.target.array in added:
            equations += [replace(equation, action=action) for action in rule(draw)]
        else:
            equations.append(equation)
    return replace(model, variables=variables, equations=tuple(equations))

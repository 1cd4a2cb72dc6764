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
from ppl.ir.expressions import INFINITY, Law, Read
from ppl.ir.model import Equations
from ppl.ir.names import owner, part_name
from ppl.ir.statements import Action, Draw, Equation, Factor, Let, Routine
from ppl.library.functions import exp, log, sqrt, square
from ppl.library.laws import with_valid_arguments
from ppl.library.real import Flat
from ppl.passes import density
from ppl.passes.centring.frames import frames
from ppl.passes.expansion import expanded
from ppl.passes.finishing.pipeline import finish
from ppl.passes.plan import Plan

STEP = 1e-4  # of a central difference


@dataclass(frozen=True)
class Readings:
    """One for each free element of an array."""

    values: Floats
    precisions: Floats


class Groups:
    """The arrays of a plan that could take another form."""

    def __init__(self, plan: Plan) -> None:
        self._plan = replace(plan, model=_with_parts(plan.model))
        found = frames(self._plan.conditioned().draft)
        self.names = [name for name in plan.layout.arrays if name in found and owner(name) not in plan.model.given]
        self._frames = {draw: frame for name in self.names for draw, frame in found[name].items()}
        # The vector holds the standard noise of these, and not `location + scale * noise`.
        self.standardised = {draw.target.array for draw, frame in self._frames.items() if frame.drawn == "noise"}

    def survey(self) -> Routine:
        """The vector -> for each array, its locations, its scales and the slopes of its prior in its noise."""
        added = {name: [part_name(name, each) for each in ("location", "scale", "slope")] for name in self.names}

        def surveyed(draw: Draw) -> Iterator[Action]:
            yield draw
            if frame := self._frames.get(draw):
                entry = log(draw.target) if frame.drawn == "exponential" else draw.target
                z = entry if frame.drawn == "noise" else (entry - frame.location) / frame.scale
                slope = (frame.log_density(z + STEP) - frame.log_density(z - STEP)) / (2 * STEP)
                for output, value in zip(added[draw.target.array], (frame.location, frame.scale, slope), strict=True):
                    yield Let(Read(output, draw.target.index), value)

        plan = replace(self._plan, model=_rewritten(self._plan.model, added, surveyed))
        return _giving(plan, [each for outputs in added.values() for each in outputs])

    def recentred(self, readings: Mapping[str, Readings]) -> tuple[Plan, Routine]:
        """A plan in whose vector each offset takes its element's place, and the way back.

        That gives the old vector's entries for each of these arrays, undefined where the new vector has the same.
        """
        added = {name: [part_name(name, each) for each in ("offset", "entry", "share", "rest")] for name in readings}
        tables = {name: (part_name(name, "reading"), part_name(name, "precision")) for name in readings}

        def recentred(draw: Draw) -> Iterator[Action]:
            law, target = draw.value, draw.target
            offset, entry, share, rest = (Read(each, target.index) for each in added[target.array])
            if (frame := self._frames.get(draw)) is None:
                yield from (Draw(offset, law), Let(target, offset))
                return
            reading, precision = (Read(each, target.index) for each in tables[target.array])
            yield Draw(offset, Law(Flat, (-INFINITY, INFINITY), law.places[:1] * 3))
            yield Let(share, 1 / sqrt(1 + precision * square(frame.scale)))  # the width as a share of the scale
            pull = precision * frame.scale * share
            z = value = share * (offset + pull * (reading - frame.location))
            if frame.drawn != "noise":
                # Along a walk only the location waits for the step before, so the rest is kept out of that scan.
                yield Let(rest, frame.scale * share * (offset + pull * reading))
                value = square(share) * frame.location + rest
            yield Let(target, exp(value) if frame.drawn == "exponential" else value)
            yield Let(entry, value)
            prior = frame.log_density(target if frame.drawn == "noise" else z)
            yield Factor(with_valid_arguments(law, prior + log(share)))

        model, layout = _rewritten(self._plan.model, added, recentred), self._plan.layout
        variables, given = dict(model.variables), dict(model.given)
        for name, each in readings.items():
            for table, values in zip(tables[name], (each.values, each.precisions), strict=True):
                variables[table] = replace(variables[name], name=table, role="input")
                given[table] = np.zeros(variables[name].shape)
                given[table][layout.arrays[name].mask] = values
        arrays = {added[name][0] if name in added else name: free for name, free in layout.arrays.items()}
        model, layout = replace(model, variables=variables, given=given), replace(layout, arrays=arrays)
        plan = replace(self._plan, model=model, layout=layout)
        return plan, _giving(plan, [entry for _, entry, *_ in added.values()])


def _with_parts(model: Equations) -> Equations:
    """Unknown vectors are built from their scalar parts now, so that those can be rewritten."""
    observed = [each for each in model.equations if each.defines in model.given]
    others = tuple(each for each in model.equations if each.defines not in model.given)
    model = expanded(replace(model, equations=others), "posterior")
    return replace(model, equations=(*model.equations, *observed))


def _giving(plan: Plan, outputs: list[str]) -> Routine:
    return finish(density.density(plan.conditioned(), plan.layout, unconstrained=True).giving(outputs))


def _rewritten(model: Equations, added: Mapping[str, list[str]], rule: Callable[[Draw], Iterator[Action]]) -> Equations:
    """The draws of some arrays are replaced, and each of those arrays gains hidden ones of its own shape."""
    variables = dict(model.variables)
    for name, others in added.items():
        variables |= {each: replace(variables[name], name=each, role="hidden") for each in others}
    equations: list[Equation] = []
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and draw.target.array in added:
            equations += [replace(equation, action=action) for action in rule(draw)]
        else:
            equations.append(equation)
    return replace(model, variables=variables, equations=tuple(equations))

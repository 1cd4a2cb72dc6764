"""The part of the log-density that each discrete entry bears on, at a value that it might take."""

from dataclasses import replace

from ppl.ir.expressions import Read, fresh
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Equation, Let
from ppl.passes.draft import Draft
from ppl.passes.layout import Layout
from ppl.passes.masks import Conditioned
from ppl.passes.updates.neighbourhoods import neighbourhood
from ppl.passes.updates.sweep import separated


def blanket(model: Conditioned, layout: Layout, name: str) -> Draft:
    """The vector, and a candidate for each entry of one array -> for each, its log-density up to a constant.

    Each entry takes its candidate alone, while all the others stay as they are in the vector.
    """
    draft, terms, _, places = separated(model, layout)
    array, place = draft.inputs[list(layout.arrays).index(name)], places[name]
    (loops, element), candidate = draft.whole(array), fresh("candidate")
    near = neighbourhood(element, candidate, terms, draft)
    given, candidates, heights = (
        Read(draft.temporary(stem, draft.shapes[array]), element.index) for stem in ("given", "candidates", "heights")
    )
    steps = [Let(heights, substitute(near.log_density, {candidate: candidates}))]
    if near.reads_element:
        steps = [Let(element, candidates), *steps, Let(element, given)]
        draft.mutable.update([array, heights.array])
    copy_loops, copy = draft.whole(array)
    equations = [Equation(copy_loops, Let(copy, Read(given.array, copy.index)), place), *draft.equations]
    equations += [Equation(loops, step, place) for step in steps]
    inputs = (*(given.array if each == array else each for each in draft.inputs), candidates.array)
    return replace(draft.with_equations(equations).giving([heights.array]), inputs=inputs)

"""Which unknowns the particles draw, and which are parameters.

Any choice gives the right posterior, so long as no parameter rests on what particles draw. A good one gives the
particles what belongs to one moment, and leaves out what holds throughout.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ppl.errors import Unsuitable
from ppl.ir.dependence import in_order
from ppl.ir.expressions import Read
from ppl.ir.model import Equations
from ppl.ir.names import called, owner
from ppl.ir.plates import is_plate
from ppl.ir.rewriting import subexpressions, unchecked
from ppl.ir.statements import Block, Draw, Equation, For, Scope, loop_symbols, nest
from ppl.library.laws import distribution
from ppl.passes.draft import Draft
from ppl.passes.masks import draws

NO_CHAIN = "the data depend on no chain of unknowns"


def latent_arrays(model: Equations, draft: Draft) -> set[str]:
    """Of the arrays that this draft of the model draws."""
    complete = {name for name, values in model.given.items() if not np.isnan(values).any()}
    # The model's own equations, since the parts of a Dirichlet, say, are a scan as well.
    equations = [each for each in model.equations if each.defines not in complete]
    groups = in_order(each for each in equations if each.scopes)
    if not (scanned := {name for group, is_cycle in groups if is_cycle for name in group}):
        raise Unsuitable(NO_CHAIN, None)
    seeds = scanned | set(_drawn_in_scans(equations, scanned))
    moving = {owner(name) for name in draft.dependents(name for name in draft.shapes if owner(name) in seeds)}
    seeds |= {name for name in _proper(draft) if _is_read_once(name, model, moving)}
    chosen = {
        draw.target.array
        for each, draw in draws(draft)
        if owner(draw.target.array) in seeds or not draft.known.is_certain(each.scopes)
    }
    latent = draft.dependents(chosen | draft.mutable) & {draw.target.array for _, draw in draws(draft)}
    if not latent:
        raise Unsuitable(NO_CHAIN, None)
    for equation, draw in draws(draft, latent):
        if not (law := distribution(draw.value)).proper or not law.normalised:
            reason = f"{called(draw.target.array)} is part of a chain, and cannot be drawn from its distribution"
            raise Unsuitable(reason, equation.place)
    return latent


def _drawn_in_scans(equations: Collection[Equation], scanned: set[str]) -> Iterator[str]:
    inside: dict[Scope, list[Equation]] = defaultdict(list)
    for each in equations:
        for depth, scope in enumerate(each.scopes, start=1):
            inside[scope].append(replace(each, scopes=each.scopes[depth:]))
    for scope, body in inside.items():
        has_scan = isinstance(scope, For) and any(each.defines in scanned for each in body)
        if has_scan and not is_plate(Block(scope, nest(body))):
            yield from (each.action.target.array for each in body if isinstance(each.action, Draw))


def _proper(draft: Draft) -> set[str]:
    laws = [(owner(draw.target.array), distribution(draw.value)) for _, draw in draws(draft)]
    return {name for name, _ in laws} - {name for name, law in laws if not (law.proper and law.normalised)}


def _is_read_once(array: str, model: Equations, moving: set[str]) -> bool:
    """Whether it is noise: each element serves one pass of what moves with the chain, directly or once derived."""
    if array in moving:
        return False
    readers = [each for each in model.equations if array in each.reads]
    for reader in readers:
        loops = set(loop_symbols(reader.scopes))
        for node in subexpressions(*reader.operands):
            if isinstance(node, Read) and node.array == array:
                is_direct = not any(unchecked(position).arrays for position in node.index)
                if not (loops and is_direct and loops <= node.symbols):
                    return False
        if moving.isdisjoint({*reader.reads, reader.defines}):
            is_derived = not isinstance(reader.action, Draw) and reader.defines is not None
            if not (is_derived and _is_read_once(reader.defines or "", model, moving)):
                return False
    return bool(readers)

"""A density that is quadratic in some unknowns, so that they can be integrated out for any value of the others."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import filterfalse

import numpy as np
from scipy import sparse

from ppl.errors import Unsuitable
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.accesses import reads_in
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import Expr, Read
from ppl.ir.mapping import map_action
from ppl.ir.names import FREE, called, owner, part_name
from ppl.ir.numbering import Numbering
from ppl.ir.rewriting import rewrite
from ppl.ir.statements import Add, Check, Equation, Let, Routine, Scope, loop_symbols, loop_to
from ppl.memory import reserve
from ppl.passes.closed_forms.gaussian import is_gaussian, is_part_of_a_vector, linear_model
from ppl.passes.closed_forms.recognition import as_written
from ppl.passes.density import LOG_DENSITY
from ppl.passes.finishing.pipeline import finish
from ppl.passes.finishing.prune import prune
from ppl.passes.masks import draws
from ppl.passes.plan import Plan

MOST_LINKS = 2**26


def demand_normal(plan: Plan, integrated: Collection[str]) -> None:
    """Raises `Unsuitable` unless these unknowns are jointly normal, given the others and the data."""
    given = as_written(plan.model)
    needed = {*plan.sampled}.union(*(each.reads for each in given.observations))
    draft = prune(replace(given.draft, outputs=tuple(needed)))
    for equation, draw in draws(draft, integrated):
        if not is_gaussian(draw.value):
            raise Unsuitable(f"{called(draw.target.array)} is neither normal nor finite", equation.place)
    moving = computed_from(draft.equations, integrated)
    equations = [*draft.equations, *filterfalse(is_part_of_a_vector, given.observations)]
    linear_model([each for each in equations if not moving.isdisjoint({*each.reads, each.defines})], moving)
    built = plan.draft().dependents(_inputs(plan, integrated))
    for name in sorted(built.intersection(plan.sampled).difference(integrated)):
        reason = f"`{name}` is a vector that is built round unknowns which would be integrated out"
        raise Unsuitable(reason, plan.model.variables[name].place)


def _inputs(plan: Plan, names: Collection[str]) -> list[str]:
    return [part_name(array, FREE) for array in plan.layout.arrays if owner(array) in names]


def probed(plan: Plan, integrated: Collection[str], count: int) -> Routine:
    """A weighted sum of the log-density at several values of these unknowns, which share all that is free of them.

    Its inputs are the other unknowns, the weights, and each array of these as (count, ...). The terms that are free
    of them count once, with the first weight.
    """
    draft, inputs = plan.draft(), _inputs(plan, integrated)
    moving, probe = draft.dependents(inputs) - {LOG_DENSITY.array}, loop_to(count, "probe")
    for name in moving:
        draft.shapes[name] = (count, *draft.shapes[name])
    weights = draft.temporary("weight", (count,))

    def lifted(node: Expr) -> Expr:
        return (
            Read(node.array, (probe.symbol, *node.index)) if isinstance(node, Read) and node.array in moving else node
        )

    def each_probe(equation: Equation) -> Equation:
        is_shared = moving.isdisjoint({*equation.reads, equation.defines})
        action = map_action(equation.action, lambda each: rewrite(each, lifted))
        if isinstance(action, Add):
            action = Add(action.target, Read(weights, (probe.start if is_shared else probe.symbol,)) * action.value)
        elif isinstance(action, Let):
            action = Let(action.target if is_shared else lifted(action.target), action.value)  # type: ignore[arg-type]
        return Equation(equation.scopes if is_shared else (probe, *equation.scopes), action, equation.place)

    draft = prune(draft)
    others = [name for name in draft.inputs if name not in inputs]
    draft = replace(draft.with_equations(map(each_probe, draft.equations)), inputs=(*others, weights, *inputs))
    return finish(draft, totals=draft.outputs)


def couplings(plan: Plan, integrated: Collection[str]) -> sparse.csr_array:
    """Which pairs of their entries meet in some term, and so where their precision matrix may be other than zero."""
    draft, inputs = prune(plan.draft()), _inputs(plan, integrated)
    arrays = [*inputs, *sorted(draft.dependents(inputs) - {*inputs, LOG_DENSITY.array})]
    cells, terms = Numbering({name: draft.shapes[name] for name in arrays}), []
    size = sum(math.prod(draft.shapes[name]) for name in inputs)
    sources = sparse.diags_array((np.arange(cells.size) < size).astype(float), format="csr")
    for equation in draft.equations:
        if isinstance(action := equation.action, Let | Add) and not equation.reads.isdisjoint(arrays):
            read = _touched(action.value, equation.scopes, cells, draft.known)
            if isinstance(action, Add):
                terms.append(read)
            else:
                sources += _product(_touched(action.target, equation.scopes, cells, draft.known).T.tocsr(), read)
    sources.eliminate_zeros()
    while sources[:, size:].nnz:  # each squaring doubles the depth of definitions that is resolved
        closer = _product(sources, sources)
        if not (closer != sources).nnz:
            break
        sources = closer
    reach = _product(sparse.vstack([sparse.eye_array(size, cells.size), *terms], format="csr"), sources[:, :size])
    if np.diff(reach.indptr).max() == size:
        reserve(16.0 * size**2, "the precision of the unknowns that are integrated out")
        return sparse.csr_array(np.ones((size, size)))
    return _product(reach.T.tocsr(), reach)


def _product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    work = np.diff(right.indptr)[left.indices].sum()
    if min(work, left.shape[0] * right.shape[1]) > MOST_LINKS:
        raise Unsuitable("too many of the normal unknowns depend on each other", None)
    return sparse.csr_array((left @ right) != 0, dtype=float)


def _touched(value: Expr, scopes: tuple[Scope, ...], cells: Numbering, known: Known) -> sparse.csr_array:
    """A row for each pass of the loops, with the cells that the value reads in it."""
    if (passes := known.points(scopes, loop_symbols(scopes))) is None:
        return sparse.csr_array((0, cells.size))
    total = sparse.csr_array((max(map(len, passes.values()), default=1), cells.size))
    for read, around in reads_in(Check(value), scopes, cells.shapes.keys()):
        found = footprint(read, around, cells.shapes[read.array], known, every_pass=True)
        places = found.among(passes), cells.starts[read.array] + found.offsets
        total += sparse.csr_array((np.ones(len(found.offsets)), places), shape=total.shape)
    return total

"""The terms of a log-density that depend on states, each as a function of the states that it reads."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ppl.errors import Place, Unsuitable
from ppl.ir.dependence import in_order
from ppl.ir.expressions import INFINITY, ONE, ZERO, Apply, Expr, Read, Reduce, Require, Select, multiply, select
from ppl.ir.faults import validity, without_faults
from ppl.ir.mapping import map_equations
from ppl.ir.names import called
from ppl.ir.rewriting import linear_terms, replaced, rewrite, subexpressions, substitute
from ppl.ir.statements import Add, Check, Equation, For, Let, Scope, When, loop_symbols
from ppl.passes.density import LOG_DENSITY
from ppl.passes.draft import Draft
from ppl.passes.finishing.fold import fold
from ppl.passes.finishing.prune import prune
from ppl.passes.inversion import invert


@dataclass(frozen=True, eq=False)
class Term:
    """Its scopes depend on data alone, and wherever they reach, its reads of states are in range."""

    scopes: tuple[Scope, ...]
    value: Expr
    place: Place

    def reads(self, states: Collection[str]) -> list[Read]:
        return [node for node in subexpressions(self.value) if isinstance(node, Read) and node.array in states]

    def given(self, values: dict[Expr, Expr]) -> Expr:
        """Its value with these nodes replaced."""
        return replaced(self.value, values)


def separate(draft: Draft, states: Collection[str], kept: Collection[str]) -> tuple[Draft, list[Term]]:
    """The equations that do not depend on the states, among them those of the `kept` arrays, and the terms that do."""
    draft = fold(prune(replace(draft, outputs=(*draft.outputs, *kept))))
    draft = _inlined(draft, states)
    others: list[Equation] = []
    terms: list[Term] = []
    for equation in draft.equations:
        if equation.reads.isdisjoint(states):
            others.append(equation)
        elif isinstance(equation.action, Check) or equation.defines == LOG_DENSITY.array:
            terms += _terms_of(equation, draft, states)
    return replace(draft.with_equations(others), outputs=(LOG_DENSITY.array,)), terms


def _inlined(draft: Draft, states: Collection[str]) -> Draft:
    """Every array that depends on the states becomes one formula, and that is put wherever it is read."""
    moving = draft.dependents(states) - {*states, LOG_DENSITY.array}
    defining = {name: [each for each in draft.equations if each.defines == name] for name in sorted(moving)}
    formulas: dict[str, Let] = {}

    def expand(node: Expr) -> Expr:
        if not isinstance(node, Read) or node.array not in formulas:
            return node
        formula = formulas[node.array]
        return substitute(formula.value, dict(zip(formula.target.index, node.index, strict=True)))  # type: ignore[arg-type]

    def expanded(equations: Sequence[Equation]) -> list[Equation]:
        return map_equations(
            equations, lambda each, _: each if each.arrays.isdisjoint(formulas) else rewrite(each, expand)
        )

    definitions = []
    for (name, *_), is_cycle in in_order(each for own in defining.values() for each in own):
        (loops, element), place = draft.whole(name), defining[name][0].place
        value = None if is_cycle else _piecewise(expanded(defining[name]), element)
        if value is None:
            raise Unsuitable(f"{called(name)} depends on discrete unknowns in a way that cannot be summed out", place)
        definitions.append(Equation(loops, Let(element, value), place))
        if not value.arrays.isdisjoint(states):
            if name in draft.outputs:
                raise Unsuitable(f"{called(name)} is built from a discrete unknown", place)
            formulas[name] = Let(element, value)
    return draft.with_equations([*definitions, *expanded([e for e in draft.equations if e.defines not in moving])])


def _piecewise(equations: Sequence[Equation], element: Read) -> Expr | None:
    """Every element that is read is defined, so the last piece needs no condition."""
    result = None
    for equation in reversed(equations):
        if not isinstance(action := equation.action, Let):
            return None
        if (inverse := invert(action.target.index, equation.scopes, element.index)) is None:
            return None
        # `z[0]` in the piece for element 0 is `z[i]`, as in the other pieces.
        same: dict[Expr, Expr] = {
            node: Read(node.array, element.index)
            for node in subexpressions(action.value)
            if isinstance(node, Read) and node.index == action.target.index
        }
        value = substitute(replaced(action.value, same), inverse[0])
        result = value if result is None or result is value else select(inverse[1], value, result)
    return result


def _terms_of(equation: Equation, draft: Draft, states: Collection[str]) -> Iterator[Term]:
    assert isinstance(equation.action, Add | Check)
    certain, value = draft.known.scopes(equation.scopes), equation.action.value
    for scope in reversed(equation.scopes):
        if isinstance(scope, When) and scope not in certain:
            value = select(scope.condition, value, ZERO)
    for term in _opened(Term(tuple(certain), value, equation.place), draft, states):
        for case in _by_branch(replace(term, value=_checks_outside(term.value, states)), draft, states):
            # A fault now rules out one state, and not the whole point.
            value = select(validity([case.value]), without_faults(case.value), -INFINITY)
            yield from in_range(replace(case, value=value), draft, states)


def _by_branch(term: Term, draft: Draft, states: Collection[str]) -> Iterator[Term]:
    """Where the data choose between reads of states, each choice is a term of its own, which reads fewer."""
    for node in subexpressions(term.value) if len(term.reads(states)) > 1 else ():
        if isinstance(node, Select) and node.arrays & {*states} and _is_settled(node.condition, term, draft):
            for holds, condition in (ONE, node.condition), (ZERO, ~node.condition):
                case = Term((*term.scopes, When(condition)), term.given({node.condition: holds}), term.place)
                if draft.known.points(case.scopes, ()) is not None:
                    yield from _by_branch(case, draft, states)
            return
    yield term


def _is_settled(condition: Expr, term: Term, draft: Draft) -> bool:
    """Whether it can be computed in every pass, even those in which the term does not reach it."""
    loops = loop_symbols(term.scopes)
    reads = [node for node in subexpressions(condition) if isinstance(node, Read)]
    return draft.known.knows(condition, term.scopes) and all(at in loops for read in reads for at in read.index)


def _opened(term: Term, draft: Draft, states: Collection[str], weight: Expr = ONE) -> Iterator[Term]:
    """A sum is taken apart, so that each piece reads fewer states."""
    reads = term.reads(states)
    parts, constant = linear_terms(term.value)
    match term.value:
        case _ if len(reads) < 2 and all(draft.known.locates(read, term.scopes) for read in reads):
            pass
        case Reduce("sum", symbol, start, stop, body) if draft.known.knows(stop - start, term.scopes):
            yield from _opened(Term((*term.scopes, For(symbol, start, stop)), body, term.place), draft, states, weight)
            return
        case Apply(primitive, (a, b)) if primitive is multiply and not (a.arrays & {*states} and b.arrays & {*states}):
            scale, rest = (a, b) if a.arrays.isdisjoint(states) else (b, a)
            yield from _opened(replace(term, value=rest), draft, states, weight * scale)
            return
        case _ if list(parts) != [term.value]:
            for part, factor in [*parts.items(), (ONE, constant)]:
                yield from _opened(replace(term, value=part), draft, states, weight * factor)
            return
    yield replace(term, value=weight * term.value)


def _checks_outside(root: Expr, states: Collection[str]) -> Expr:
    """A read of a state is about to be replaced, and the check of its index must not go with it."""

    def lift(node: Expr) -> Expr:
        if isinstance(node, Read) and node.array in states:
            for axis, position in enumerate(node.index):
                if isinstance(position, Require):
                    inner = lift(node.with_children(*node.index[:axis], position.value, *node.index[axis + 1 :]))
                    return position.with_children(position.condition, inner, *position.shown)
        return node

    return rewrite(root, lift)


def in_range(term: Term, draft: Draft, states: Collection[str]) -> Iterator[Term]:
    """A read that is out of range in some passes is not reached in them, and those become a term without it."""
    known = draft.known
    if known.points(term.scopes, ()) is None:
        return
    for read in term.reads(states):
        inside: Expr = ONE
        for position, size in zip(read.index, draft.shapes[read.array], strict=True):
            inside &= (position >= 0) & (position < size)
        if known.knows(inside, term.scopes) and not known.values(inside, term.scopes).all():
            yield from in_range(
                Term((*term.scopes, When(~inside)), term.given({read: ZERO}), term.place), draft, states
            )
            yield from in_range(replace(term, scopes=(*term.scopes, When(inside))), draft, states)
            return
    yield term

"""A model in the forms that a prediction needs: folded, with normal vectors drawn element by element, and probed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import reduce

from ppl.errors import Unsuitable
from ppl.ir.expressions import ONE, ZERO, Expr, Law, Read, Table, as_expr, both, equal, select
from ppl.ir.mapping import map_equations
from ppl.ir.model import Equations
from ppl.ir.names import PATH, is_temporary, part_name
from ppl.ir.rewriting import item, renamed, substitute
from ppl.ir.statements import Draw, Equation, For, Let, When, loop_symbols
from ppl.library.distribution import Joint
from ppl.library.functions import is_finite, log, sin, sqrt, square, total
from ppl.library.laws import distribution, kind_of, log_density_anywhere, tabulated
from ppl.library.multivariate import Elliptical, HeavyTailed, entry
from ppl.library.real import Normal, StudentT
from ppl.passes.draft import Draft, unexpanded
from ppl.passes.finishing.fold import fold
from ppl.passes.prediction.influence import event_rank
from ppl.passes.routines import keeping_undrawn_data, observed

Probe = Callable[[Equation, Draft], Expr | None]


def folded(model: Equations, kept: Collection[str] = ()) -> Draft:
    """Its observed data are drawn like anything else. The `kept` arrays do not become constants."""
    draft = replace(unexpanded(model), equations=_with_named_paths(model), outputs=(*kept, *observed(model)))
    return replace(fold(keeping_undrawn_data(draft, model)), outputs=())


def _with_named_paths(model: Equations) -> tuple[Equation, ...]:
    """`gillespie` writes straight into the array that it is drawn into, which a fit holds."""
    names, copies = {}, set()
    for equation in model.equations:
        match equation.action:
            case Let(target, Read(source, index)) if is_temporary(source, PATH) and index == target.index:
                path, named = model.variables[source], model.variables[target.array]
                if path.shape == named.shape and not (path.mutable or named.mutable):
                    names[source] = target.array
                    copies.add(equation)

    rest = [each for each in model.equations if each not in copies]
    return tuple(
        replace(each, action=Let(Read(names[each.action.target.array], each.action.target.index), each.action.value))
        if isinstance(each.action, Let) and each.defines in names
        else each
        for each in (map_equations(rest, lambda expression, _: renamed(expression, names)) if names else rest)
    )


def is_elliptical(equation: Equation) -> bool:
    """Whether it draws a normal or Student vector whose first elements do not depend on how many follow."""
    law = distribution(equation.action.value) if isinstance(equation.action, Draw) else None
    return isinstance(law, Elliptical) and not hasattr(law, "precision")


def sequential(draft: Draft) -> Draft:
    """Each element of such a vector is drawn given those before it, so any of them can be held."""
    draft = draft.copy()
    return draft.with_equations(
        step for each in draft.equations for step in (_one_by_one(each, draft) if is_elliptical(each) else [each])
    )


def _one_by_one(equation: Equation, draft: Draft) -> Iterator[Equation]:
    action, loop = equation.action, equation.scopes[-1]
    assert isinstance(action, Draw)
    assert isinstance(loop, For)
    law, target, i = action.value, action.target, loop.symbol
    given = dict(zip((each.name for each in law.family.parameters), law.arguments, strict=True))
    mu, root = given["mu"], given.get("root", given.get("chol"))
    assert isinstance(mu, Table)
    assert isinstance(root, Table)
    centre, white = (
        Read(draft.temporary(stem, draft.shapes[target.array]), target.index) for stem in ("mean", "white")
    )
    if target.array in draft.mutable:
        draft.mutable.update([centre.array, white.array])
    scale = entry(root, i, i)
    own = Law(Normal, (centre, scale), law.places[:1] * 3)
    if issubclass(law.family, HeavyTailed):
        nu, squares = given["nu"], total(i, lambda j: square(substitute(white, {i: j})))
        own = Law(StudentT, (nu + i, centre, scale * sqrt((nu + squares) / (nu + i))), law.places[:1] * 4)
    shift = total(i, lambda j: entry(root, i, j) * substitute(white, {i: j}))
    for step in Let(centre, item(mu, i) + shift), Draw(target, own), Let(white, (target - centre) / scale):
        yield replace(equation, action=step)


def probed(draft: Draft, names: Collection[str], probes: Mapping[str, Probe]) -> Draft:
    """Beside each of these arrays, one called `name@stem` holds a figure of how each element is defined.

    A vector that is drawn whole has its figure at its first element.
    """
    draft, equations = draft.copy(), []
    for equation in draft.equations:
        equations.append(equation)
        if not isinstance(action := equation.action, Let | Draw) or action.target.array not in names:
            continue
        event = loop_symbols(equation.scopes[len(equation.scopes) - event_rank(equation) :])
        guards = [When(reduce(both, (equal(each, 0) for each in event)))] if event else []
        for stem, probe in probes.items():
            if (figure := probe(equation, draft)) is not None:
                draft.shapes[name := part_name(action.target.array, stem)] = draft.shapes[action.target.array]
                equations.append(
                    Equation((*equation.scopes, *guards), Let(Read(name, action.target.index), figure), equation.place)
                )
    return draft.with_equations(equations)


def fingerprint(equation: Equation, draft: Draft) -> Expr | None:
    """A number that moves with any argument of the law, or with the value itself."""

    def of(node: Expr) -> Expr:
        if isinstance(node, Law):
            return sum((of(each) * (1 + 1 / (n + 2)) for n, each in enumerate(node.arguments)), ZERO)
        if isinstance(node, Table):
            return node.size + total(node.size, lambda k: of(item(node, k)) * (2 + sin(k)))
        return select(is_finite(node), node, 0)

    return None if equation.defines in draft.mutable else of(equation.action.value)


def log_density(equation: Equation, draft: Draft) -> Expr | None:
    if not isinstance(action := equation.action, Draw):
        if equation.defines in draft.mutable:
            return None
        raise Unsuitable(f"`{equation.defines}` comes from a simulator, so it has no density", equation.place)
    if not isinstance(law := distribution(action.value), Joint):
        return log_density_anywhere(action.value, action.target)
    if law.rank > 1:
        raise Unsuitable(f"a new value of `{law.name}` cannot be weighed", equation.place)
    [symbol] = loop_symbols(equation.scopes[-1:])
    return log_density_anywhere(
        action.value, tabulated(lambda k: substitute(action.target, {symbol: k}), [law.length()])
    )


def log_tail(equation: Equation, _: Draft, upper: bool) -> Expr | None:
    """The chance of a value at least this far out. Categories have no order, so it is a bound from their number."""
    if not isinstance(action := equation.action, Draw) or not (law := distribution(action.value)).has_tails:
        return None
    x = action.target
    if law.name == "Categorical":
        return log_density_anywhere(action.value, x) + log((law.support().upper + ONE) / 2)
    if not upper:
        return law.log_cdf(x)
    # A point mass at the value itself belongs to both tails.
    step = as_expr(1) if kind_of(action.value) != "real" else 1e-9 * sqrt(1 + square(x)) if law.has_atoms else ZERO
    return law.log_survival(x - step)

"""Walking and rebuilding expressions."""

from collections.abc import Callable, Iterator, Mapping

from ppl.ir.expressions import (
    ZERO,
    Apply,
    Const,
    Expr,
    Operand,
    Read,
    Reduce,
    Require,
    Symbol,
    Table,
    add,
    as_expr,
    fresh,
    multiply,
    negate,
    subtract,
)


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    """Each node once, after its children."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(node.children))


def rewrite(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply the rule to every node, from the leaves up."""
    done: dict[Expr, Expr] = {}
    for node in subexpressions(root):
        children = tuple(done[child] for child in node.children)
        done[node] = rule(node if children == node.children else node.with_children(*children))
    return done[root]


def replaced(root: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With whole nodes replaced, all at once."""
    done = dict(values)
    for node in subexpressions(root):
        if node not in done:
            children = tuple(done[child] for child in node.children)
            done[node] = node if children == node.children else node.with_children(*children)
    return done[root]


def substitute(root: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """Replace free symbols, all at once."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node.symbols.isdisjoint(values):
            return node
        if isinstance(node, Symbol):
            return values[node]
        if isinstance(node, Reduce | Table) and node.symbol in values:
            return substitute(node, {symbol: value for symbol, value in values.items() if symbol is not node.symbol})
        if node not in done:
            done[node] = node.with_children(*map(visit, node.children))
        return done[node]

    return visit(root)


def renamed(root: Expr, arrays: Mapping[str, str]) -> Expr:
    """Reading other arrays in place of these."""
    return rewrite(root, lambda n: Read(arrays.get(n.array, n.array), n.index) if isinstance(n, Read) else n)


def unchecked(root: Expr) -> Expr:
    """The expression without its `Require`s."""
    return rewrite(root, lambda node: node.value if isinstance(node, Require) else node)


def linear_terms(root: Expr) -> tuple[dict[Expr, float], float]:
    """An expression as a weighted sum of terms, and a constant."""
    terms: dict[Expr, float] = {}
    constant = 0.0
    pending = [(root, 1.0)]
    while pending:
        node, weight = pending.pop()
        match node:
            case Const(value):
                constant += weight * value
            case Apply(primitive, (a, b)) if primitive in (add, subtract):
                pending += [(b, weight if primitive is add else -weight), (a, weight)]
            case Apply(primitive, (a,)) if primitive is negate:
                pending.append((a, -weight))
            case Apply(primitive, (Const(factor), a) | (a, Const(factor))) if primitive is multiply:
                pending.append((a, weight * factor))
            case _:
                terms[node] = terms.get(node, 0) + weight
    return {term: weight for term, weight in terms.items() if weight}, constant


def collected(root: Expr) -> Expr:
    """An integer expression with its like terms collected, so that `t - (t - 3)` is 3."""
    terms, constant = linear_terms(root)
    return sum((weight * term for term, weight in terms.items()), ZERO) + constant


def table(size: Operand, item: Callable[[Expr], Operand]) -> Table:
    symbol = fresh("k")
    return Table(symbol, as_expr(size), as_expr(item(symbol)))


def item(vector: Table, position: Operand) -> Expr:
    return substitute(vector.item, {vector.symbol: as_expr(position)})


def depth(root: Expr) -> int:
    depths: dict[Expr, int] = {}
    for node in subexpressions(root):
        depths[node] = 1 + max((depths[child] for child in node.children), default=0)
    return depths[root]

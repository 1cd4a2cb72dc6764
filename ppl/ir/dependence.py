"""Which arrays rest on which, and in what order. Each set includes the arrays that were asked about."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from ppl.ir.statements import Draw, Equation

Node = TypeVar("Node", bound=Hashable)


def dependents(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    return reached(arrays, ((read, each.defines) for each in equations if each.defines for read in each.reads))


def computed_from(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    """The dependents with no draw between."""
    return dependents((each for each in equations if not isinstance(each.action, Draw)), arrays)


def ancestors(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    return reached(arrays, ((each.defines, read) for each in equations if each.defines for read in each.reads))


def tested(equations: Iterable[Equation]) -> set[str]:
    """What the checks and the factors read. They define nothing, so they are nobody's ancestors."""
    return {read for each in equations if not each.defines for read in each.reads}


def in_order(equations: Iterable[Equation]) -> Iterator[tuple[list[str], bool]]:
    """The arrays that they define, in groups that each follow those they read, and whether the group is a cycle."""
    needs: dict[str, set[str]] = defaultdict(set)
    for each in equations:
        if each.defines:
            needs[each.defines] |= each.reads
    return ((group, not needs[group[0]].isdisjoint(group)) for group in components(needs))


def reached(starts: Iterable[str], edges: Iterable[tuple[str, str]]) -> set[str]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    pending = list(found := set(starts))
    while pending:
        new = {*following[pending.pop()]} - found
        found |= new
        pending += new
    return found


def components(needs: Mapping[Node, Iterable[Node]]) -> Iterator[list[Node]]:
    """The strongly connected components, each after those that it needs (Tarjan 1972).

    The nodes are the keys, and otherwise keep their order.
    """
    nodes = list(needs)
    numbers = {node: number for number, node in enumerate(nodes)}
    found_at: dict[int, int] = {}
    lowest: dict[int, int] = {}
    open_nodes: list[int] = []
    path: list[tuple[int, Iterator[int]]] = []

    def visit(node: int) -> None:
        found_at[node] = lowest[node] = len(found_at)
        open_nodes.append(node)
        path.append((node, iter(sorted(numbers[each] for each in needs[nodes[node]] if each in numbers))))

    for root in range(len(nodes)):
        if root not in found_at:
            visit(root)
        while path:
            node, rest = path[-1]
            if (need := next(rest, None)) is None:
                path.pop()
                if lowest[node] == found_at[node]:
                    component = [open_nodes.pop()]
                    while component[-1] != node:
                        component.append(open_nodes.pop())
                    for member in component:
                        del lowest[member]
                    yield [nodes[member] for member in sorted(component)]
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
            elif need not in found_at:
                visit(need)
            elif need in lowest:
                lowest[node] = min(lowest[node], found_at[need])

"""Cycles and order in a graph of dependences."""

from collections.abc import Iterable, Iterator, Mapping


def components(nodes: Iterable[int], needs: Mapping[int, Iterable[int]]) -> Iterator[list[int]]:
    """The strongly connected components, each after those that it needs (Tarjan 1972)."""
    found_at: dict[int, int] = {}
    lowest: dict[int, int] = {}
    open_nodes: list[int] = []
    path: list[tuple[int, Iterator[int]]] = []

    def visit(node: int) -> None:
        found_at[node] = lowest[node] = len(found_at)
        open_nodes.append(node)
        path.append((node, iter(sorted(needs.get(node, ())))))

    for root in nodes:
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
                    yield sorted(component)
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
            elif need not in found_at:
                visit(need)
            elif need in lowest:
                lowest[node] = min(lowest[node], found_at[need])

"""The order in which to eliminate a graph of single unknowns."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

Graph = dict[str, set[str]]


def cheapest_order(cliques: Iterable[Collection[str]], counts: Mapping[str, int]) -> list[tuple[str, float]]:
    """Each unknown with the cells of its table.

    Taking the smallest table next suits most networks. On a grid it does far worse than a sweep in the given order.
    """
    graph: Graph = {name: set() for name in counts}
    for clique in cliques:
        for name in clique:
            graph[name].update(clique)

    def cells(graph: Graph, name: str) -> float:
        return math.prod(float(counts[each]) for each in graph[name] | {name})

    def order(choose: Callable[[Graph], str]) -> list[tuple[str, float]]:
        left, steps = {name: set(neighbours) for name, neighbours in graph.items()}, []
        while left:
            name = choose(left)
            steps.append((name, cells(left, name)))
            neighbours = left.pop(name) - {name}
            for other in neighbours:
                left[other] = (left[other] | neighbours) - {name}
        return steps

    greedy = order(lambda left: min(left, key=lambda name: cells(left, name)))
    return min(greedy, order(lambda left: next(iter(left))), key=lambda steps: sum(size for _, size in steps))

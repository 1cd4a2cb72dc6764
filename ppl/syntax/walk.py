"""Visits every node of a syntax tree."""

from collections.abc import Iterator

from ppl.syntax.nodes import Module, Node


def walk(root: Node | Module) -> Iterator[Node]:
    """A node and all its descendants, each once, parents first and in the order of the text."""
    stack = [root] if isinstance(root, Node) else _children(root)[::-1]
    seen: set[Node] = set()  # the two halves of `a < b < c` share `b`
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            stack.extend(reversed(_children(node)))


def _children(node: Node | Module) -> list[Node]:
    parts = (part for field in vars(node).values() for part in (field if isinstance(field, tuple) else (field,)))
    children = (part for part in parts if isinstance(part, Node))
    return sorted(children, key=lambda child: (child.place.line, child.place.column))

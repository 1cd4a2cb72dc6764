"""Visits or copies every node of a syntax tree."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from ppl.errors import Place
from ppl.syntax.nodes import Function, Module, Node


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


def as_called(function: Function, call: Place) -> Function:
    """A copy whose places remember that call, so that any error in it can name the call."""
    copies = {node: replace(node, place=replace(node.place, call=call)) for node in walk(function)}

    def copied(field: Any) -> Any:
        if isinstance(field, tuple):
            return tuple(map(copied, field))
        return copies[field] if isinstance(field, Node) else field

    for copy in copies.values():  # linked afterwards, since a long sum is too deep to recurse into
        vars(copy).update({name: copied(field) for name, field in vars(copy).items()})
    return cast(Function, copies[function])


def _children(node: Node | Module) -> list[Node]:
    parts = (part for field in vars(node).values() for part in (field if isinstance(field, tuple) else (field,)))
    children = (part for part in parts if isinstance(part, Node))
    return sorted(children, key=lambda child: (child.place.line, child.place.column))

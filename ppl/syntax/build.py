"""Turns Lark's parse tree into the syntax tree, from the leaves up and without recursion."""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from lark import Token, Tree

from ppl.errors import ModelError, Place, Source
from ppl.syntax import nodes
from ppl.syntax.limits import MAX_NESTING, too_deep

# The rules whose children are the node's fields, in order.
PLAIN = {
    "assign": nodes.Assign,
    "comprehension": nodes.Comprehension,
    "derived_data": nodes.DerivedData,
    "dim": nodes.Dim,
    "factor": nodes.Factor,
    "for": nodes.For,
    "keyword": nodes.Keyword,
    "observe": nodes.Observe,
    "return": nodes.Return,
    "slice": nodes.Slice,
    "var": nodes.Var,
    "while": nodes.While,
}
NESTING = {"binary", "call", "comparison", "comprehension", "conditional", "list", "subscript", "unary"}
NESTING |= {"for", "function", "if", "while"}


def build(source: Source, tree: Tree[Token]) -> nodes.Module:
    widths = [len(line) for line in source.text.split("\n")]
    built: dict[int, Any] = {}
    depths: dict[int, int] = {}
    for branch in tree.iter_subtrees():
        if branch is tree:
            break
        meta = branch.meta
        end = meta.end_column if meta.end_line == meta.line else widths[meta.line - 1] + 1
        place = Place(source, meta.line, meta.column, end - meta.column)
        depths[id(branch)] = _depth(branch, depths)
        if depths[id(branch)] > MAX_NESTING:
            raise too_deep(place)
        children = [child.value if isinstance(child, Token) else built.get(id(child)) for child in branch.children]
        built[id(branch)] = _node(branch.data, place, children)
    return nodes.Module(source, tuple(built[id(statement)] for statement in tree.children))


def _depth(branch: Tree[Token], depths: dict[int, int]) -> int:
    below = [depths.get(id(child), 0) for child in branch.children]
    first = branch.children[0] if branch.children else None
    if branch.data == "binary" and isinstance(first, Tree) and first.data == "binary":
        below[0] -= 1  # a long sum is not nesting
    return max(below, default=0) + (branch.data in NESTING)


def _node(rule: str, place: Place, children: list[Any]) -> Any:
    if rule in PLAIN:
        return PLAIN[rule](place, *children)
    parts: list[Any] = [rule, *children]
    match parts:
        case "name", word:
            return nodes.Name(place, unicodedata.normalize("NFC", word))
        case "number", digits:
            return nodes.Literal(place, _number(digits, place))
        case "string", quoted:
            return nodes.Literal(place, re.sub(r"""\\(["'\\])""", r"\1", quoted[1:-1]))
        case "truth", word:
            return nodes.Literal(place, word == "true")
        case "unary", operator, operand:
            return nodes.Unary(place, operator, operand)
        case "binary", left, operator, right:
            return nodes.Binary(place, "**" if operator == "^" else operator, left, right)
        case "comparison", *chain:
            pairs = (nodes.Binary(place, chain[i], chain[i - 1], chain[i + 1]) for i in range(1, len(chain), 2))
            return functools.reduce(lambda left, right: nodes.Binary(place, "and", left, right), pairs)
        case "conditional", then, condition, otherwise:
            return nodes.Conditional(place, condition, then, otherwise)
        case "list", *items:
            return nodes.List(place, tuple(items))
        case "subscript", array, *indices:
            return nodes.Subscript(place, array, tuple(indices))
        case "call", function, *arguments:
            return _call(place, function, arguments)
        case "type", element, *axes:
            return nodes.Type(place, element, tuple(map(_axis, axes)))
        case "target", name, *indices:
            return nodes.Target(place, name, tuple(indices))
        case "data", name, declared, columns, keys, default:
            columns = str(columns.value) if isinstance(columns, nodes.Literal) else columns
            return nodes.Data(place, name, declared, columns, keys or (), default)
        case "draw", _, nodes.Binary(operator="//", right=remark), *_:
            raise ModelError("syntax", "`//` divides, and does not start a comment", remark.place, "write `#`")
        case "draw", target, distribution, *options:
            _refuse_repeats(option.name for option in options)
            return nodes.Draw(place, target, distribution, tuple(options))
        case "if", condition, then, otherwise:
            return nodes.If(
                place, condition, then, (otherwise,) if isinstance(otherwise, nodes.If) else otherwise or ()
            )
        case "function", is_simulator, name, parameters, body:
            return nodes.Function(place, name, parameters, body, is_simulator)
        case "extern", is_simulator, name, parameters, returns:
            return nodes.Extern(place, name, parameters, returns, is_simulator)
        case "import", path:
            return nodes.Import(place, path.value)
        case "kind", word:
            return word == "simulator"
        case (("column_list" | "keys"), *strings):
            return tuple(string.value for string in strings)
        case "parameters", *names:
            _refuse_repeats(names)
            return tuple(names)
        case "block", *statements:
            return tuple(statements)
    raise AssertionError(f"the grammar's rule `{rule}` has no node")


def _number(digits: str, place: Place) -> int | float:
    whole = digits.replace("_", "").lstrip("0") or "0"
    if math.isinf(float(digits)):
        raise ModelError("syntax", "this number is too large for a real", place, "infinity is written `inf`")
    if not whole.isdigit():
        return float(digits)
    if int(whole) >= 2**63:
        raise ModelError("syntax", "this number is too large for an int", place, "write it as a real, such as `1e20`")
    return int(whole)


def _axis(axis: nodes.Name | nodes.Literal) -> nodes.Name | nodes.Literal:
    if isinstance(axis, nodes.Literal) and not isinstance(axis.value, int):
        raise ModelError("syntax", "the size of an axis is a whole number", axis.place, "as in `real[N, 2]`")
    return axis


def _call(place: Place, function: nodes.Name, arguments: list[Any]) -> nodes.Call:
    for before, after in itertools.pairwise(arguments):
        if isinstance(before, nodes.Keyword) and not isinstance(after, nodes.Keyword):
            hint = f"name it too, or move it before `{before.name.name}=`"
            raise ModelError("syntax", "an argument without a name follows one with a name", after.place, hint)
    keywords = tuple(argument for argument in arguments if isinstance(argument, nodes.Keyword))
    _refuse_repeats(keyword.name for keyword in keywords)
    return nodes.Call(place, function, tuple(arguments[: len(arguments) - len(keywords)]), keywords)


def _refuse_repeats(names: Iterable[nodes.Name]) -> None:
    seen = set()
    for name in names:
        if name.name in seen:
            raise ModelError("syntax", f"`{name.name}` is given twice", name.place, "remove or rename one of them")
        seen.add(name.name)

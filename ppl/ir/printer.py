"""The IR as text that people can read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ppl.ir.expressions import Apply, Const, Entry, Expr, Law, Read, Reduce, Require, Select, Symbol, Table
from ppl.ir.model import Equations
from ppl.ir.names import renumbered
from ppl.ir.rewriting import unchecked
from ppl.ir.statements import (
    Add,
    Bind,
    Block,
    Call,
    Check,
    Draw,
    Factor,
    For,
    Let,
    Noise,
    Routine,
    Scope,
    Statement,
    When,
    While,
    nest,
)

BINDING = {"or": 2, "and": 3, "<": 5, "<=": 5, "==": 5, "+": 6, "-": 6, "*": 7, "/": 7}
PREFIX = {"not": ("not ", 4), "negate": ("-", 8)}
LONGEST_LINE = 2000  # shared subexpressions are spelt out, and could make a line of any length


def show_model(model: Equations) -> str:
    declarations = [
        f"{each.role} {each.name}: {each.kind}{list(each.shape) or ''}" for each in model.variables.values()
    ]
    return renumbered("\n".join([*declarations, "", *_body(nest(model.equations))]))


def show_routine(routine: Routine) -> str:
    head = f"routine ({', '.join(routine.inputs)}) -> ({', '.join(routine.outputs)})"
    return renumbered("\n".join([head, *(f"  {line}" for line in _body(routine.body))]))


def show(node: Expr) -> str:
    return _with_primes(_show(node))


def _show(node: Expr, context: int = 0, room: int = LONGEST_LINE) -> str:
    if room <= 0:
        return "..."

    def inner(child: Expr, binding: int = 0) -> str:
        nonlocal room
        text = _show(child, binding, room - 1)
        room -= len(text)
        return text

    def listed(children: Iterable[Expr]) -> str:
        return ", ".join(map(inner, children))

    binding = 9
    match node:
        case Const(value):
            text = f"{value:.15g}"
        case Symbol(name, serial):
            text = f"{name}#{serial}"
        case Read(array, index):
            text = f"{array}[{listed(map(unchecked, index))}]" if index else array
        case Apply(primitive, (a, b)) if primitive.name in BINDING:
            binding = BINDING[primitive.name]
            text = f"{inner(a, binding)} {primitive.name} {inner(b, binding + 1)}"
        case Apply(primitive, (a,)) if primitive.name in PREFIX:
            sign, binding = PREFIX[primitive.name]
            text = sign + inner(a, binding)
        case Apply(primitive, arguments):
            text = f"{primitive.name}({listed(arguments)})"
        case Select(condition, then, otherwise):
            text, binding = f"{inner(then, 2)} if {inner(condition, 2)} else {inner(otherwise, 1)}", 1
        case Reduce(operation, symbol, start, stop, body):
            text = f"{operation}({inner(body)} for {_show(symbol)} in {inner(start, 6)}:{inner(stop, 6)})"
        case Require(_, condition, value):
            text = f"require({inner(condition)}; {inner(value)})"
        case Table(symbol, size, entry):
            text = f"[{inner(entry)} for {_show(symbol)} in 0:{inner(size, 6)}]"
        case Entry(result, position):
            text = f"{inner(result)}[{inner(position)}]"
        case Law(family, arguments):
            named = zip(family.parameters, arguments, strict=True)
            text = f"{family.name}({', '.join(f'{parameter.name}={inner(each)}' for parameter, each in named)})"
        case _:
            raise TypeError(node)
    return f"({text})" if binding < context else text


def _heading(scope: Scope) -> str:
    match scope:
        case For(symbol, start, stop):
            return f"for {_show(symbol)} in {_show(start, 6)}:{_show(stop, 6)}"
        case When(condition):
            return f"if {_show(condition)}"
        case While(condition):
            return f"while {_show(condition)}"
        case Bind(symbol, value):
            return f"with {_show(symbol)} = {_show(value)}"
        case Call(symbol, procedure, arguments):
            return f"with {_show(symbol)} = {procedure.name}({', '.join(map(_show, arguments))})"
        case Noise(symbol, generator, arguments):
            return f"with {_show(symbol)} ~ {generator.name}({', '.join(map(_show, arguments))})"


def _lines(body: Iterable[Statement]) -> Iterator[str]:
    for statement in body:
        match statement:
            case Block(scope, inner):
                yield _heading(scope)
                yield from (f"  {line}" for line in _lines(inner))
            case Let(target, value):
                yield f"{_show(target)} = {_show(value)}"
            case Add(target, value):
                yield f"{_show(target)} += {_show(value)}"
            case Draw(target, value):
                yield f"{_show(target)} ~ {_show(value)}"
            case Factor(value):
                yield f"factor {_show(value)}"
            case Check(value):
                yield f"check {_show(value)}"


def _body(body: Iterable[Statement]) -> Iterator[str]:
    for statement in body:
        yield from _with_primes("\n".join(_lines([statement]))).split("\n")


def _with_primes(text: str) -> str:
    """Symbols of one name become `k`, `k'` and so on."""
    serials: dict[str, dict[str, int]] = defaultdict(dict)

    def named(found: re.Match[str]) -> str:
        name, serial = found.groups()
        return name + "'" * serials[name].setdefault(serial, len(serials[name]))

    return re.sub(r"(\w+)#(\d+)", named, text)

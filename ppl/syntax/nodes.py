"""The syntax tree. Every node knows its place in the source."""

from __future__ import annotations

from dataclasses import dataclass

from ppl.errors import Place, Source


@dataclass(frozen=True, eq=False)
class Node:
    place: Place


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: bool | int | float | str


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str  # -, + or not
    operand: Expression


@dataclass(frozen=True, eq=False)
class Binary(Node):
    """`^` arrives as `**`, and `a < b < c` as `a < b and b < c`."""

    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True, eq=False)
class Conditional(Node):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True, eq=False)
class List(Node):
    items: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Comprehension(Node):
    item: Expression
    variable: Name
    over: Expression


@dataclass(frozen=True, eq=False)
class Slice(Node):
    start: Expression | None
    stop: Expression | None


@dataclass(frozen=True, eq=False)
class Subscript(Node):
    array: Expression
    indices: tuple[Expression | Slice, ...]


@dataclass(frozen=True, eq=False)
class Keyword(Node):
    name: Name
    value: Expression


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: Name
    arguments: tuple[Expression, ...]
    keywords: tuple[Keyword, ...]


Expression = Literal | Name | Unary | Binary | Conditional | List | Comprehension | Subscript | Call


@dataclass(frozen=True, eq=False)
class Type(Node):
    """`real[N, 2]`. The element is `real`, `int`, `bool` or the dimension of a label column."""

    element: Name
    axes: tuple[Name | Literal, ...]


@dataclass(frozen=True, eq=False)
class Data(Node):
    name: Name
    type: Type
    columns: str | tuple[str, ...] | None  # after `from`: one name or pattern, or a list of names
    keys: tuple[str, ...]  # after `by`
    default: Expression | None


@dataclass(frozen=True, eq=False)
class DerivedData(Node):
    name: Name
    value: Expression


@dataclass(frozen=True, eq=False)
class Dim(Node):
    name: Name
    value: Expression | None


@dataclass(frozen=True, eq=False)
class Target(Node):
    """The left of `~` or `=`."""

    name: Name
    indices: tuple[Expression | Slice, ...]


@dataclass(frozen=True, eq=False)
class Draw(Node):
    target: Target
    distribution: Expression
    options: tuple[Keyword, ...]  # after `with`


@dataclass(frozen=True, eq=False)
class Assign(Node):
    target: Target
    value: Expression


@dataclass(frozen=True, eq=False)
class Var(Node):
    name: Name
    value: Expression


@dataclass(frozen=True, eq=False)
class For(Node):
    variable: Name
    over: Expression
    body: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class While(Node):
    condition: Expression
    body: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class If(Node):
    """`else if` arrives as an `If` alone in `otherwise`."""

    condition: Expression
    then: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Observe(Node):
    condition: Expression


@dataclass(frozen=True, eq=False)
class Factor(Node):
    value: Expression


@dataclass(frozen=True, eq=False)
class Return(Node):
    value: Expression


@dataclass(frozen=True, eq=False)
class Function(Node):
    name: Name
    parameters: tuple[Name, ...]
    body: tuple[Statement, ...]
    is_simulator: bool


@dataclass(frozen=True, eq=False)
class Extern(Node):
    name: Name
    parameters: tuple[Name, ...]
    returns: Type
    is_simulator: bool


@dataclass(frozen=True, eq=False)
class Import(Node):
    path: str


Statement = (
    Data
    | DerivedData
    | Dim
    | Draw
    | Assign
    | Var
    | For
    | While
    | If
    | Observe
    | Factor
    | Return
    | Function
    | Extern
    | Import
)


@dataclass(frozen=True, eq=False)
class Module:
    source: Source
    body: tuple[Statement, ...]

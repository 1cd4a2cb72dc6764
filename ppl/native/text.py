"""Writes one LLVM function as text, which is several times quicker than llvmlite's object model."""

import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# The same on every processor, so that sums are added in the same order. LLVM splits what is too wide.
LANES = 8
ATTRIBUTES = 'nounwind "min-legal-vector-width"="512"'


@dataclass(frozen=True)
class Value:
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_vector(self) -> bool:
        return self.type.startswith("<")

    @property
    def scalar_type(self) -> str:
        return self.type[:-1].rpartition(" ")[2] if self.is_vector else self.type

    def shaped(self, scalar_type: str) -> str:
        """That type, as a vector if this is one."""
        return vector_of(scalar_type) if self.is_vector else scalar_type


def vector_of(scalar_type: str) -> str:
    return f"<{LANES} x {scalar_type}>"


def real(number: float) -> Value:
    return Value("double", "0x" + struct.pack(">d", number).hex())


def integer(number: float | int) -> Value:
    return Value("i64", str(int(number)))


def splat(constant: Value) -> Value:
    return Value(vector_of(constant.type), f"splat ({constant})")


VECTOR = vector_of("double")
ALL_LANES = splat(Value("i1", "true"))
LANE_NUMBERS = Value(vector_of("i64"), f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>")


Lines = list["str | Lines"]


def _joined(lines: Lines) -> str:
    return "\n".join(line if isinstance(line, str) else _joined(line) for line in lines)


class Function:
    def __init__(self, header: str, declarations: dict[str, str]) -> None:
        self.header, self.declarations = header, declarations
        self._entry: list[str] = []
        self._lines: Lines = []
        self._numbers = itertools.count()

    def text(self) -> str:
        return _joined([f"define {self.header} {{", "entry:", *self._entry, self._lines, "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, type: str, instruction: str) -> Value:
        value = Value(type, f"%v{next(self._numbers)}")
        self.do(f"{value.name} = {instruction}")
        return value

    def gap(self) -> Lines:
        """Lines that can be filled in later."""
        lines: Lines = []
        self._lines.append(lines)
        return lines

    @contextmanager
    def into(self, gap: Lines) -> Iterator[None]:
        outer, self._lines = self._lines, gap
        yield
        self._lines = outer

    def slot(self, type: str) -> Value:
        value = Value("ptr", f"%s{next(self._numbers)}")
        self._entry.append(f"{value.name} = alloca {type}, align 64")
        return value

    def load(self, type: str, pointer: Value) -> Value:
        return self.let(type, f"load {type}, {pointer}, align {4 if type == 'i32' else 8}")

    def store(self, value: Value, pointer: Value) -> None:
        self.do(f"store {value}, {pointer}, align 8")

    def clear(self, pointer: Value, doubles: int) -> None:
        self.call("void", "llvm.memset.p0.i64", pointer, Value("i8", "0"), integer(8 * doubles), Value("i1", "false"))

    def offset(self, pointer: Value, by: Value, type: str = "double") -> Value:
        if by == integer(0):
            return pointer
        return self.let(by.shaped("ptr"), f"getelementptr {type}, {pointer}, {by}")

    def widened(self, value: Value) -> Value:
        if value.is_vector:
            return value
        if not value.name.startswith("%"):
            return splat(value)
        type = vector_of(value.type)
        first = self.let(type, f"insertelement {type} poison, {value}, i64 0")
        return self.let(type, f"shufflevector {first}, {type} poison, {vector_of('i32')} zeroinitializer")

    def matched(self, *values: Value) -> list[Value]:
        return list(map(self.widened, values)) if any(each.is_vector for each in values) else list(values)

    def binary(self, operation: str, a: Value, b: Value) -> Value:
        a, b = self.matched(a, b)
        return self.let(a.shaped("i1") if "cmp" in operation else a.type, f"{operation} {a}, {b.name}")

    def add_multiple(self, total: Value, value: Value, factor: float) -> Value:
        multiple = value if factor == 1 else self.binary("mul nsw", value, integer(factor))
        return multiple if total == integer(0) else self.binary("add nsw", total, multiple)

    def convert(self, operation: str, value: Value, scalar_type: str) -> Value:
        return self.let(value.shaped(scalar_type), f"{operation} {value} to {value.shaped(scalar_type)}")

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        condition, then, otherwise = self.matched(condition, then, otherwise)
        return self.let(then.type, f"select {condition}, {then}, {otherwise}")

    def lane(self, value: Value, number: Value) -> Value:
        return self.let(value.scalar_type, f"extractelement {value}, {number}") if value.is_vector else value

    def call(self, type: str, name: str, *arguments: Value, attributes: str = "", flags: str = "") -> Value:
        """Declares the function, unless the module defines it."""
        self.declarations.setdefault(
            name, f"declare {type} @{name}({', '.join(a.type for a in arguments)}) {attributes}"
        )
        instruction = f"call {flags} {type} @{name}({', '.join(map(str, arguments))})"
        if type != "void":
            return self.let(type, instruction)
        self.do(instruction)
        return Value(type, "")

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """One from doubles to a double, or from vectors of them to a vector."""
        operands = self.matched(*arguments)
        suffix = f"v{LANES}f64" if operands[0].is_vector else "f64"
        return self.call(operands[0].type, f"llvm.{name}.{suffix}", *operands)

    def any(self, mask: Value) -> Value:
        return self.call("i1", f"llvm.vector.reduce.or.v{LANES}i1", mask) if mask.is_vector else mask

    def sum_of_lanes(self, value: Value) -> Value:
        return self.call("double", f"llvm.vector.reduce.fadd.v{LANES}f64", real(-0.0), value, flags="reassoc")

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 10000}' if rarely else ""
        self.do(f"br {condition}, label %{inside}, label %{after}{weights}\n{inside}:")
        yield
        self.do(f"br label %{after}\n{after}:")

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Gives the label that `leave_unless` takes."""
        top, after = self.label(), self.label()
        self.do(f"br label %{top}\n{top}:")
        yield after
        self.do(f"br label %{top}\n{after}:")

    def leave_unless(self, condition: Value, after: str) -> None:
        onward = self.label()
        self.do(f"br {condition}, label %{onward}, label %{after}\n{onward}:")

    @contextmanager
    def counting(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        counter = self.slot("i64")
        self.store(start, counter)
        with self.forever() as after:
            position = self.load("i64", counter)
            self.leave_unless(self.binary("icmp slt", position, stop), after)
            yield position
            self.store(self.binary("add nsw", position, integer(step)), counter)

    def leave(self, result: Value) -> None:
        self.do(f"ret {result}\n{self.label()}:")

"""A binomial sampler that is quick when its arguments change with every call, as they do in an epidemic.

NumPy's spends most of such a call on setting up. This one inverts where the mean is small, and otherwise uses
transformed rejection (Hörmann 1993, BTRS) with a table of log-factorials. Counts beyond the table go to NumPy's.
"""

import math
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import Any, ClassVar

import numpy as np

from ppl.arrays import Floats
from ppl.native import random
from ppl.native.primitives import PURE
from ppl.native.text import Function, Value, integer, real

TABLE_SIZE = 2**14
LEAST_MEAN = 10  # for which the rejection method's bounds hold
RANDOM, P, N, SCRATCH = Value("ptr", "%random"), Value("double", "%p"), Value("i64", "%n"), Value("ptr", "%scratch")


@dataclass(frozen=True)
class _Real:
    """A double whose arithmetic writes instructions."""

    code: Function
    value: Value

    def of(self, operand: "_Real | float") -> Value:
        return operand.value if isinstance(operand, _Real) else real(operand)

    def _binary(self, operation: str, other: "_Real | float") -> "_Real":
        return _Real(self.code, self.code.binary(operation, self.value, self.of(other)))

    __add__: ClassVar[Any] = partialmethod(_binary, "fadd")
    __sub__: ClassVar[Any] = partialmethod(_binary, "fsub")
    __mul__: ClassVar[Any] = partialmethod(_binary, "fmul")
    __truediv__: ClassVar[Any] = partialmethod(_binary, "fdiv")

    def compare(self, relation: str, other: "_Real | float") -> Value:
        return self.code.binary(f"fcmp {relation}", self.value, self.of(other))

    def apply(self, name: str) -> "_Real":
        if name in ("sqrt", "floor", "fabs"):
            return _Real(self.code, self.code.intrinsic(name, self.value))
        return _Real(self.code, self.code.call("double", name, self.value, attributes=PURE))


@cache
def _log_factorials() -> Floats:
    return np.array([math.lgamma(count + 1) for count in range(TABLE_SIZE)])


def define(declarations: dict[str, str]) -> str:
    """Adds a function with the signature of NumPy's `random_binomial` to a module, and names it."""
    if "binomial" not in declarations:
        declarations["rarer"] = _rarer_outcomes(declarations).text()
        code = Function(f"internal i64 @binomial({RANDOM}, {P}, {N}, {SCRATCH}) noinline", declarations)
        with code.when(code.binary("icmp sge", N, integer(TABLE_SIZE)), rarely=True):
            code.leave(code.call("i64", "random_binomial", RANDOM, P, N, SCRATCH))
        is_likely = code.binary("fcmp ogt", P, real(0.5))
        rarer = code.select(is_likely, code.binary("fsub", real(1), P), P)
        count = code.convert("fptosi", code.call("double", "rarer", RANDOM, rarer, N), "i64")
        code.do(f"ret {code.select(is_likely, code.binary('sub', N, count), count)}")
        declarations["binomial"] = code.text()
    return "binomial"


def _rarer_outcomes(declarations: dict[str, str]) -> Function:
    code = Function(f"internal double @rarer({RANDOM}, {P}, {N})", declarations)
    n, p = _Real(code, code.convert("sitofp", N, "double")), _Real(code, P)
    with code.when((n * p).compare("oeq", 0)):
        code.leave(real(0))
    with code.when((n * p).compare("olt", LEAST_MEAN)):
        _invert(n, p)
    _reject(n, p)
    code.do("unreachable")
    return code


def _uniform(code: Function) -> _Real:
    return _Real(code, code.call("double", "next_double", code.offset(RANDOM, integer(random.STATE_AT))))


def _to_the_n(base: _Real) -> _Real:
    """By squaring, with no branch, which takes half the time of a log and an exp."""
    code, power = base.code, _Real(base.code, real(1))
    for bit in range(TABLE_SIZE.bit_length() - 1):
        is_set = code.binary("icmp ne", code.binary("and", N, integer(1 << bit)), integer(0))
        power, base = power * _Real(code, code.select(is_set, base.value, real(1))), base * base
    return power


def _invert(n: _Real, p: _Real) -> None:
    code = n.code
    odds, none = p / (p * -1 + 1), _to_the_n(p * -1 + 1)
    left, mass = code.slot("double"), code.slot("double")
    with code.forever():  # again only if rounding has left the masses short of the uniform
        code.store(_uniform(code).value, left)
        code.store(none.value, mass)
        with code.counting(integer(0), code.binary("add", N, integer(1))) as count:
            k = _Real(code, code.convert("sitofp", count, "double"))
            share, own = (_Real(code, code.load("double", slot)) for slot in (left, mass))
            with code.when(share.compare("olt", own)):
                code.leave(k.value)
            code.store((share - own).value, left)
            code.store((own * (odds * (n - k) / (k + 1))).value, mass)


def _reject(n: _Real, p: _Real) -> None:
    code = n.code
    table = code.convert("inttoptr", integer(_log_factorials().ctypes.data), "ptr")

    def log_factorials(k: _Real) -> _Real:
        """log k! + log (n - k)!"""
        places = (code.offset(table, code.convert("fptosi", each.value, "i64")) for each in (k, n - k))
        first, second = (_Real(code, code.load("double", place)) for place in places)
        return _Real(code, code.binary("fadd", first.value, second.value))

    q = p * -1 + 1
    spread = (n * p * q).apply("sqrt")
    b = spread * 2.53 + 1.15
    a = b * 0.0248 + p * 0.01 - 0.0873
    with code.forever():
        u, v = _uniform(code) - 0.5, _uniform(code)
        edge = u.apply("fabs") * -1 + 0.5
        k = ((a * 2 / edge + b) * u + n * p + 0.5).apply("floor")
        with code.when(code.binary("and", k.compare("oge", 0), k.compare("ole", n))):
            with code.when(code.binary("and", edge.compare("oge", 0.07), (v * b).compare("ole", b * 0.92 - 4.2))):
                code.leave(k.value)
            mode = ((n + 1) * p).apply("floor")
            log_ratio = log_factorials(mode) - log_factorials(k) + (k - mode) * (p / q).apply("log")
            height = v * (b * 2.83 + 5.1) * spread / (b * (a / (edge * edge) + b))
            with code.when(height.apply("log").compare("ole", log_ratio)):
                code.leave(k.value)

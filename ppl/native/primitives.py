"""Primitives as instructions, intrinsics and calls of C functions."""

from collections.abc import Sequence

from ppl.ir.expressions import Primitive
from ppl.native.capsules import scipy_address
from ppl.native.elementary import ON_VECTORS
from ppl.native.text import LANES, Function, Value, integer, real

# `contract` allows fused multiply-adds. No flag assumes away NaN or infinity.
ARITHMETIC = {"+": "fadd contract", "-": "fsub contract", "*": "fmul contract", "/": "fdiv"}
COMPARISONS = {"<": "fcmp olt", "<=": "fcmp ole", "==": "fcmp oeq"}
INTRINSICS = {
    **{name: name for name in ("sqrt", "floor", "ceil")},
    "abs": "fabs",
    "round": "rint",  # `roundeven` is missing from most C libraries, and older processors would call it
    "min": "minimum",
    "max": "maximum",
}
PURE = "nounwind willreturn memory(none)"
SCIPY = "scipy:"


def number(code: Function, value: Value) -> Value:
    kind = value.scalar_type
    return value if kind == "double" else code.convert("uitofp" if kind == "i1" else "sitofp", value, "double")


def truth(code: Function, value: Value) -> Value:
    return value if value.scalar_type == "i1" else code.binary("fcmp une", number(code, value), real(0))


def apply(code: Function, primitive: Primitive, operands: Sequence[Value], symbols: dict[str, int]) -> Value:
    """`symbols` gets the address of any function that the process does not already know."""
    name = primitive.name
    if name in ("and", "or"):
        return code.binary(name, *(truth(code, each) for each in operands))
    if name == "not":
        return code.binary("xor", truth(code, operands[0]), Value("i1", "true"))
    arguments = code.matched(*(number(code, each) for each in operands))
    if instruction := ARITHMETIC.get(name) or COMPARISONS.get(name):
        return code.binary(instruction, *arguments)
    if name == "negate":
        return code.let(arguments[0].type, f"fneg {arguments[0]}")
    if name in INTRINSICS:
        return code.intrinsic(INTRINSICS[name], *arguments)
    if name in ON_VECTORS and arguments[0].is_vector:
        return ON_VECTORS[name](code, *arguments)
    function = primitive.c_function
    assert function, name
    if function.startswith(SCIPY):
        function = function.replace(":", ".")
        symbols[function] = _scipy_address(function.partition(".")[2], len(arguments))
        arguments.append(Value("i32", "0"))  # Cython's `skip_dispatch`
    if not arguments[0].is_vector:
        return code.call("double", function, *arguments, attributes=PURE)
    results = code.slot(arguments[0].type)
    with code.counting(integer(0), integer(LANES)) as lane:
        result = code.call("double", function, *(code.lane(each, lane) for each in arguments), attributes=PURE)
        code.store(result, code.offset(results, lane))
    return code.load(arguments[0].type, results)


def _scipy_address(name: str, arity: int) -> int:
    """Of the overload that takes and returns doubles."""
    return scipy_address("special.cython_special", name, f"double ({'double, ' * arity}int __pyx_skip_dispatch)")

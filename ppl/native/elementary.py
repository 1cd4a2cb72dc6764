"""exp, expm1, log and log1p on vectors, inline, to within two units in the last place."""

import math
from collections.abc import Sequence

from ppl.native.text import Function, Value, integer, real

# log 2 in two parts, the first so short that its product with any exponent is exact.
LOG_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
LOG_2_LOW = 1.9082149292705877e-10
ROUNDER = 1.5 * 2**52  # adding it leaves a double's nearest integer in its low bits
VANISHING = -2046 * math.log(2)  # both halves of its power of two have the bits of 0, and spare a slow underflow
SMALLEST_NORMAL = 2.0**-1022


def _multiply_add(code: Function, a: Value, b: Value, c: Value) -> Value:
    return code.intrinsic("fmuladd", a, b, c)


def _polynomial(code: Function, x: Value, coefficients: Sequence[float]) -> Value:
    """By Estrin's scheme, whose chain of dependent steps is short."""
    terms = [real(each) for each in coefficients]
    while len(terms) > 1:
        pairs = [terms[start : start + 2] for start in range(0, len(terms), 2)]
        terms = [_multiply_add(code, pair[1], x, pair[0]) if pair[1:] else pair[0] for pair in pairs]
        x = code.binary("fmul", x, x)
    return terms[0]


def _reduced(code: Function, x: Value) -> tuple[Value, Value, Value]:
    """exp(x) is exp of the first, times two powers of two, which together reach past the normal numbers."""
    for comparison, limit, instead in ("olt", -746, VANISHING), ("ogt", 710, 710):
        x = code.select(code.binary(f"fcmp {comparison}", x, real(limit)), real(instead), x)
    shifted = _multiply_add(code, x, real(1 / math.log(2)), real(ROUNDER))
    power = code.binary("fsub", shifted, real(ROUNDER))
    rest = _multiply_add(code, power, real(-LOG_2_LOW), _multiply_add(code, power, real(-LOG_2_HIGH), x))
    exponent = code.binary(
        "sub", code.convert("bitcast", shifted, "i64"), code.convert("bitcast", real(ROUNDER), "i64")
    )
    half = code.binary("ashr", exponent, integer(1))
    parts = half, code.binary("sub", exponent, half)
    bits = [code.binary("shl", code.binary("add", part, integer(1023)), integer(52)) for part in parts]
    first, second = (code.convert("bitcast", each, "double") for each in bits)
    return rest, first, second


def exp(code: Function, x: Value) -> Value:
    rest, first, second = _reduced(code, x)
    tail = _polynomial(code, rest, [1 / math.factorial(order) for order in range(1, 14)])
    return code.binary("fmul", code.binary("fmul", _multiply_add(code, tail, rest, real(1)), first), second)


def expm1(code: Function, x: Value) -> Value:
    rest, first, second = _reduced(code, x)
    tail = _polynomial(code, rest, [1 / math.factorial(order) for order in range(2, 14)])
    small = _multiply_add(code, tail, code.binary("fmul", rest, rest), rest)
    power = code.binary("fmul", first, second)
    result = _multiply_add(code, small, power, code.binary("fsub", power, real(1)))
    # The power alone may overflow where the result does not.
    large = code.binary("fmul", _multiply_add(code, small, first, first), second)
    return code.select(code.binary("fcmp ogt", x, real(700)), large, result)


def log(code: Function, x: Value) -> Value:
    tiny = code.binary("fcmp olt", x, real(SMALLEST_NORMAL))
    bits = code.convert("bitcast", code.select(tiny, code.binary("fmul", x, real(2.0**54)), x), "i64")
    # x = 2^exponent * mantissa, with the mantissa between the square roots of a half and of two.
    from_root = code.binary("sub", bits, code.convert("bitcast", real(math.sqrt(0.5)), "i64"))
    whole = code.binary("ashr", from_root, integer(52))
    mantissa = code.convert("bitcast", code.binary("sub", bits, code.binary("shl", whole, integer(52))), "double")
    exponent = code.convert("sitofp", code.convert("trunc", whole, "i32"), "double")
    exponent = code.binary("fsub", exponent, code.select(tiny, real(54), real(0)))
    # log(1 + f) = 2 atanh(s) = f - s (f - series), where s = f / (2 + f).
    f = code.binary("fsub", mantissa, real(1))
    s = code.binary("fdiv", f, code.binary("fadd", f, real(2)))
    square = code.binary("fmul", s, s)
    series = _polynomial(code, square, [2 / odd for odd in range(3, 23, 2)])
    near_one = _multiply_add(code, s, _multiply_add(code, series, square, code.binary("fsub", real(0), f)), f)
    result = _multiply_add(code, exponent, real(LOG_2_HIGH), _multiply_add(code, exponent, real(LOG_2_LOW), near_one))
    at_or_below_zero = code.select(code.binary("fcmp oeq", x, real(0)), real(-math.inf), real(math.nan))
    result = code.select(code.binary("fcmp ogt", x, real(0)), result, at_or_below_zero)
    return code.select(code.binary("fcmp oeq", x, real(math.inf)), x, result)


def log1p(code: Function, x: Value) -> Value:
    total = code.binary("fadd", x, real(1))
    lost = code.binary("fsub", x, code.binary("fsub", total, real(1)))
    correction = code.binary("fdiv", lost, total)
    return code.binary(
        "fadd", log(code, total), code.select(code.binary("fcmp ord", correction, correction), correction, real(0))
    )


ON_VECTORS = {"exp": exp, "expm1": expm1, "log": log, "log1p": log1p}

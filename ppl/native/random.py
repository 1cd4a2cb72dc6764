"""Random streams keyed on a seed and a number, in the form that NumPy's C samplers take.

The generator is xoshiro256++ (Blackman and Vigna 2021), and SplitMix64 fills its state.
"""

from ppl.native.text import Function, Value, integer, real

# In words: NumPy's `bitgen_t` (a state pointer and four functions), our state, and room for its `binomial_t`.
STATE_AT, SCRATCH_AT, STATE_SIZE = 5, 9, 48
GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def definitions(declarations: dict[str, str]) -> None:
    """Adds `@next_double` and `@start_stream(ptr random, i64 seed, i64 number)` to a module."""
    for name, write in (
        ("next_uint64", _next_uint64),
        ("next_uint32", _next_uint32),
        ("next_double", _next_double),
        ("start_stream", _start_stream),
    ):
        declarations[name] = write(declarations).text()


def _word(number: int) -> Value:
    return integer(number - (1 << 64) * (number >> 63))


def _next_uint64(declarations: dict[str, str]) -> Function:
    code = Function("internal i64 @next_uint64(ptr %state)", declarations)

    def rotated(value: Value, by: int) -> Value:
        return code.call("i64", "llvm.fshl.i64", value, value, integer(by))

    pointers = [code.offset(Value("ptr", "%state"), integer(word)) for word in range(4)]
    a, b, c, d = (code.load("i64", pointer) for pointer in pointers)
    result = code.binary("add", rotated(code.binary("add", a, d), 23), a)
    c, d = code.binary("xor", c, a), code.binary("xor", d, b)
    shifted = code.binary("shl", b, integer(17))
    state = code.binary("xor", a, d), code.binary("xor", b, c), code.binary("xor", c, shifted), rotated(d, 45)
    for word, pointer in zip(state, pointers, strict=True):
        code.store(word, pointer)
    code.do(f"ret {result}")
    return code


def _next_uint32(declarations: dict[str, str]) -> Function:
    code = Function("internal i32 @next_uint32(ptr %state)", declarations)
    high = code.binary("lshr", code.call("i64", "next_uint64", Value("ptr", "%state")), integer(32))
    code.do(f"ret {code.convert('trunc', high, 'i32')}")
    return code


def _next_double(declarations: dict[str, str]) -> Function:
    code = Function("internal double @next_double(ptr %state)", declarations)
    high = code.binary("lshr", code.call("i64", "next_uint64", Value("ptr", "%state")), integer(11))
    code.do(f"ret {code.binary('fmul', code.convert('sitofp', high, 'double'), real(2.0**-53))}")
    return code


def _start_stream(declarations: dict[str, str]) -> Function:
    code = Function("internal void @start_stream(ptr %random, i64 %seed, i64 %number)", declarations)
    random = Value("ptr", "%random")

    def split_mix(start: Value, steps: Value) -> Value:
        value = code.binary("add", start, code.binary("mul", steps, _word(GOLDEN_GAMMA)))
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            value = code.binary(
                "mul", code.binary("xor", value, code.binary("lshr", value, integer(shift))), _word(factor)
            )
        return value

    key = split_mix(split_mix(Value("i64", "%seed"), integer(1)), Value("i64", "%number"))
    functions = [Value("ptr", f"@next_{kind}") for kind in ("uint64", "uint32", "double", "uint64")]
    words = [code.offset(random, integer(STATE_AT)), *functions, *(split_mix(key, integer(n)) for n in range(1, 5))]
    for position, word in enumerate(words):
        code.store(word, code.offset(random, integer(position)))
    code.do("ret void")
    return code

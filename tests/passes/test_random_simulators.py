"""Random simulators that change their `var`s, against the same statements run by Python.

Their inputs are drawn and read back, so each run has one right answer.
`python -m tests.passes.test_random_simulators FIRST LAST` tries a range of seeds, and prints those that fail.
"""

import random
import sys

import numpy as np
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import ppl
from tests.passes.oracle import NAMES
from tests.passes.programs import SIZES


def statements(random, size, depth, indices=("0", "k"), values=("a", "b", "x[0]"), vectors=("v", "w", "x")):
    choice = random.choice

    def position():
        return choice([*indices, *indices[-1:], f"({choice(indices)} + 1) % {size}"])

    def scalar(depth=2):
        if not depth:
            return choice([*values, *(f"{each}[{position()}]" for each in vectors)])
        a, b = scalar(depth - 1), scalar(0)
        forms = [
            a,
            f"sin({a} + {b})",
            f"({a} / (2 + cos({b})))",
            f"({a} if {condition()} else {b})",
            f"kinked({a}, {b})",
        ]
        return choice([*forms, f"{choice(['mean', 'max'])}({vector()})", f"sum({vector()}[:{position()}])"])

    def vector():
        a, b = choice(vectors), choice(vectors)
        forms = [f"sin({a} + {scalar(0)})", f"(({a} - {b}) / 2)", f"softmax({a})", f"tanh(cumsum({a}))"]
        return choice([a, *forms, f"concat({a}[1:], {b}[:1])"])

    def condition():
        return choice([f"{scalar(0)} > 0.137", f"{position()} % 2 == 1"])

    def block(head, more=(), first=()):
        inner = statements(random, size, depth - 1, (*indices, *more), values, vectors)
        return [head + " {", *(f"  {line}" for line in (*first, *inner)), "}"]

    for _ in range(random.randint(2, 4)):
        name = f"n{random.randrange(10**9)}"
        match random.randrange(11 if depth else 7):
            case 0 | 1:
                yield f"{choice('ab')} = sin({scalar()} + 1)"
            case 2:
                yield f"{choice('vw')}[{position()}] = sin({scalar()} + 1)"
            case 3:
                yield f"{choice('vw')} = 1 * {vector()}"
            case 4:
                yield f"k = ({position()} + ({condition()})) % {size}"
            case 5:
                yield f"{name} = {scalar()}"
                values = (*values, name)
            case 6:
                yield f"{name} = 1 * {vector()}"
                vectors = (*vectors, name)
            case 7 | 8:
                yield from block(f"for {name} in range({choice([size, size, position()])})", [name])
            case 9:
                yield from block(f"if {condition()}")
                yield from block("else") if random.random() < 0.5 else ()
            case 10:
                yield f"var {name} = 0"
                yield from block(f"while {name} < 3 and {condition()}", first=[f"{name} = {name} + 1"])


def program(seed):
    generator = random.Random(seed)
    size = generator.choice(SIZES[:5])
    start = ["var a = x[0]", "var b = 0.5", "var k = 0", "var v = 1 * x", "var w = cos(x)"]
    return size, [*start, *statements(generator, size, 2), *statements(generator, size, 2)]


def compare(size, lines):
    kinked = (
        "fn kinked(a, b) { if a > 0.31 { return log(a) * b }; return sqrt(-a * b) if a * b < -0.23 else a * b + a }"
    )
    body = "\n".join([*lines, "return concat(concat(v, w), [a, b, k])"])
    model = ppl.parse(f"{kinked}\nsimulator s(x) {{\n{body}\n}}\ndim N = {size}\nx[N] ~ Normal(0, 1)\nz ~ s(x)").given()
    python = "\n".join(line.removesuffix(" {") + ":" * line.endswith("{") for line in lines if line.strip() != "}")
    for target in "native", "numpy":
        draws = model.simulate(3, seed=1, target=target)
        for x, found in zip(draws["x"], draws["z"], strict=True):
            exec(python.replace("var ", ""), scope := NAMES | {"x": x})
            expected = np.hstack([scope[name] for name in "vwabk"])
            np.testing.assert_allclose(found, expected, atol=1e-8, err_msg=target)


@settings(derandomize=True, deadline=None, max_examples=8, database=None, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_final_state(seed):
    size, lines = program(seed)
    note("\n".join(lines))
    compare(size, lines)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            compare(*program(seed))
            print(seed, "ok", flush=True)
        except Exception as error:
            print(seed, "FAILED", repr(error)[:300], flush=True)

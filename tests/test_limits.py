"""Each limit of `docs/limits.md`, from both sides, in a process with little memory and time."""

import json
import sys

import pytest

import ppl
from tests.capped import capped

X = "x ~ Normal(0, 1)\n"
DOUBLINGS = "fn f0(x) { return x }\n" + "".join(f"fn f{n + 1}(x) {{ return f{n}(x) + f{n}(-x) }}\n" for n in range(40))
TRIANGLES = "i0 = 12; " + "".join(f"for i{k + 1} in range(i{k}) {{ " for k in range(10)) + "n = n + 1" + " }" * 10
LOOP = "simulator s() {{ var n = 0; {}; return n }}\nn ~ s()"
EVENTS = "fn rates(x) { return [1e9] }\nn ~ gillespie(rates, [[1]], [0], 0, [1])"
WIDE = "dim N = 1001\nx[N] ~ StudentT(9, 0, 1)\nfactor -sum(x) ^ 2"
CLIQUE = "dim N = 25\nb[N] ~ Bernoulli(0.5)\nfor i in N { for j in range(i) { factor 0.1 * b[i] * b[j] } }"


def model(text):
    return ppl.parse(text).given()


def slope(text):
    return float(model(X + "factor " + text).gradient({"x": 1.0})["x"]) + 1


def drawn(text):
    return int(model(text).simulate(seed=1)["n"].sum())


# What is run, and its value or the code of its error.
CASES = {
    "1 MB": (lambda: len(model(X.ljust(10**6)).variables), 1),
    "over 1 MB": (lambda: model(X.ljust(10**6 + 1)), "program-too-large"),
    "200 brackets": (lambda: slope("(" * 200 + "x" + ")" * 200), 1),
    "more brackets": (lambda: slope("(" * 400_000), "nesting-too-deep"),
    "190 conditions": (lambda: slope("0 if x > 2 else " * 190 + "3 * x"), 3),
    "a long sum": (lambda: slope(" + ".join(f"{n} * x" for n in range(1500))), 1500 * 1499 / 2),
    "a deep expression": (lambda: slope("x" + " * x" * 590), 591),
    "a deeper one": (lambda: slope("x" + " * x" * 610), "nesting-too-deep"),
    "inlining": (lambda: model(DOUBLINGS + "y = f40(1)"), "program-too-large"),
    "an array": (lambda: model("dim N = 100000\nx[N, N] ~ Normal(0, 1)"), "memory-limit"),
    "a constant": (lambda: model("y = sum([i for i in range(10 ^ 11)])"), "memory-limit"),
    "simulations": (lambda: model(X).simulate(10**11), "memory-limit"),
    "draws": (lambda: model(X).fit("nuts", draws=10**10), "memory-limit"),
    "work": (lambda: drawn(LOOP.format("for i in range(10 ^ 13) { n = n + 1 }")), "program-too-large"),
    "triangles": (lambda: drawn(LOOP.format(TRIANGLES)), 66),
    "a million steps": (lambda: drawn(LOOP.format("while n < 1000000 { n = n + 1 }")), 10**6),
    "more steps": (lambda: drawn(LOOP.format("while n < 1000001 { n = n + 1 }")), "step-limit"),
    "nested steps": (lambda: drawn(LOOP.format("while true { n = 0; while n < 9e5 { n = n + 1 } }")), "step-limit"),
    "a random length": (lambda: drawn(LOOP.format("k ~ Poisson(1e11); for i in range(k) { n = i }")), "step-limit"),
    "events": (lambda: drawn(EVENTS), "step-limit"),
    "a table": (lambda: model(CLIQUE).choice()[0], "gibbs"),
    "a dense metric": (lambda: model(WIDE).fit("nuts", metric="dense"), "bad-option"),
    "a dense covariance": (lambda: model(WIDE).fit("vi", family="full-rank"), "family-too-large"),
}


@pytest.fixture(scope="module")
def outcomes():
    done = capped("-m", "tests.test_limits", seconds=40)
    return dict(map(json.loads, done.stdout.splitlines())), done.stderr


@pytest.mark.parametrize("case", CASES)
def test_a_limit(outcomes, case):
    found, complaints = outcomes
    assert found.get(case) == CASES[case][1], complaints


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        try:
            outcome = CASES[case][0]()
        except ppl.Error as error:
            outcome = error.code
        print(json.dumps([case, outcome]), flush=True)

"""How the cost of structured models grows with their data.

    python benchmarks/structure.py

For each model and size it prints the CPU time of three things, and each as a ratio to the size before: checking the
data, compiling, and the work itself. That is one gradient, or for the Kalman smoother a whole exact fit.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

import ppl

SIZES = (1_000, 10_000, 100_000)

HMM = """
data y: real[T]
dim K = 3
move[K] ~ Dirichlet(ones(K))
mu ~ Ordered(Normal(zeros(K), 5))
state[0] ~ Categorical(ones(K) / K)
for t in range(1, T) { state[t] ~ Categorical(move[state[t - 1]]) }
y ~ Normal(mu[state], 1)
"""
MIXTURE = """
data y: real[N]
dim K = 3
share ~ Dirichlet(ones(K))
mu ~ Ordered(Normal(zeros(K), 5))
sigma[K] ~ HalfNormal(2)
cluster[N] ~ Categorical(share)
y ~ Normal(mu[cluster], sigma[cluster])
"""
CHANGE_POINT = """
data y: real[T]
change ~ DiscreteUniform(1, T - 1)
before ~ Normal(0, 5)
after ~ Normal(0, 5)
for t in T { y[t] ~ Normal(before if t < change else after, 1) }
"""
RANDOM_WALK = """
data y: real[T]
level[0] ~ Normal(0, 1)
for t in range(1, T) { level[t] ~ Normal(level[t - 1], 0.3) }
y ~ Normal(level, 1)
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def gradient_costs(model: ppl.Model, size: int) -> tuple[float, float]:
    points = np.zeros((max(SIZES) * 10 // size, model.density().size))
    compiling = seconds(model.density().kernel)
    return compiling, min(seconds(partial(model.density().value_and_gradient, points)) for _ in range(3)) / len(points)


def smoother_costs(model: ppl.Model, size: int) -> tuple[float, float]:
    """It compiles nothing, so the work is all of it: recognising the model, factorising and drawing."""
    return np.nan, seconds(partial(model.fit, "exact", draws=100, seed=1))


def main() -> None:
    print(
        f"{'':16}{'points':>8}" + "".join(f"{title + ', ms':>15}{'ratio':>7}" for title in ("check", "compile", "work"))
    )
    for name, source, measure in (
        ("HMM", HMM, gradient_costs),
        ("mixture", MIXTURE, gradient_costs),
        ("change point", CHANGE_POINT, gradient_costs),
        ("Kalman smoother", RANDOM_WALK, smoother_costs),
    ):
        program, before = ppl.parse(source), np.full(3, np.nan)
        measure(program.given(y=np.zeros(100)), max(SIZES))  # so that imports are not counted
        for size in SIZES:
            y, start = np.random.default_rng(size).normal(size=size), time.process_time()
            model = program.given(y=y)
            if measure is gradient_costs:
                model.density()
            costs = np.array([time.process_time() - start, *measure(model, size)])
            cells = "".join(
                f"{1e3 * cost:15.3f}{ratio:7.1f}" for cost, ratio in zip(costs, costs / before, strict=True)
            )
            print(f"{name:16}{size:8,}{cells.replace('nan', '  -')}", flush=True)
            before = costs


if __name__ == "__main__":
    main()

"""The speed of default fits, on the examples and on simulated data. It needs no other system.

    python benchmarks/speed.py

`rate` is the smallest effective sample size for each CPU second of a whole fit, once compiled. `first` is the wall time
from starting Python to the draws. `two cores` is the wall time on one core over that on two.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from structure import HMM, MIXTURE, seconds

import ppl

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
ROWS, COLUMNS = 10_000, 25
REPEATS = 5


def example(name: str) -> ppl.Model:
    return ppl.load(EXAMPLES / name / "model.pml").given(EXAMPLES / name / "data.csv")


def logistic(rows: int = ROWS) -> ppl.Model:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, COLUMNS))
    y = x @ random.normal(size=COLUMNS) > random.logistic(size=rows)
    return ppl.parse("data X: real[N, D]; data y: bool[N]; b[D] ~ Normal(0, 1); y ~ Bernoulli(logit=X @ b)").given(
        X=x, y=y
    )


def three_states(source: str, length: int) -> ppl.Model:
    random = np.random.default_rng(0)
    return ppl.parse(source).given(y=random.normal(4.0 * (np.cumsum(random.random(length) < 0.2) % 3)))


WORKLOADS: dict[str, tuple[Callable[[], ppl.Model], dict[str, float]]] = {
    "schools": (lambda: example("schools"), {}),
    "regression": (lambda: example("regression"), {}),
    "HMM": (lambda: three_states(HMM, 200), {}),
    "mixture": (lambda: three_states(MIXTURE, 1000), {}),
    "logistic": (logistic, {}),
    "logistic, one chain": (logistic, {"chains": 1}),
    "influenza": (lambda: example("influenza"), {"tolerance": 100}),
    "influenza, closer": (lambda: example("influenza"), {"tolerance": 77}),
}


def wall(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(name: str) -> str:
    build, options = WORKLOADS[name]
    model = build()
    model.fit(seed=0, **options)
    rates, gains = [], []
    for seed in range(1, REPEATS + 1):
        cpu, start = time.process_time(), time.perf_counter()
        fit = model.fit(seed=seed, cores=1, **options)
        rates.append(fit.diagnostics["ess"] / (time.process_time() - cpu))
        gains.append((time.perf_counter() - start) / wall(lambda seed=seed: model.fit(seed=seed, cores=2, **options)))
    first = min(wall(lambda: subprocess.run([sys.executable, __file__, name], check=True)) for _ in range(3))
    return f"{name:22}{statistics.median(rates):10,.0f}{first:10.2f}{statistics.median(gains):12.2f}"


def against_memory(rows: int) -> str:
    """A logistic gradient reads its matrix once, so it cannot beat a bare pass over that much memory."""
    density, matrix = logistic(rows).density(), np.ones(rows * COLUMNS)
    points = np.zeros((max(3, 2_000_000 // rows), COLUMNS))
    gradient = min(seconds(lambda: density.value_and_gradient(points)) for _ in range(10)) / len(points)
    bare = min(seconds(lambda: [matrix.max() for _ in points]) for _ in range(10)) / len(points)
    return f"logistic gradient, {rows:,} rows: {1e6 * gradient:,.0f} µs, {gradient / bare:.1f} times a bare pass"


def against_arithmetic(points: int = 2000) -> str:
    """Three normals take two exps and two logs for each point, which NumPy's own vector code is a yardstick for."""
    density, values = three_states(MIXTURE, points).density(), np.linspace(0.1, 5, points)
    places, out = np.zeros((500, density.size)), np.empty(points)
    gradient = min(seconds(lambda: density.value_and_gradient(places)) for _ in range(10))
    bare = min(seconds(lambda: [f(values, out=out) for _ in places for f in (np.exp, np.log1p) * 2]) for _ in range(10))
    each = 1e9 * gradient / len(places) / points
    return f"mixture gradient: {each:.1f} ns a point, {gradient / bare:.1f} times its exps and logs alone"


def main() -> None:
    if sys.argv[1:]:
        build, options = WORKLOADS[sys.argv[1]]
        build().fit(seed=1, **options)
        return
    print(f"{'':22}{'rate':>10}{'first, s':>10}{'two cores':>12}")
    for name in WORKLOADS:
        print(measure(name), flush=True)
    print(*map(against_memory, (ROWS, 100 * ROWS)), against_arithmetic(), sep="\n")


if __name__ == "__main__":
    main()

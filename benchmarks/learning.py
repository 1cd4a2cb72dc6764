"""Variational inference at scale, each model in a process of its own.

    python benchmarks/learning.py [logistic] [lda] [network] [vae]

The times and the peak memory cover reading the model, compiling and fitting. The data are made before the clock starts,
and the score is worked out after the memory is read. The digits need scikit-learn.
"""

import multiprocessing
import resource
import runpy
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ppl

EXAMPLES = Path(__file__).parents[1] / "examples"
LOGISTIC = "data X: real[N, D]; data y: bool[N]; b[D] ~ Normal(0, 1); y ~ Bernoulli(logit=X @ b)"


class Task(NamedTuple):
    source: str
    data: dict[str, Any]
    options: dict[str, Any]
    score: Callable[[ppl.Fit], str]


def example(name: str) -> tuple[str, dict[str, Any]]:
    return (EXAMPLES / name / "model.pml").read_text(), runpy.run_path(str(EXAMPLES / name / "make_data.py"))


def logistic() -> Task:
    random = np.random.default_rng(0)
    x = random.normal(size=(1_000_000, 20))
    y = x @ random.normal(size=20) / 3 > random.logistic(size=len(x))

    def score(fit: ppl.Fit) -> str:
        laplace = fit.model.fit("laplace", seed=1)
        sd = laplace["b"][0].std(axis=0)
        error, ratios = np.abs(fit.mean("b") - laplace.mean("b")) / sd, fit["b"][0].std(axis=0) / sd
        return f"against Laplace: means within {error.max():.2f} sd, sds {ratios.min():.2f} to {ratios.max():.2f} times"

    return Task(LOGISTIC, {"X": x, "y": y}, {"batch": 1000}, score)


def lda() -> Task:
    source, script = example("lda")
    columns, usage = script["corpus"](documents=1000, length=100)

    def score(fit: ppl.Fit) -> str:
        distances = np.abs(usage[:, None, np.unique(columns["word"])] - fit.mean("usage")).sum(axis=-1) / 2
        return f"each planted topic found within {distances.min(axis=1).max():.3f} in total variation"

    return Task(source, columns, {"batch": 5000}, score)


def network() -> Task:
    source, script = example("neural_network")

    def score(fit: ppl.Fit) -> str:
        near, gap, far = fit.predict(x=[1, 0, 6], seed=1)["curve"][0].std(axis=0)
        return f"sd of the curve {near:.2f} among the data, {gap:.2f} in the gap, {far:.2f} far outside"

    return Task(source, script["wave"](), {"batch": 50}, score)


def vae() -> Task:
    source, script = example("vae")
    images, weights = np.random.default_rng(0).permutation(script["load_digits"]().data), "inner,bias,outer,paper"
    seen, unseen = images[:1500], images[1500:]

    def score(fit: ppl.Fit) -> str:
        code = fit.encode(script["columns"](unseen), seed=1)["code"][0].mean(axis=0)
        inner, bias, outer, paper = map(fit.mean, weights.split(","))
        errors = 16 / (1 + np.exp(-np.tanh(code @ inner + bias) @ outer - paper)) - unseen
        centred, axes = unseen - seen.mean(axis=0), np.linalg.svd(seen - seen.mean(axis=0))[2][: code.shape[1]]
        baseline = centred - centred @ axes.T @ axes
        return f"squared error on unseen digits {np.mean(errors**2):.2f}, against {np.mean(baseline**2):.2f} for PCA"

    return Task(source, script["columns"](seen), {"family": "amortized", "point": weights}, score)


TASKS = {task.__name__: task for task in (logistic, lda, network, vae)}


def measure(name: str) -> str:
    task = TASKS[name]()
    wall, cpu = time.perf_counter(), time.process_time()
    fit = ppl.parse(task.source).given(task.data).fit("vi", seed=1, **task.options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak, found = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, fit.diagnostics
    row = (
        f"{name:10}{wall:9.1f}{cpu:9.1f}{peak:10,.0f}{found['iterations']:8,}{found['elbo']:13,.1f}  {task.score(fit)}"
    )
    return "\n".join([row, *(f"{'':10}{problem}" for problem in fit.problems)])


def main() -> None:
    print(f"{'':10}{'wall, s':>9}{'CPU, s':>9}{'peak, MB':>10}{'steps':>8}{'ELBO':>13}")
    for name in sys.argv[1:] or TASKS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(measure, name).result(), flush=True)


if __name__ == "__main__":
    main()

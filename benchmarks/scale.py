"""Large models, each at a tenth of its size and at all of it, in a process of its own.

    python benchmarks/scale.py [--fit]

`data` is the CPU time of the work on the data: checking, folding, sufficient statistics and layout. `compile` is
LLVM's. With `--fit`, each but the HMM is also fitted at default settings, which takes minutes, and `peak` covers that.
"""

import ctypes
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from structure import HMM, seconds

import ppl
from ppl.evaluate.faults import FaultLog
from ppl.ir.cost import cost
from ppl.ir.statements import Routine
from ppl.native import jit
from ppl.native.derivative import with_gradient
from ppl.native.module import module_of
from ppl.native.target import NativeFunction

COLUMNS = 20
REGRESSION = "data X: real[N, D]; b[D] ~ Normal(0, 1)\n"
MODELS = {
    "linear": (1_000_000, REGRESSION + "data y: real[N]; s ~ HalfNormal(2); y ~ Normal(X @ b, s)"),
    "logistic": (1_000_000, REGRESSION + "data y: bool[N]; y ~ Bernoulli(logit=X @ b)"),
    "hierarchy": (
        20_000,
        """
        data group: Group[N]; data y: real[N]
        mu ~ Normal(0, 5); tau ~ HalfNormal(2); s ~ HalfNormal(2)
        level[Group] ~ Normal(mu, tau)
        y ~ Normal(level[group], s)
        """,
    ),
    "HMM": (100_000, HMM),
}


def data_for(name: str, size: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    if name == "hierarchy":
        group = random.permutation(np.arange(10 * size) % size)
        return {"group": group, "y": random.normal(random.normal(size=size)[group])}
    if name == "HMM":
        return {"y": random.normal(3.0 * (np.cumsum(random.random(size) < 0.1) % 3))}
    x = random.normal(size=(size, COLUMNS))
    predictor = x @ random.normal(size=COLUMNS) / 3
    return {"X": x, "y": random.normal(predictor) if name == "linear" else predictor > random.logistic(size=size)}


def gradient_seconds(routine: Routine) -> float:
    """At one point, which stays in the cache as a sampler's does, less the cost of a call from Python."""
    return _call_seconds(routine) - _call_seconds(ppl.parse("a ~ Normal(0, 1)").given().density().plan.log_density())


def _call_seconds(routine: Routine) -> float:
    kernel = NativeFunction(routine, gradient=True).kernel(FaultLog())
    point, result = np.zeros((2, 1 + routine.size(routine.inputs)))
    call = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3)(kernel.address)
    addresses = [each.ctypes.data for each in (kernel.workspace, point, result)]
    runs = int(np.clip(1e8 / cost(routine.body), 3, 2000))
    return min(seconds(lambda: [call(*addresses) for _ in range(runs)]) for _ in range(20)) / runs


def measure(name: str, size: int, fits: bool) -> list[float]:
    """Seconds on the data, to compile, for a gradient and to fit, and the peak memory in MB."""
    ppl.parse("a ~ Normal(0, 1)").given().density().kernel()  # so that imports are not counted
    data, start = data_for(name, size), time.process_time()
    model = ppl.parse(MODELS[name][1]).given(data)
    routine = model.density().plan.log_density()
    text = module_of(with_gradient(routine)).text
    on_data, compiling = time.process_time() - start, seconds(lambda: jit.compile_object(text))
    gradient = gradient_seconds(routine)
    fitting = seconds(lambda: print(*model.fit(seed=1).problems, sep="\n", end="")) if fits else np.nan
    return [on_data, compiling, 1e3 * gradient, fitting, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def main() -> None:
    titles = "data, s", "compile, s", "gradient, ms", "fit, s", "peak, MB"
    print(f"{'':10}{'size':>10}" + "".join(f"{title:>14}" for title in titles))
    for name, (size, _) in MODELS.items():
        rows = []
        for each in size // 10, size:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                rows.append(
                    np.array(process.submit(measure, name, each, "--fit" in sys.argv and name != "HMM").result())
                )
            print(f"{name:10}{each:10,}" + "".join(f"{value:14.4g}" for value in rows[-1]), flush=True)
        print(f"{'':10}{'ratio':>10}" + "".join(f"{value:14.1f}" for value in rows[1] / rows[0]))


if __name__ == "__main__":
    main()

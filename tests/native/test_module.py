"""The generated code as a whole: its size, its portability and its lifetime."""

import gc
import platform
import random

import numpy as np
import pytest

import ppl
from ppl.evaluate.faults import FaultLog
from ppl.native import emitter, jit, sharing
from ppl.native.derivative import with_gradient
from ppl.native.module import module_of
from ppl.native.target import NativeFunction
from ppl.passes.plan import sampling_everything
from tests.passes.programs import Program
from tests.passes.test_random_programs import compare

MODEL = """
data X: real[N, D]
data g: G[N]
data y: real[N]
beta[D] ~ Normal(0, 1)
a[G] ~ Normal(0, 1)
level[0] ~ Normal(0, 1)
for n in range(1, N) { level[n] ~ Normal(0.9 * level[n - 1], 1) }
y ~ StudentT(4, X @ beta + a[g] + cumsum(level), 1)
"""


def test_the_code_does_not_grow_with_the_data(monkeypatch):
    # Or only the larger has the code for threads and for fetching ahead.
    monkeypatch.setattr(sharing, "LEAST_COST", np.inf)
    monkeypatch.setattr(emitter, "FITS_IN_CACHE", np.inf)

    def lines(rows):
        rng = np.random.default_rng(0)
        y = np.where(np.arange(rows) % 7, rng.normal(size=rows), np.nan)
        model = ppl.parse(MODEL).given(X=rng.normal(size=(rows, 24)), g=np.arange(rows) % (rows // 10), y=y)
        return module_of(with_gradient(model.density("numpy")._density(gradient=True).source)).text.count("\n")

    assert lines(32_000) == lines(320)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the code must run here")
@pytest.mark.filterwarnings("ignore:Output seems independent of input")
@pytest.mark.parametrize(("processor", "seed"), [("x86-64", 0), ("x86-64", 1), ("x86-64", 5), ("x86-64-v2", 7)])
def test_a_processor_without_avx_gives_the_same_values(monkeypatch, processor, seed):
    triple = jit.processor()[0]
    monkeypatch.setattr(jit, "processor", lambda: (triple, processor, ""))
    monkeypatch.setattr(jit, "_compiled_lately", jit.compile_here)  # which may hold code for the real processor
    compare(Program(random.Random(seed)), unconstrained=True)


def test_code_in_a_reference_cycle_is_freed_safely():
    for answer in range(5):
        cycle = [jit.Library(jit.compile_object(f"define i32 @f() {{ ret i32 {answer} }}"), {})]
        assert cycle[0].address("f")
        cycle.append(cycle)
    del cycle
    assert gc.collect()


def test_many_separate_draws_share_their_pointers_and_have_the_right_gradient():
    steps = "".join(f"x{n + 1} ~ Normal(x{n}, 1)\n" for n in range(119))
    model = ppl.parse("x0 ~ Normal(0, 1)\n" + steps).given()
    routine = sampling_everything(model.equations).log_density()
    assert len(module_of(with_gradient(routine)).storage.parameters) == 3
    x = np.random.default_rng(0).normal(size=120)
    [[value, *gradient]] = NativeFunction(routine, gradient=True)(x[None], FaultLog())
    moves = np.diff(x, prepend=0)
    assert value == pytest.approx(-0.5 * moves @ moves - 60 * np.log(2 * np.pi))
    assert gradient == pytest.approx(np.diff(moves, append=0))

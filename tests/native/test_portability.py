"""Systems other than this one: their processors, their C libraries, and those that forbid native code."""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.native import jit
from ppl.native.derivative import with_gradient
from ppl.native.module import module_of
from ppl.native.procedures.lowering import without_calls
from ppl.passes import routines
from tests.capped import capped

EVERYTHING = """dim N = 11
x[N] ~ Normal(0, 1)
k ~ Binomial(40, 0.3)
a = sin(x) + cos(x) + tan(x) + tanh(x) + erf(x) + expm1(x) + 2 ^ x + 10 ^ x + x ^ k + 2 ^ k + abs(x) ^ 0.3 + x % 0.3
b = round(x) + floor(x) + ceil(x) + min(x, k) + max(x, k) + lgamma(1 + x ^ 2) + log_cdf(Cauchy(0, 1), x)
y ~ Normal(sum(a + b) + log_cdf(Normal(0, 1), x[0]) + log(1 + exp(x[1])), 1)"""
# What each system's own libraries give, beside the C library that all have.
SYSTEMS = {
    ("x86_64-unknown-linux-gnu", "x86-64"): {"sincos", "exp10"},
    ("aarch64-unknown-linux-gnu", "generic"): {"sincos", "exp10"},
    ("arm64-apple-darwin22", "apple-m1"): {"__sincos_stret", "__exp10", "bzero", "memset_pattern16"},
    ("x86_64-pc-windows-msvc-elf", "x86-64"): {"__chkstk"},
}


@pytest.fixture(scope="module")
def modules():
    model = ppl.parse(EVERYTHING).given()
    density = with_gradient(routines.log_joint(model._equations, model._layout))
    return [module_of(without_calls(each)) for each in (density, routines.simulated(model._equations, {}, ["y"]))]


@pytest.mark.parametrize(("triple", "processor"), SYSTEMS)
def test_the_code_compiles_elsewhere_and_calls_only_what_is_there(modules, monkeypatch, triple, processor):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    monkeypatch.setattr(jit, "processor", lambda: (triple, processor, ""))
    monkeypatch.setattr(llvm.TargetMachine, "emit_object", lambda machine, code: machine.emit_assembly(code).encode())
    for module in modules:
        assembly = jit.compile_here(module.text).decode()
        named = re.findall(r"(?:\tbl\t|\bcallq\s+|movabsq\s+\$|:abs_g0_nc:|:got:)([A-Za-z_][\w.]*)", assembly)
        named += re.findall(r"(?<= )(_\w+)@GOTPAGE\b", assembly)
        outside = set(named) - set(re.findall(r"^([\w.]+):", assembly, re.MULTILINE))
        outside = {name.removeprefix("_") if "apple" in triple else name for name in outside}
        assert "pow" in outside
        assert outside <= jit.C_LIBRARY | SYSTEMS[triple, processor] | module.addresses.keys()


def test_a_long_module_is_compiled_in_a_child(monkeypatch):
    monkeypatch.setattr(jit, "LONGEST_UNROLLED", 0)
    monkeypatch.setattr(jit, "compile_here", None)
    assert ppl.parse("x ~ Normal(0, 1)").given().log_joint({"x": 1.0}) == pytest.approx(stats.norm.logpdf(1))


def test_a_missing_c_function_is_found_before_any_code_runs(monkeypatch):
    jit.check_system()
    monkeypatch.setattr(jit, "C_LIBRARY", {"exp", "no_such_function"})
    with pytest.raises(RuntimeError, match="cannot find no_such_function in"):
        jit.check_system()


def test_without_native_code_the_samplers_still_run():
    program = """if True:
        import os, sys
        sys.modules["llvmlite"] = sys.modules["numba"] = None
        os.__dict__.pop("sched_getaffinity", None)
        import ppl
        model = ppl.parse("data y: int = 3; rate ~ Gamma(2, 1); y ~ Poisson(rate)").given()
        for method in "nuts", "mh", "gibbs":
            fit = model.fit(method, seed=1, chains=1, warmup=50, draws=100)
            print(fit.mean("rate"), fit["rate"].std(), fit.summary()["rate"]["ess_bulk"])"""
    done = capped("-c", program, PPL_MEMORY_GB="")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("native code cannot run here") == 1
    means, sds, sizes = np.loadtxt(done.stdout.splitlines()).T
    truth = stats.gamma(5, scale=0.5)
    assert (abs(means - truth.mean()) < 4 * truth.std() / np.sqrt(sizes)).all()
    assert (abs(np.log(sds / truth.std())) < 0.5).all()

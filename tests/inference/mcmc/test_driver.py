"""What both samplers promise: exact counts, repeatable draws, repairs and a clean stop."""

import json
import threading

import numpy as np
import pytest

from ppl.errors import InferenceError, ModelError
from ppl.inference.mcmc import mh, nuts
from ppl.inference.protocols import Run
from tests.inference.densities import Kernel, funnel, gaussian, log_gamma

both = pytest.mark.parametrize("method", [nuts, mh])


@both
def test_the_seed_alone_decides_the_draws(method):
    target = gaussian([0] * 12, [1] * 12, 0.9)
    one, two, other = (method.fit(target, Run(*each), draws=300).draws["x"] for each in [(5, 1), (5, 2), (6, 2)])
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)
    assert not np.array_equal(one[0], one[1])


@both
@pytest.mark.parametrize(("chains", "draws", "warmup"), [(1, 1, 0), (1, 5, 1), (3, 33, 25), (9, 10, 100)])
def test_counts_are_exact(method, chains, draws, warmup):
    fit = method.fit(gaussian([0, 0], [1, 1]), Run(1, 2), chains=chains, draws=draws, warmup=warmup)
    assert fit.draws["x"].shape == (chains, draws, 2)
    assert fit.statistics["lp"].shape == (chains, draws)
    assert json.loads(json.dumps(fit.diagnostics, allow_nan=False))["warmup"] == warmup
    assert fit.problems


@both
def test_runs_on_until_the_checks_pass(method):
    fit = method.fit(funnel(6, sd=1.5), Run(1, 2))
    assert fit.draws["x"].shape[1] > 1000
    assert fit.diagnostics["rhat"] <= 1.01
    assert min(fit.diagnostics["ess"], fit.diagnostics["ess_tail"]) >= 400


def test_divergences_are_repaired_by_shorter_steps(monkeypatch):
    monkeypatch.setattr(nuts, "HALVINGS", 0)
    stages = []
    run = Run(1, 2, lambda stage, done, total: stages.append(stage))
    fit = nuts.fit(log_gamma([0.5] * 4), run, draws=1000, target_accept=0.65)
    assert "sampling with shorter steps" in stages
    assert fit.diagnostics["divergences"] == 0
    assert fit.draws["x"].shape[1] == 1000


def stopping_at(wanted):
    stop = threading.Event()
    return Run(1, 2, lambda stage, done, total: stop.set() if stage == wanted else None, stop)


@both
def test_a_stop_returns_the_draws_so_far(method):
    target = gaussian([0], [1])
    target.cost = 1e7
    fit = method.fit(target, stopping_at("sampling"), draws=100_000)
    assert fit.interrupted
    assert "interrupted" in fit.problems[0]
    assert np.array_equal(fit.draws["x"], method.fit(target, Run(1, 2), draws=fit.draws["x"].shape[1]).draws["x"])


@both
@pytest.mark.parametrize("stage", ["finding a start", "warming up"])
def test_a_stop_before_any_draws(method, stage):
    with pytest.raises(InferenceError, match="interrupted"):
        method.fit(gaussian([0], [1]), stopping_at(stage))


def test_a_stop_reaches_a_running_kernel():
    """One draw would take hours."""
    run = Run(1, 2)
    threading.Timer(0.3, run.stop.set).start()
    with pytest.raises(InferenceError, match="interrupted"):
        mh.fit(gaussian([0], [1]), run, thin=10**12)


@both
def test_a_fatal_fault_of_the_model_is_raised(method, monkeypatch):
    def check(self):
        raise ModelError("index-range", "out of range")

    monkeypatch.setattr(Kernel, "check", check)
    with pytest.raises(ModelError, match="out of range"):
        method.fit(gaussian([0], [1]), Run(1, 2))


@both
@pytest.mark.parametrize("failures", [1, 4])
def test_a_failure_in_a_chain_s_thread_is_raised(method, failures, monkeypatch):
    left, helped_by = iter(range(failures)), Kernel.helped_by

    def fail(self, threads):
        if next(left, None) is not None:
            raise RuntimeError("can't start new thread")
        return helped_by(self, threads)

    monkeypatch.setattr(Kernel, "helped_by", fail)
    target = gaussian([0], [1])
    target.cost = 1e7
    with pytest.raises(RuntimeError, match="new thread"):
        method.fit(target, Run(1, 2))


@both
def test_a_set_number_of_draws_is_thinned_from_a_longer_run(method):
    fit = method.fit(funnel(6, sd=1.5), Run(1, 2), draws=1000)
    assert fit.draws["x"].shape[1] == fit.statistics["lp"].shape[1] == 1000
    assert fit.diagnostics["thin"] > (21 if method is mh else 1)
    assert fit.diagnostics["rhat"] <= 1.01
    assert min(fit.diagnostics["ess"], fit.diagnostics["ess_tail"]) >= 400

"""One seed gives one result, wherever the simulations run."""

import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import numpy as np
import pytest

import ppl
from ppl.api import remote
from ppl.cli import main
from tests.api.test_resume import SHIFT, WALK, Y, assert_same


def models():
    def failing(a, rng):  # a local function, which plain pickling could not send
        if a < -1:
            raise ValueError("too small")
        return rng.normal(a, 1)

    def many(a, rng):
        return np.where(a < -1, np.nan, rng.normal(a, 1))

    yield ppl.parse(WALK).given(y=Y)
    for function in failing, ppl.batched(many):
        yield ppl.parse(SHIFT, {"s": function}).given(y=2.0)


@pytest.fixture(scope="module")
def fits():
    return [model.fit(seed=1, cores=1, simulations=3000) for model in models()]


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    # Even without a dashboard, the scheduler serves a few pages, on a fixed port unless it is told otherwise.
    with distributed.LocalCluster(**settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        yield cluster


def assert_all_same(fits, **settings):
    for fit in fits:
        assert fit.diagnostics["rejected"]
        assert_same(fit.model.fit(seed=1, simulations=3000, **settings), fit)


def test_two_cores(fits):
    assert_all_same(fits, cores=2)


def test_a_process_pool(fits):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_all_same(fits, executor=pool)
        with pytest.raises(ppl.ModelError, match=r"returned the shape \[2\]"):
            ppl.parse(SHIFT, {"s": lambda a, rng: [a, a]}).given(y=1.0).fit(executor=pool)


def test_threads_compile_once_between_them(fits, monkeypatch):
    built, build = [], remote._built
    monkeypatch.setattr(remote, "_built", lambda recipe: built.append(recipe) or build(recipe))
    with ThreadPoolExecutor(3) as pool:
        assert_all_same(fits, executor=pool)
    assert len(built) == len(fits)


def test_synthetic_likelihood_uses_an_executor_too(fits):
    model = fits[2].model
    settings = {"seed": 1, "chains": 1, "draws": 40}
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(
            model.fit("synthetic", executor=pool, **settings)["a"], model.fit("synthetic", **settings)["a"]
        )
    with pytest.raises(ppl.InferenceError, match="took no work"):
        model.fit("synthetic", executor=pool, **settings)


def test_functions_from_a_file_reach_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "m.pml").write_text(SHIFT)
    (tmp_path / "f.py").write_text(
        "import os\nhome, must_leave = os.getpid(), os.path.exists('whole.nc')\n"
        "def s(a, rng):\n    assert (os.getpid() != home) == must_leave\n    return rng.normal(a, 1)\n"
    )
    words = ["fit", "m.pml", "--set", "y=2", "--functions", "f.py", "--seed", "1", "--simulations", "2000"]
    main([*words, "--out", "whole.nc"])
    main([*words, "--out", "fit.nc", "--scheduler", cluster.scheduler_address])
    assert_same(ppl.open_fit("fit.nc"), ppl.open_fit("whole.nc"))


def test_dask_even_when_a_worker_is_lost_with_work_in_hand(fits, cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        assert_all_same(fits, executor=client)
        doomed = next(iter(cluster.workers.values())).process.process._process
        executor, tasks = client.get_executor(pure=False), []
        submit = executor.submit

        def submit_and_kill(*arguments):
            tasks.append(submit(*arguments))
            if len(tasks) == 40:
                doomed.kill()
            return tasks[-1]

        executor.submit = submit_and_kill
        assert_all_same(fits[1:2], executor=executor)
        assert len(tasks) > 40 and not doomed.is_alive()


def test_what_cannot_serve_is_refused(fits):
    with pytest.raises(ppl.OptionError, match="`executor` must be"):
        fits[0].model.fit(executor="tcp://127.0.0.1")
    with ThreadPoolExecutor(1) as pool, pytest.raises(ppl.InferenceError, match="cannot be sent"):
        ppl.parse(SHIFT, {"s": lambda a, rng, lock=threading.Lock(): a}).given(y=1.0).fit(executor=pool)  # noqa: B008
    with pytest.raises(ppl.InferenceError, match="took no work"):
        fits[0].model.fit(executor=pool)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    (tmp_path / "m.pml").write_text(WALK)
    assert main(["fit", str(tmp_path / "m.pml"), "--set", f"y={Y}", "--scheduler", "unused"]) == 2
    assert 'pip install "pml-ppl[dask]"' in capsys.readouterr().err


def test_the_first_answers_do_not_wait_behind_every_request_for_the_recipe(fits):
    with ThreadPoolExecutor(1) as pool:
        sent, submit = [], pool.submit
        pool.submit = lambda *arguments: sent.append(arguments) or submit(*arguments)
        answers = remote.Workforce(pool, fits[0].model, lambda model: abs).map([(-n,) for n in range(99)], ahead=3)
        assert (next(answers), len(sent)) == (0, 6)
        assert list(answers) == list(range(1, 99))

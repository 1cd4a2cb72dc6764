"""A fit that is stopped anywhere goes on to the answer of one that was not."""

import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import pytest

import ppl
from ppl.api import long_runs, witness
from ppl.cli import main
from ppl.inference import states
from tests.pages import ROOT

# Some of its simulations are rejected, and it has enough features for summaries to be learned.
WALK = """
simulator walk(drift, spread, n) {
    x[0] ~ Normal(0, 1)
    for t in range(1, n) { x[t] ~ Normal(x[t - 1] + drift, spread) }
    return x
}
data y: real[N]
drift ~ Normal(0, 2)
spread ~ Uniform(-0.1, 2)
y ~ walk(drift, spread, N)
"""
Y = [0.1, 1.2, 1.9, 3.4, 4.1, 4.8]
SHIFT = "extern simulator s(a) -> real\ndata y: real\na ~ Normal(0, 1)\ny ~ s(a)"
INNER = """extern fn s(a) -> real
simulator t(a) { x ~ Normal(s(a), 1); return x }
data y: real; a ~ Normal(0, 1); y ~ t(a)"""


def assert_same(fit, other):
    assert fit.posterior.draws.keys() == other.posterior.draws.keys()
    for name, values in fit.posterior.draws.items():
        assert values.tobytes() == other.posterior.draws[name].tobytes()
    assert fit.posterior.weights.tobytes() == other.posterior.weights.tobytes()
    assert (fit.diagnostics, fit.problems, fit.seed) == (other.diagnostics, other.problems, other.seed)


@pytest.fixture(scope="module")
def model():
    return ppl.parse(WALK).given(y=Y)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(long_runs, "QUIET_SECONDS", 0)
    monkeypatch.setattr(long_runs, "WORK_TO_SAVING", 0)


@pytest.fixture
def unfinished(model, eager):
    checkpoints = []
    model.fit("abc-rejection", seed=1, simulations=3000, checkpoint=checkpoints.append)
    return checkpoints[0]


@pytest.mark.parametrize(("method", "options"), [("abc", {}), ("abc", {"tolerance": 1.5}), ("abc-rejection", {})])
def test_every_checkpoint_leads_to_the_same_answer(model, eager, tmp_path, method, options):
    checkpoints = []
    whole = model.fit(method, seed=1, simulations=20_000, **options)
    assert_same(model.fit(method, seed=1, simulations=20_000, checkpoint=checkpoints.append, **options), whole)
    assert {each.diagnostics["generations"] for each in checkpoints} == {
        *range(1, whole.diagnostics["generations"] + 1)
    }
    assert whole.diagnostics["rejected"]
    for each in [*checkpoints[:: max(1, len(checkpoints) // 5)], *checkpoints[-2:]]:
        assert each.problems
        each.save(tmp_path / "fit.nc")
        assert_same(model.fit(resume=tmp_path / "fit.nc", cores=1), whole)


@pytest.mark.parametrize("marked", [lambda function: function, ppl.batched])
def test_ctrl_c_again_and_again_loses_little(marked):
    rows = []

    def shift(a, rng):
        rows.append(np.size(a))
        return rng.normal(a, 1)

    def interrupt(stage, done, total):
        if done >= begun + 700:
            signal.raise_signal(signal.SIGINT)

    model = ppl.parse(SHIFT, {"s": marked(shift)}).given(y=2.0)
    whole, fit, begun, stops = model.fit(seed=1, simulations=3000), None, 0, 0
    while fit is None or fit.posterior.interrupted:
        try:
            fit = model.fit(seed=1, simulations=3000, resume=fit, progress=interrupt)
        except ppl.Interrupted as interruption:
            fit, begun, stops = interruption.fit, interruption.fit.diagnostics["simulations"], stops + 1
    assert_same(fit, whole)
    replayed = sum(rows) - 2 * whole.diagnostics["simulations"]  # to see that the function is the same
    assert stops >= 2 and 0 < replayed <= stops * witness.KEPT_CALLS * max(rows)


def test_a_checkpoint_file_ends_with_the_finished_fit_which_resumes_to_itself(model, tmp_path):
    fit = model.fit(seed=1, simulations=2000, checkpoint=tmp_path / "fit.nc")
    assert ppl.open_fit(tmp_path / "fit.nc").posterior.state is None
    assert_same(model.fit(resume=tmp_path / "fit.nc", progress=lambda *_: pytest.fail("it simulated")), fit)


def test_a_checkpoint_replaces_only_the_run_that_is_resumed(model, unfinished, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    unfinished.save(own := tmp_path / "own.nc")
    model.fit("abc-rejection", seed=2, simulations=3000, checkpoint=(other := tmp_path / "other.nc"))
    before = [path.read_bytes() for path in (notes, own, other)]
    for path, resume, words in (notes, None, "no readable fit"), (own, None, "unfinished"), (other, own, "earlier fit"):
        with pytest.raises(ppl.OptionError, match=f"would overwrite .*{words}"):
            model.fit("abc-rejection", seed=1, simulations=3000, checkpoint=path, resume=resume)
    assert [path.read_bytes() for path in (notes, own, other)] == before
    assert_same(model.fit(resume=unfinished, checkpoint=own), ppl.open_fit(own))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        (SHIFT, lambda scale: lambda a, rng: rng.normal(a, scale)),
        (SHIFT, lambda scale: ppl.batched(lambda a, rng: rng.normal(a, scale))),
        (INNER, lambda scale: lambda a: a * scale),
    ],
    ids=["simulator", "batched", "fn"],
)
def test_a_changed_python_function_is_refused(text, function, eager, tmp_path):
    def fit(scale, **settings):
        return ppl.parse(text, {"s": function(scale)}).given(y=2.0).fit("abc-rejection", **settings)

    checkpoints = []
    whole = fit(1, seed=1, simulations=1500, checkpoint=checkpoints.append)
    checkpoints[0].save(path := tmp_path / "fit.nc")
    with ThreadPoolExecutor(1) as pool:
        for executor in None, pool:
            with pytest.raises(ppl.OptionError, match="`s` has changed"):
                fit(1.001, resume=path, executor=executor)
    assert not fit(1 + 1e-13, resume=path).posterior.interrupted
    del checkpoints[0].posterior.state["witness"]  # as earlier releases saved it
    assert_same(fit(1, resume=checkpoints[0]), whole)


def test_a_function_that_ignores_its_generator_resumes_with_a_warning(eager):
    own, checkpoints = np.random.default_rng(1), []
    model = ppl.parse(SHIFT, {"s": lambda a, rng: own.normal(a, 1)}).given(y=2.0)
    model.fit("abc-rejection", seed=1, simulations=1500, checkpoint=checkpoints.append)
    with pytest.warns(UserWarning, match="cannot tell whether they have changed"):
        assert not model.fit(resume=checkpoints[0]).posterior.interrupted


def test_a_checkpoint_that_cannot_be_saved_costs_only_a_warning(model, eager, tmp_path):
    with pytest.warns(UserWarning, match="no checkpoint was saved"):
        fit = model.fit(seed=1, simulations=500, checkpoint=lambda each: each.save(tmp_path / "gone" / "fit.nc"))
    assert not fit.posterior.interrupted


@pytest.mark.parametrize(
    ("text", "y", "settings", "words"),
    [
        (WALK.replace("0, 2", "0, 3"), Y, {}, "another program"),
        (WALK, [*Y[:-1], 5], {}, "other data"),
        (WALK, Y, {"seed": 2}, "`seed` was 1"),
        (WALK, Y, {"simulations": 4000}, "`simulations` was 3000"),
        (WALK, Y, {"tolerance": 1}, "`tolerance` was not set"),
        (WALK, Y, {"method": "abc"}, "`method` was abc-rejection"),
        (WALK, Y, {"target": "numpy"}, "`target` was native"),
    ],
    ids=range(7),
)
def test_another_fit_is_refused(unfinished, text, y, settings, words):
    with pytest.raises(ppl.OptionError, match=words) as caught:
        ppl.parse(text).given(y=y).fit(resume=unfinished, **settings)
    assert caught.value.code == "cannot-resume"


def test_a_state_may_lack_a_field_that_has_a_default():
    @dataclass
    class State:
        count: int
        added: tuple[int, ...] = (7,)

    assert states.restored(State, {"count": 3, "dropped": 1}) == State(3, (7,))


def test_a_state_from_another_release_is_refused(model, unfinished):
    unfinished.posterior = replace(unfinished.posterior, state={"target": "native", "position": {}})
    with pytest.raises(ppl.OptionError, match="this release"):
        model.fit(resume=unfinished)


@pytest.mark.parametrize("option", ["executor", "checkpoint", "resume"])
def test_a_method_refuses_what_it_cannot_use(tmp_path, option):
    model = ppl.parse("data y: real\na ~ Normal(0, 1)\ny ~ Normal(a, 1)").given(y=1.0)
    with pytest.raises(ppl.OptionError, match=f"`exact` has no option `{option}`"):
        model.fit(**{option: model.fit() if option == "resume" else tmp_path / "fit.nc"})


@pytest.fixture
def run_out(monkeypatch):
    """A report of progress that uses up the time, once 1,000 steps are done."""
    timers, timer = [], threading.Timer
    monkeypatch.setattr(threading, "Timer", lambda *arguments: timers.append(timer(*arguments)) or timers[-1])
    return lambda stage, done, total: done > 1000 and timers[-1].function()


def test_any_method_stops_at_its_timeout(run_out):
    model = ppl.parse("data y: real\na ~ Normal(0, 1)\ny ~ StudentT(3, a, 1)").given(y=1.0)
    assert not model.fit("mh", seed=1, timeout=1e9).problems
    fit = model.fit("mh", seed=1, chains=1, warmup=10, draws=20_000_000, timeout=1e9, progress=run_out)
    assert "`timeout`" in fit.problems[0] and fit["a"].size < 20_000_000
    with pytest.raises(ppl.OptionError, match="cannot be resumed"):
        model.fit(resume=fit)


def test_a_timeout_before_any_draw_is_an_error():
    model = ppl.parse(SHIFT, {"s": lambda a, rng: time.sleep(0.05) or a}).given(y=2.0)
    with pytest.raises(ppl.InferenceError) as caught:
        model.fit(timeout=0.01)
    assert caught.value.code == "timed-out"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Its simulator is slow for as long as there is a file `slow`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "m.pml").write_text(SHIFT)
    (tmp_path / "f.py").write_text(
        "import itertools, os, time\ncalls = itertools.count()\n"
        "def s(a, rng):\n    print('noise')\n"
        "    time.sleep(0.005 * (next(calls) > 300 and os.path.exists('slow')))\n    return rng.normal(a, 1)\n"
    )
    words = ["fit", "m.pml", "--set", "y=2", "--functions", "f.py", "--seed", "1", "--simulations", "5000"]
    main([*words, "--out", "whole.nc"])
    return words


def test_a_killed_command_goes_on_from_its_out_file(command, tmp_path):
    (tmp_path / "slow").touch()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "ppl", *command, "--out", "fit.nc"], **quiet) as process:
        while not (tmp_path / "fit.nc").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    (tmp_path / "slow").unlink()
    assert ppl.open_fit("fit.nc").posterior.interrupted
    main([*command, "--resume", "fit.nc"])
    assert_same(ppl.open_fit("fit.nc"), ppl.open_fit("whole.nc"))


@pytest.mark.skipif(sys.platform == "win32", reason="it ends a process with no signal")
def test_jobs_that_are_terminated_together_each_keep_their_work(command, tmp_path):
    """As on a cluster, where the signal may come twice."""
    with (tmp_path / "f.py").open("a") as file:
        file.write(
            "quick = s\ndef s(a, rng):\n    if next(calls) >= 2000:\n"
            "        open(f'{os.getpid()}.ready', 'w').close(), time.sleep(0.01)\n    return quick(a, rng)\n"
        )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    jobs = [subprocess.Popen([sys.executable, "-m", "ppl", *command, "--seed", seed], **quiet) for seed in "12"]
    while len(list(tmp_path.glob("*.ready"))) < 2 and all(job.poll() is None for job in jobs):
        time.sleep(0.02)
    for job in jobs * 2:
        job.terminate()
    assert [job.wait() for job in jobs] == [130, 130]
    assert {ppl.open_fit(name).seed for name in ("m-interrupted.nc", "m-interrupted-2.nc")} == {1, 2}


def test_only_a_finished_fit_replaces_an_older_file(command, run_out, monkeypatch, tmp_path, capsys):
    before = (tmp_path / "whole.nc").read_bytes()
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", lambda: nullcontext(run_out))
    assert main([*command, "--timeout", "1e9", "--out", "whole.nc"]) == 3
    assert "--resume whole-interrupted.nc" in capsys.readouterr().err
    assert (tmp_path / "whole.nc").read_bytes() == before
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", nullcontext)
    monkeypatch.setattr("ppl.api.long_runs.QUIET_SECONDS", 0)
    main([*command, "--seed", "2", "--out", "whole.nc"])
    assert ppl.open_fit("whole.nc").seed == 2
    assert sorted(path.name for path in tmp_path.glob("*.nc")) == ["whole-interrupted.nc", "whole.nc"]


def test_a_command_that_times_out_saves_its_work_and_says_how_to_go_on(command, run_out, monkeypatch, capsys):
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", lambda: nullcontext(run_out))
    assert main([*command, "--timeout", "1e9"]) == 3
    printed = capsys.readouterr()
    assert "--resume m-interrupted.nc" in printed.err and "`timeout`" in printed.out and "noise" not in printed.out
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", nullcontext)
    main([*command[:6], "--resume", "m-interrupted.nc", "--out", "fit.nc"])
    assert_same(ppl.open_fit("fit.nc"), ppl.open_fit("whole.nc"))


def test_memory_does_not_grow_with_the_number_of_simulations():
    model = ppl.load(ROOT / "examples/influenza/model.pml").given(ROOT / "examples/influenza/data.csv")

    def peak(simulations):
        tracemalloc.start()
        try:
            fit = model.fit("abc-rejection", seed=1, draws=500, simulations=simulations)
            assert fit.diagnostics["simulations"] == simulations
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    model.fit("abc-rejection", seed=1, simulations=1000)
    assert peak(700_000) < peak(300_000) + 4 * 400_000  # half of one float for each further simulation

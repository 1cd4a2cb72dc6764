"""Ctrl-C, full disks, kills, threads and long-lived processes."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ppl
from ppl.native import children, jit
from tests.capped import capped
from tests.results.doubles import scalar_fit

RATE = "data y: int = 3\nrate ~ Gamma(2, 1)\n"
COUNTS = RATE + "y ~ Poisson(rate)"
SIMULATED = RATE + "simulator s(rate) { n ~ Poisson(rate); return n }\ny ~ s(rate)"


def interrupted(work, wait):
    """The exception, and the CPU time that passed after Ctrl-C, which a busy machine does not lengthen."""
    pressed = []

    def press():
        wait()
        pressed.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    (presser := threading.Thread(target=press, daemon=True)).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        work()
        presser.join()
    return caught.value, time.process_time() - pressed[0]


def test_ctrl_c_reaches_chains_that_call_python():
    model, working = ppl.parse(COUNTS).given(), threading.Event()

    def progress(name, done, total):
        if done:
            working.set()

    def wait():
        working.wait()
        time.sleep(0.2)

    options = {"seed": 1, "chains": 1, "warmup": 0, "draws": 10**5, "target": "numpy", "progress": progress}
    assert interrupted(lambda: model.fit("nuts", **options), wait)[1] < 1


def test_ctrl_c_ends_a_long_compilation(monkeypatch):
    started = []
    popen = children.subprocess.Popen
    monkeypatch.setattr(jit, "LONGEST_UNROLLED", 0)

    def never_finishing(*arguments, **keywords):
        started.append(popen(*arguments, **keywords))
        started[-1].send_signal(signal.SIGSTOP)
        return started[-1]

    monkeypatch.setattr(children.subprocess, "Popen", never_finishing)

    def wait():
        while not started:
            time.sleep(0.01)
        time.sleep(0.02)

    stop, _ = interrupted(lambda: ppl.parse(COUNTS).given().fit("nuts"), wait)
    assert stop.fit is None
    assert started[0].returncode == -signal.SIGKILL


def test_ctrl_c_is_heard_during_a_long_native_call():
    program = """if True:
        import ppl, signal
        text = "simulator s() { var x = 0; for i in range(10 ^ 10) { x = sin(x + 1) }; return x }; x ~ s()"
        model = ppl.parse(text).given()
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, 0.7)
        model.simulate()"""
    done = capped("-c", program, seconds=5)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert "native/target.py" in done.stderr


@pytest.mark.parametrize("reaction", ["SIG_IGN", "SIG_DFL"])
def test_a_save_that_is_cut_off_leaves_the_old_file(tmp_path, reaction):
    """Past a limit on the size of files, a write fails as on a full disk, or else the process is killed."""
    scalar_fit([[1.5]]).save(path := tmp_path / "fit.nc")
    program = f"""if True:
        import ppl, resource, signal, sys, h5netcdf
        sys.dont_write_bytecode = True
        fit = ppl.open_fit("tests/api/format-1.nc")
        signal.signal(signal.SIGXFSZ, signal.{reaction})
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        fit.save(sys.argv[1])"""
    done = capped("-c", program, path)
    assert ppl.open_fit(path).mean("x") == 1.5
    if reaction == "SIG_DFL":
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert "cannot write" in done.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_fits_from_several_threads_are_those_made_one_by_one():
    def jobs():
        counts, simulated = (ppl.parse(text).given() for text in (COUNTS, SIMULATED))
        return [(counts, "nuts"), (counts, "mh"), (simulated, "abc-rejection"), (counts, "gibbs")] * 2

    def draws(job):
        return job[0].fit(job[1], seed=1, draws=50)["rate"].tolist()

    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(draws, jobs()))
    assert together == list(map(draws, jobs()[:4])) * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_models_do_not_leak():
    program = """if True:
        import gc, ppl, pathlib
        from ppl.ir.expressions import Expr
        for number in range(100):
            ppl.parse(f"x{number} ~ Normal({number}, 1)").given().gradient({f"x{number}": 0.0})
            if number in (19, 99):
                gc.collect()
                print(4 * int(pathlib.Path("/proc/self/statm").read_text().split()[1]), len(Expr._nodes))"""
    (before, nodes), (after, nodes_after) = np.loadtxt(capped("-c", program).stdout.splitlines())
    assert nodes_after == nodes
    assert after - before < 80 * 20 + 1024  # kilobytes, and Python takes memory a megabyte at a time

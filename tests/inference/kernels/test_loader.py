"""The cache of object code, and the ways in which it can fail."""

import signal
import subprocess
import sys

import llvmlite.binding as llvm
import pytest

from ppl import cache
from ppl.errors import InferenceError
from ppl.inference.kernels import build, loader
from ppl.inference.protocols import Run
from ppl.native import jit

RUN, CODE = Run(1, 1), b"object code"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PPL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def builds(monkeypatch):
    calls = []
    monkeypatch.setattr(loader, "_build", lambda run: calls.append(run) or CODE)
    return calls


def test_built_once(folder, builds):
    assert loader.object_code(RUN) == loader.object_code(RUN) == CODE
    assert len(builds) == 1


@pytest.mark.parametrize("damage", [lambda kept: b"", lambda kept: kept[:-1], lambda kept: kept[:-1] + b"!"])
def test_a_damaged_file_is_replaced(folder, builds, damage):
    loader.object_code(RUN)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert loader.object_code(RUN) == loader.object_code(RUN) == CODE
    assert len(builds) == 2


def test_a_folder_that_cannot_be_written(folder, builds):
    folder.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="every run must compile.*PPL_CACHE"):
        assert loader.object_code(RUN) == CODE


def test_first_runs_at_once_never_read_part_of_a_file(folder):
    """Real processes, whose builds differ. One is killed in the middle of its write."""
    program = """if True:
        import resource, runpy, signal, sys
        cached, own = runpy.run_path(sys.argv[1])["cached"], sys.argv[2].encode()
        if own == b"k":
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        print(flush=True), sys.stdin.read()
        for number in range(20):
            found = cached("code", number, lambda: own * 2**19)
            assert found == found[:1] * 2**19"""

    def started(own):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", program, cache.__file__, own], **pipes)

    for owns, status in ("k", -signal.SIGXFSZ), ("abc", 0):
        processes = list(map(started, owns))
        for each in processes:
            each.stdout.readline()
        for each in processes:
            each.stdin.close()
        for each in processes:
            with each:
                assert each.wait() == status
    assert len(list(folder.iterdir())) == 20


def test_another_processor_builds_its_own(folder, builds, monkeypatch):
    loader.object_code(RUN)
    monkeypatch.setattr(jit, "processor", lambda: ("another", "", ""))
    loader.object_code(RUN)
    assert len(builds) == 2


def test_a_build_reports_itself_and_can_be_stopped(folder, caplog):
    run = Run(1, 1, lambda stage, done, total: "compiling" in stage and run.stop.set())
    with pytest.raises(InferenceError, match="interrupted"):
        loader.object_code(run)
    assert not folder.exists()
    assert "compiling the samplers" in caplog.text


def test_a_failed_build_says_why(folder, tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('a broken install')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InferenceError, match="a broken install"):
        loader.object_code(RUN)


def test_unknown_symbols_are_refused():
    with pytest.raises(RuntimeError, match="NRT_Allocate"):
        build.check_symbols(llvm.parse_assembly("declare ptr @NRT_Allocate(i64)"))


def test_loading_does_not_import_numba():
    program = """if True:
        import sys
        from ppl.inference.mcmc import mh, nuts
        from ppl.inference.kernels.loader import Run, entry
        entry("nuts", Run(1, 1))
        assert not {"numba", "scipy"} & set(sys.modules)"""
    loader.object_code(RUN)
    subprocess.run([sys.executable, "-c", program], check=True)

"""`%%pml`, in an IPython shell."""

import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import ppl
from tests.pages import blocks

COIN = "data heads: int\nchance ~ Beta(1, 1)\nheads ~ Binomial(10, chance)\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # which the shell replaces
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    assert shell.run_cell("%load_ext ppl").success
    yield shell
    InteractiveShell.clear_instance()


def test_the_cells_of_the_manual_give_the_posterior(shell):
    cells = [text for language, text in blocks("docs/install.md") if language == "ipython"]
    results = [shell.run_cell(cell) for cell in cells]
    assert all(each.success for each in results)
    assert results[-1].result.mean("chance") == pytest.approx(8 / 12)


def test_imports_and_externs_outlive_the_notebook(shell):
    Path("program.pml").write_text("fn twice(x) { return 2 * x }")
    shell.run_cell("def shifted(x): return x + 1")
    cell = f'%%pml\nimport "program.pml"\nextern fn shifted(x) -> real\n{COIN}far = shifted(twice(chance))'
    assert shell.run_cell(cell).success
    assert shell.run_cell("program.given(heads=7).fit(seed=1).save('fit.nc')").success
    Path("program.pml").unlink()
    fit = ppl.open_fit("fit.nc")
    assert fit["far"] == pytest.approx(2 * fit["chance"] + 1)


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("%%pml coin\nx ~ Normal(0, 1)\ny = 2 * z", "<coin>:3:9: error: unknown name `z`"),
        ("%%pml coin\nx ~ Normal(0, 1", "<coin>:2:"),
        ("%%pml coin\nextern fn f(x) -> real", "<coin>:2:11: error: the notebook has no function `f`"),
        ('%%pml coin\nimport "lost.pml"', "<coin>:2:1: error: there is no file `lost.pml`"),
        ("%%pml coin --data a.csv\nx = 1", "error: `coin --data a.csv` is not a name"),
        ("coin.given(heads=11).fit()", "<coin>:4:"),
    ],
)
def test_an_error_fails_the_cell_with_its_message_and_no_traceback(shell, cell, start, capsys):
    shell.run_cell(f"%%pml coin\n{COIN}")
    error = shell.run_cell(cell).error_in_exec
    assert isinstance(error, ppl.Error)
    assert str(error).startswith(start)
    assert "".join(capsys.readouterr()).strip() == str(error)

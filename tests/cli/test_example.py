"""`ppl example` copies out what the repository holds, and prints a command that works."""

import shlex
import sys
from pathlib import Path

import pytest

from ppl.cli import main
from ppl.cli.arguments import parse
from ppl.cli.commands import example
from ppl.cli.files import open_model
from tests.pages import ROOT

NAMES = sorted(path.parent.name for path in ROOT.glob("examples/*/*.pml") if path.stem == "model")


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != "__pycache__"}


def test_each_is_listed_with_a_description(capsys):
    assert main(["example"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(rows) == NAMES
    assert rows["external"] == "A population under the Ricker map, counted with error"


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_is_whole_and_its_command_has_all_that_the_model_needs(name, capsys):
    assert main(["example", name, "my work/it's here"]) == 0
    assert contents("my work/it's here") == contents(ROOT / "examples" / name)
    commands = [shlex.split(line) for line in capsys.readouterr().out.splitlines()]
    arguments = parse(next(words[1:] for words in commands if words[:2] == ["ppl", "fit"]))
    if commands[0][0] == "ppl":  # and not a script that makes the data
        model = open_model(arguments)
        assert model.given_values


def test_a_program_may_give_its_own_commands(tmp_path, monkeypatch, capsys):
    (tmp_path / "shelf/big").mkdir(parents=True)
    (tmp_path / "shelf/big/model.pml").write_text(
        "# python make.py\n# ppl fit model.pml --data made.csv --set 'y=[1, 2]'\n"
    )
    monkeypatch.setattr(example, "shipped", lambda _: tmp_path / "shelf")
    assert main(["example", "big"]) == 0
    value = '"y=[1, 2]"' if sys.platform == "win32" else "'y=[1, 2]'"
    assert capsys.readouterr().out == f"python big/make.py\nppl fit big/model.pml --data big/made.csv --set {value}\n"


@pytest.mark.parametrize("make", [lambda path: path.write_text("mine"), lambda path: path.symlink_to("../elsewhere")])
def test_nothing_is_overwritten_or_left_half_copied(make, capsys):
    Path("influenza").mkdir()
    make(mine := Path("influenza/sir.pml"))
    before = mine.lstat()
    assert main(["example", "influenza"]) == 2
    assert "sir.pml: it exists already" in capsys.readouterr().err
    assert sorted(Path().rglob("*")) == [Path("influenza"), mine]
    assert mine.lstat() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["scools"], "did you mean `schools`"),
        (["../grammar"], "there is no example"),
        (["schools", "file"], "cannot write file"),
        (["schools", "file/below"], "cannot write file/below"),
    ],
)
def test_a_bad_request_is_one_message(words, cause, capsys):
    Path("file").touch()
    assert main(["example", *words]) == 2
    out, err = capsys.readouterr()
    assert (out, cause in err) == ("", True), err

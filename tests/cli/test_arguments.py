"""The grammar of the command line."""

import math
import subprocess
import sys

import pytest

from ppl.cli import main
from ppl.cli.arguments import parse, value_of
from ppl.cli.output import strict_json


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("3.0", 3.0),
        (".5", 0.5),
        ("1e6", 1_000_000),
        ("1e-3", 0.001),
        ("1e300", 1e300),
        ("inf", math.inf),
        ("true", True),
        ("007", "007"),
        ("full-rank", "full-rank"),
        ("[1, null]", [1, None]),
    ],
)
def test_values(text, value):
    assert repr(value_of(text)) == repr(value)


def test_other_flags_are_the_methods_wherever_they_stand():
    arguments = parse(["fit", "--draws", "20", "m.pml", "--family=full-rank", "--target-accept", "0.9", "--adjust"])
    assert (arguments.model, arguments.target) == ("m.pml", "native")
    assert arguments.options == {"draws": 20, "family": "full-rank", "target_accept": 0.9, "adjust": True}


def test_data_and_values_repeat():
    arguments = parse(["check", "m.pml", "--data", "a.csv", "--set", "K = 3", "--data", "b.csv", "--set", "s=a=b"])
    assert (arguments.data, arguments.set) == (["a.csv", "b.csv"], [("K", 3), ("s", "a=b")])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fti m.pml", "did you mean `fit`"),
        ("m.pml", "the commands are fit, check, simulate"),
        ("fit", "required: MODEL"),
        ("fit m.pml --seed x", "--seed"),
        ("fit m.pml --set K", "`K` is not NAME=VALUE"),
        ("fit m.pml --set y=[1,", "not JSON"),
        ("fit m.pml data.csv", "--data data.csv"),
        ("check m.pml --dat a.csv", "did you mean `--data`"),
        ("\x1b[2J", r"`\x1b[2J`"),
    ],
)
def test_a_bad_line_is_one_message(line, words, capsys):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("error:")) == ("", 1)
    assert words in err


def test_json_is_strict():
    assert strict_json({"a": (math.nan, -math.inf, 1.5), "\x1b": None}) == '{"a": [null, null, 1.5], "\\u001b": null}\n'


@pytest.mark.parametrize(("flag", "start"), [("--version", "ppl 0."), ("--help", "usage: ppl COMMAND")])
def test_help_and_version_load_no_numerics(flag, start):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "ppl", flag], capture_output=True, text=True)
    assert (done.returncode, done.stdout.startswith(start)) == (0, True)
    assert "numpy" not in done.stderr

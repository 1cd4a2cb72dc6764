"""The completion scripts, in the shells themselves."""

import io
import os
import shlex
import shutil
import subprocess
from contextlib import redirect_stdout

import pytest

from ppl.cli import main
from ppl.cli.arguments import COMMANDS, parser_of
from ppl.inference.methods import METHODS

# Each loads the script, and prints what Tab would offer at the end of the line.
BASH = """
source "$0"; read -ra COMP_WORDS <<< "$1|"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
COMP_WORDS[COMP_CWORD]=${COMP_WORDS[COMP_CWORD]%|}
$(complete -p ppl | sed 's/.*-F \\([^ ]*\\).*/\\1/'); printf '%s\\n' "${COMPREPLY[@]}"
"""
FISH = "source $argv[1]; complete --do-complete $argv[2] | cut -f1"
LINES = {
    "ppl fi": {"fit"},
    "ppl fit mo": {"model.pml"},
    "ppl fit model.pml --meth": {"--method"},
    "ppl fit model.pml --method nu": {"nuts"},
    "ppl fit model.pml --json --seed 1 --data cou": {"counts.csv"},
    "ppl fit model.pml --target-a": {"--target-accept"},
    "ppl fit model.pml --target nu": {"numpy"},
    "ppl fit model.pml --family fu": {"full-rank"},
    "ppl compare a.nc a.nc --by ev": {"evidence"},
    "ppl compare a.nc sa": {"saved.nc"},
    "ppl example infl": {"influenza"},
    "ppl example schools fo": {"folder"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completion")
    for shell in "bash", "zsh", "fish":
        with redirect_stdout(io.StringIO()) as script:
            assert main(["completion", shell]) == 0
        (folder / f"ppl.{shell}").write_text(script.getvalue(), encoding="utf-8")
    for name in "model.pml", "counts.csv", "saved.nc", "fond.txt":
        (folder / name).touch()
    (folder / "folder").mkdir()
    return folder


def program(shell):
    return shutil.which(shell) or pytest.skip(f"{shell} is not installed")


def offered(shell, line, folder):
    command = [program(shell), "-c", {"bash": BASH, "fish": FISH}[shell], f"./ppl.{shell}", line]
    environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return {word.rstrip("/") for word in done.stdout.split()}


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_what_is_offered(shell, folder):
    assert {line: offered(shell, line, folder) for line in LINES} == LINES
    assert offered(shell, "ppl ", folder) == COMMANDS.keys()
    assert offered(shell, "ppl fit model.pml --method ", folder) == {"auto", *METHODS}
    for name in COMMANDS:
        assert offered(shell, f"ppl {name} -", folder) >= set(parser_of(name).flags())


def test_tab_in_zsh(folder):
    pexpect = pytest.importorskip("pexpect")
    shutil.copy(folder / "ppl.zsh", folder / "_ppl")
    environment = {"HOME": str(folder), "PATH": os.environ["PATH"], "TERM": "dumb"}
    with pexpect.spawn(program("zsh"), ["-f"], cwd=folder, env=environment, encoding="utf-8", timeout=60) as shell:
        shell.sendline(r"""fpath+=$PWD; autoload compinit; compinit -u; ppl() { print -r -- "<${(j:,:)@}>" }""")
        for line, [word] in LINES.items():
            shell.sendline(f"{line}\t")
            shell.expect(r"<([\w,./-]+)>")
            assert shell.match[1].rstrip("/").split(",") == [*shlex.split(line)[1:-1], word]

"""`ppl example`: list the examples, or copy one out to start from."""

import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from ppl.cli.arguments import Parser
from ppl.cli.output import Status, as_typed, show, tell
from ppl.errors import DataError, OptionError, did_you_mean, printable
from ppl.shipped import shipped

MAIN = "model.pml"
FLAGS = {".csv": "--data", ".json": "--data", ".py": "--functions"}
OWN_COMMAND = re.compile(r"^# ((?:ppl|python) .*)", re.MULTILINE)
FIRST_SENTENCE = re.compile(r"^# (.*?)(?:\. |\.?$)", re.MULTILINE)


def add_arguments(parser: Parser) -> None:
    parser.add_argument("example", nargs="?", metavar="NAME", help="the one to copy; without it, all are listed")
    parser.add_argument("folder", nargs="?", metavar="DIR", help="where to put its files; ./NAME by default")


def run(arguments: Namespace) -> Status:
    known, name = examples(), arguments.example
    if name is None:
        longest = max(map(len, known))
        show(f"{name:<{longest}}  {_description(files)}\n" for name, files in known.items())
        tell("\n`ppl example NAME` copies one out.")
        return Status.DONE
    if name not in known:
        hint = did_you_mean(name, known) or "`ppl example` lists them"
        raise OptionError("usage", f"there is no example `{name}`", hint=hint)
    files, folder = known[name], Path(os.path.expanduser(arguments.folder or name))  # noqa: PTH111, as `~x` may be no one
    _copy(files, folder)
    tell(printable(f"copied {', '.join(file.name for file in files)} to {folder}. To fit it:"))
    show(f"{command}\n" for command in _commands(files, folder))
    return Status.DONE


def examples() -> dict[str, list[Path]]:
    """The files of each, with its program first."""
    return {
        main.parent.name: [main, *sorted(file for file in main.parent.iterdir() if file.is_file() and file != main)]
        for main in sorted(shipped("examples").glob(f"*/{MAIN}"))
    }


def _description(files: Sequence[Path]) -> str:
    text = "\n".join(file.read_text(encoding="utf-8") for file in files if file.suffix == ".pml")
    return found[1] if (found := FIRST_SENTENCE.search(text)) else ""


def _copy(files: Sequence[Path], folder: Path) -> None:
    """All of them or none."""
    hint, made = "name another folder, as in `ppl example NAME DIR`", []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            with (folder / file.name).open("xb") as copy:
                made.append(folder / file.name)
                copy.write(file.read_bytes())
    except OSError as error:
        for path in made:
            path.unlink()
        reason = "it exists already" if isinstance(error, FileExistsError) else error.strerror
        raise DataError("unwritable", f"cannot write {error.filename or folder}: {reason}", hint=hint) from None


def _commands(files: Sequence[Path], folder: Path) -> Iterator[str]:
    """A program that needs more than its files gives its own commands, in comments."""
    inputs = [f"{FLAGS[file.suffix]} {file.name}" for file in files if file.suffix in FLAGS]
    for command in OWN_COMMAND.findall(files[0].read_text(encoding="utf-8")) or [" ".join(["ppl fit", MAIN, *inputs])]:
        yield as_typed((folder / word).as_posix() if _is_file(word) else word for word in shlex.split(command))


def _is_file(word: str) -> bool:
    """By its suffix, since an earlier command may be what makes it."""
    return word.endswith((".pml", *FLAGS))

"""Loads a model together with the files that it imports."""

import os
import posixpath
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from ppl.errors import ModelError, Place, Source
from ppl.syntax.limits import MAX_BYTES, too_large
from ppl.syntax.nodes import Extern, Function, Import, Module
from ppl.syntax.parser import parse


def load(name: str, read: Callable[[str], str]) -> tuple[Module, ...]:
    """The main module, then each one that it imports, directly or not. `read` takes a path from the model's folder."""
    modules = [parse(_source(name, read, None))]
    seen = {posixpath.normpath(name)}
    for module in modules:
        for statement in module.body:
            if isinstance(statement, Import):
                path = imported_path(statement)
                if path not in seen:
                    seen.add(path)
                    modules.append(parse(_source(path, read, statement.place)))
            elif module is not modules[0] and not isinstance(statement, Function | Extern):
                message = "an imported file may hold only functions, simulators, externs and imports"
                raise ModelError("import-content", message, statement.place, f"move this to `{name}`")
    return tuple(modules)


def imported_path(statement: Import) -> str:
    """The name of the module that a statement imports. The statement gives it from its own file's folder."""
    given = PureWindowsPath(statement.path)  # which takes either slash, so a program means the same on every system
    path = posixpath.normpath(posixpath.join(posixpath.dirname(statement.place.source.name), given.as_posix()))
    if given.anchor or path.split("/")[0] == "..":
        raise _outside(statement.path, statement.place)
    return path


def folder_reader(folder: Path) -> Callable[[str], str]:
    """Reads UTF-8 files from a folder and below it, and from nowhere else."""
    root = Path(os.path.realpath(folder))

    def read(name: str) -> str:
        path = Path(os.path.realpath(root / name))
        if not path.is_relative_to(root):
            raise _outside(name, None)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise too_large(name)
        return content.decode("utf-8")

    return read


def _source(name: str, read: Callable[[str], str], place: Place | None) -> Source:
    try:
        return Source(name, read(name))
    except ModelError as error:
        raise ModelError(error.code, error.message, error.place or place, error.hint) from None
    except (KeyError, FileNotFoundError):
        hint = "a path starts from the folder of the file that imports it" if place else None
        raise ModelError("unreadable-program", f"there is no file `{name}`", place, hint) from None
    except UnicodeDecodeError:
        raise ModelError("unreadable-program", f"`{name}` is not UTF-8 text", place, "save it as UTF-8") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "no file can have that name"
        raise ModelError("unreadable-program", f"cannot read `{name}`: {reason}", place) from None


def _outside(name: str, place: Place | None) -> ModelError:
    hint = "copy the file into that folder"
    return ModelError("import-outside", f"`{name}` leads outside the model's folder", place, hint)

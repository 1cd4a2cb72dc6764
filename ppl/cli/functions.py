"""`--functions`: the Python file that supplies a program's externs."""

import runpy
import sys
import traceback
from argparse import Namespace
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.program import Functions, Program, load
from ppl.errors import ModelError, did_you_mean
from ppl.syntax import modules


def open_program(arguments: Namespace) -> Program:
    """Each extern is bound to the function of its name."""
    program = load(arguments.model)
    return program if arguments.functions is None else load(arguments.model, _bound(program, arguments.functions))


def functions_of(fit: Fit, path: str) -> Functions:
    """Those of this file that the fit's program declares."""
    return _bound(Program(modules.load(next(iter(fit.sources)), fit.sources.__getitem__)), path)


def _bound(program: Program, path: str) -> Functions:
    defined = {name: each for name, each in _run(path).items() if callable(each)}
    for name, node in program.externs.items():
        if name not in defined:
            message = f"{path} defines no function `{name}`"
            raise ModelError("unbound-extern", message, node.name.place, did_you_mean(name, defined))
    return {name: defined[name] for name in program.externs}


def _run(path: str) -> dict[str, object]:
    """It is left in no module, so its functions travel whole to any workers, which need not have the file."""
    file = Path(path).expanduser()
    sys.path.insert(0, str(file.resolve().parent))
    try:
        return runpy.run_path(str(file), run_name="ppl_functions")
    except (Exception, SystemExit) as error:
        lines = [
            line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(file)
        ]
        where = f" at line {lines[-1]}" if lines else ""
        raise ModelError("unbound-extern", f"cannot run {path}: {type(error).__name__}{where}: {error}") from None

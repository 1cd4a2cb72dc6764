"""The `%%pml` cell magic of IPython and Jupyter."""

import keyword
from pathlib import Path
from typing import Any

from ppl.api.program import Program
from ppl.errors import ModelError, OptionError
from ppl.syntax import modules


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext ppl` calls."""

    def pml(line: str, cell: str) -> None:
        """`%%pml NAME` checks the program in this cell, and calls it NAME, or else `program`.

        Fit it with `NAME.given(data).fit()`. Imports start from the current folder, and each `extern` is bound to
        the notebook's function of its name.
        """
        name = line.strip() or "program"
        if not name.isidentifier() or keyword.iskeyword(name):
            hint = "write `%%pml NAME`, and in a later cell `NAME.given(data).fit()`"
            raise OptionError("usage", f"`{name}` is not a name for a program", hint=hint)
        shell.user_ns[name] = _program(f"<{name}>", cell, shell.user_ns)

    shell.register_magic_function(pml, "cell")


def _program(title: str, cell: str, namespace: dict[str, Any]) -> Program:
    read = modules.folder_reader(Path.cwd())
    # The magic's own line is the first, so that an error counts lines as the notebook does.
    loaded = modules.load(title, lambda name: f"\n{cell}" if name == title else read(name))
    program = Program(loaded)
    program.check()
    for name, node in program.externs.items():
        if not callable(namespace.get(name)):
            hint = "define it in an earlier cell"
            raise ModelError("unbound-extern", f"the notebook has no function `{name}`", node.name.place, hint)
    return Program(loaded, {name: namespace[name] for name in program.externs})

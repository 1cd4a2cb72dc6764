"""The `ppl` command: arguments in, text out. Each command is imported only when it runs."""

import io
import sys
import warnings
from collections.abc import Sequence

from ppl.cli.arguments import command, parse
from ppl.cli.output import Status, reserving_stdout, tell
from ppl.errors import Error, printable


def main(argv: Sequence[str] | None = None) -> int:
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()  # a closed one is None
    if isinstance(sys.stdout, io.TextIOWrapper):
        # `>` gives the bytes that `--out` would, though Windows has another encoding and other line ends.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        with reserving_stdout(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {printable(str(message))}")
            return int(command(arguments.command).run(arguments))
    except Error as error:
        tell(str(error))
        return Status.REFUSED
    except KeyboardInterrupt:
        tell("interrupted, with nothing to save")
        return Status.INTERRUPTED

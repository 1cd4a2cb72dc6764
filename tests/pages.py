"""Reads the code blocks of the README and the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page):
    """The language and the text of each fenced block, in order."""
    return re.findall(r"^```(\S*)\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def readme_example():
    """The arguments of the README's `ppl` command, and the output that it shows."""
    (_, command), (_, output), *_ = blocks("README.md")
    return shlex.split(command.partition("bin/ppl ")[2]), output

"""Golden files: each case is a program, a line of `---`, and its error or its equations.

After a change that is meant, `python -m tests.check.golden` rewrites them. Read the difference.
"""

import re
from pathlib import Path

import ppl
from ppl.errors import Error
from tests.syntax.golden import cases

FILES = [Path(__file__).with_name(name) for name in ("valid.txt", "invalid.txt")]
DATA = {
    "x": [0.5, -1.0, 2.0],
    "y": [1.5, 0.25, -2.0],
    "w": [1.0, 2.0],
    "X": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
    "count": [1, 2, 3],
    "gappy": [1.0, None, 3.0],
    "site": ["north", "south", "north"],
    "year": [2001, 2003, 2001],
}


def outcome(text):
    try:
        return ppl.parse(text).given(**{name: DATA[name] for name in re.findall(r"data (\w+):", text)}).show()
    except Error as error:
        return str(error)


if __name__ == "__main__":
    for file in FILES:
        fresh = "\n===\n".join(f"{text}\n---\n{outcome(text)}" for text, _ in cases(file))
        file.write_text(fresh + "\n", encoding="utf-8")

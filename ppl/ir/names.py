"""The names of arrays that a program does not write. They are made and read here, and nowhere else.

`share@cut` is a part of `share`, `total'` is a temporary, and `in_bed.S` is the `S` of the simulator that draws
`in_bed`. Users and saved fits know a simulator's arrays by those names.
"""

import itertools
import re

# The parts that one module makes and another looks for.
FREE = "free"  # the entries of the unconstrained vector
WHITE = "white"  # standard normal noise
CUT = "cut"  # the logit of the share that is broken off what is left of a stick
ROOT = "root"  # a matrix's Cholesky factor
DENSITY = "density"  # each element's log-density
BEFORE = "before"  # the value before a change sets in
PATH = "path"  # of a `gillespie` run, which is a temporary

_serials = itertools.count()


def part_name(array: str, stem: str) -> str:
    return f"{array}@{stem}"


def fresh_name(stem: str) -> str:
    """A name that no program and no other pass has used."""
    return part_name(stem, str(next(_serials)))


def owner(array: str) -> str:
    """The variable that a part belongs to. Any other array is its own owner."""
    return array.partition("@")[0]


def stem_of(array: str) -> str:
    """Which part of its owner it is, if any."""
    return array.partition("@")[2]


def temporary_name(stem: str) -> str:
    return f"{stem}'"


def is_temporary(array: str, stem: str | None = None) -> bool:
    return "'" in array if stem is None else array.startswith(temporary_name(stem))


def inner_name(drawn: str, name: str) -> str:
    """Of an array inside the simulator that draws `drawn`."""
    return f"{drawn}.{name}"


def is_inner(array: str, drawn: str | None = None) -> bool:
    return "." in array if drawn is None else array.startswith(inner_name(drawn, ""))


def outermost(array: str) -> str:
    """What the program itself draws, where this array is inside a simulator."""
    return array.partition(".")[0]


def called(array: str) -> str:
    """An array as a reason names it, without what a pass or the checker added."""
    return "`" + owner(array).partition("'")[0] + "`"


def renumbered(text: str) -> str:
    """Fresh names count up through the whole process, so number those in a text from zero."""
    numbers: dict[str, int] = {}
    return re.sub(r"@\d+", lambda found: f"@{numbers.setdefault(found[0], len(numbers))}", text)

"""Which arrays rest on which. Each answer includes the arrays that were asked about."""

from collections import defaultdict
from collections.abc import Iterable

from ppl.ir.statements import Draw, Equation


def dependents(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    return _reached(arrays, ((read, each.defines) for each in equations if each.defines for read in each.reads))


def computed_from(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    """The dependents with no draw between."""
    return dependents((each for each in equations if not isinstance(each.action, Draw)), arrays)


def ancestors(equations: Iterable[Equation], arrays: Iterable[str]) -> set[str]:
    return _reached(arrays, ((each.defines, read) for each in equations if each.defines for read in each.reads))


def tested(equations: Iterable[Equation]) -> set[str]:
    """What the checks and the factors read. They define nothing, so they are nobody's ancestors."""
    return {read for each in equations if not each.defines for read in each.reads}


def _reached(starts: Iterable[str], edges: Iterable[tuple[str, str]]) -> set[str]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    pending = list(found := set(starts))
    while pending:
        new = {*following[pending.pop()]} - found
        found |= new
        pending += new
    return found

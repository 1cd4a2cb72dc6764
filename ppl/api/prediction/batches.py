"""A second batch of data that have no rows to append to, such as one more count of heads.

The program gets a copy of the statements that read them, under new names. So the updated fit saves like any other.
"""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ppl.api.fit import Fit
from ppl.api.program import Program
from ppl.data.dataset import Dataset
from ppl.data.joining import Joined
from ppl.errors import DataError, Place
from ppl.syntax import modules, nodes
from ppl.syntax.walk import walk

HEADING = "# A later batch of data."


def is_another_batch(fit: Fit, joined: Joined) -> bool:
    """Outcomes were given where some are fitted, and no label of the data's own says that they are the same ones."""
    dimensions, variables = joined.dataset.dimensions, fit.model.variables
    if any(each.size > fit.dataset.dimensions[name].size for name, each in dimensions.items()):
        return False
    outcomes = [name for name in joined.given if variables[name].role == "observed"]
    is_keyed = any(
        dimensions[each].sorted_from_data for name in outcomes for each in variables[name].dimensions if each
    )
    fills_gaps = any((np.isnan(fit.dataset.arrays[name]) & ~np.isnan(joined.given[name])).any() for name in outcomes)
    return bool(outcomes) and not is_keyed and (bool(joined.differing) or not fills_gaps)


def another_batch(fit: Fit, joined: Joined) -> tuple[Program, Joined, dict[str, str]]:
    """The longer program, its data, and the new name of each array that was copied."""
    program = fit.model.program
    main, text = program.main, program.main.source.text
    own = text.partition(HEADING)[0]
    starts = [*(start for node in main.body if (start := _offset(node.place)) < len(own)), len(own)]
    taken = {node.name for node in walk(main) if isinstance(node, nodes.Name)}
    number = next(
        n for n in itertools.count(text.count(HEADING) + 2) if not any(f"{name}_{n}" in taken for name in taken)
    )
    names = {name: f"{name}_{number}" for name in joined.given}
    lines = [HEADING]
    for node, (start, stop) in zip(main.body, itertools.pairwise(starts), strict=False):
        if isinstance(node, nodes.Data):
            lines += [f"data {names[node.name.name]}: {node.type.place.text}"] if node.name.name in names else []
        elif not isinstance(node, nodes.Function | nodes.Extern) and any(each.name in names for each in _values(node)):
            _refuse_uncopyable(node, joined)
            defined = (each.name.name for each in walk(node) if isinstance(each, nodes.Target | nodes.DerivedData))
            names |= {name: f"{name}_{number}" for name in defined}
            lines.append(_renamed(node, own[start:stop].rstrip(), names))
    sources = program.sources | {main.source.name: "\n".join([text.rstrip(), "", *lines, ""])}
    arrays = {**fit.dataset.arrays, **{names[name]: values for name, values in joined.given.items()}}
    return (
        Program(modules.load(main.source.name, sources.__getitem__), program.functions),
        replace(joined, dataset=Dataset(arrays, fit.dataset.dimensions), differing={}),
        names,
    )


def _refuse_uncopyable(node: nodes.Statement, joined: Joined) -> None:
    for each in walk(node):
        if isinstance(each, nodes.Dim) or (isinstance(each, nodes.Draw) and each.target.name.name not in joined.given):
            name = each.name if isinstance(each, nodes.Dim) else each.target.name
            message = f"it is not clear whether another batch shares `{name.name}` with the fitted one"
            hint = "give the batches a dimension, as in `data heads: int[Batch]`, and fit again"
            raise DataError("ambiguous-data", message, name.place, hint)


def _values(statement: nodes.Statement) -> list[nodes.Name]:
    """The names in it that stand for values."""
    inside = list(walk(statement))
    others = {each.function for each in inside if isinstance(each, nodes.Call)}
    others |= {each.name for each in inside if isinstance(each, nodes.Keyword)}
    return [each for each in inside if isinstance(each, nodes.Name) and each not in others]


def _renamed(statement: nodes.Statement, text: str, names: Mapping[str, str]) -> str:
    start = _offset(statement.place)
    for at, name in sorted(
        ((_offset(each.place) - start, each) for each in _values(statement)), key=lambda pair: -pair[0]
    ):
        if name.name in names:
            text = text[:at] + names[name.name] + text[at + name.place.length :]
    return text


def _offset(place: Place) -> int:
    return sum(len(line) + 1 for line in place.source.text.split("\n")[: place.line - 1]) + place.column - 1

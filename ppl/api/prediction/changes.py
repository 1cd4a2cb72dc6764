"""What `change=` and `since=` ask for: which elements are set, and to what in each draw."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ppl.api.model import Model
from ppl.api.prediction.sources import Elements
from ppl.api.values import arrays_for
from ppl.arrays import AnyArray, Bools, Floats, Ints
from ppl.data.dataset import Dimension
from ppl.data.labels import as_read
from ppl.errors import OptionError, Source, did_you_mean
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.expressions import Read
from ppl.ir.names import is_inner, temporary_name
from ppl.ir.rewriting import unchecked
from ppl.syntax import nodes
from ppl.syntax.parser import parse

EXAMPLE = 'write `change={"beta": 0}`, `{"beta": "beta / 2"}` or `{"beta[6:]": 0}`'


@dataclass(frozen=True)
class Change:
    target: str  # as it was written
    name: str
    value: object
    part: nodes.Assign | None = None  # copies the elements that are meant
    formula: nodes.Assign | None = None

    @property
    def statements(self) -> list[nodes.Assign]:
        return [each for each in (self.part, self.formula) if each]


def changes_of(change: object, model: Model) -> list[Change]:
    if not isinstance(change, Mapping) or not all(isinstance(key, str) for key in change):
        raise OptionError("bad-change", "`change` must map names to values", hint=EXAMPLE)
    return [_change(key.strip(), value, number, model) for number, (key, value) in enumerate(change.items())]


def _change(target: str, value: object, number: int, model: Model) -> Change:
    name = target.partition("[")[0].strip()
    if name not in model.variables:
        hint = did_you_mean(name, model.variables) or f"it has {', '.join(list(model.variables)[:20])}"
        hint = f"a size goes with the data, as in `{name}=20`" if name in model.dataset.dimensions else hint
        raise OptionError("bad-change", f"the model has no `{name}` to change", hint=hint)
    if (along := model.variables[name].labels_of) and isinstance(value, str | int | float):
        value = _position(model.dataset.dimensions[along], value)
    if target == name and not isinstance(value, str):
        return Change(target, name, value)
    # A simulator's array has a name that no program can write.
    left = "value" if target == name and is_inner(name) else target
    match parse(Source("<change>", f"{left} = {value if isinstance(value, str) else 0}")).body:
        case [nodes.Assign(target=left_side, value=right_side)]:

            def statement(stem: str, expression: nodes.Expression) -> nodes.Assign:
                own = nodes.Name(left_side.place, temporary_name(f"{stem}{number}"))
                return nodes.Assign(left_side.place, nodes.Target(left_side.place, own, ()), expression)

            elements = nodes.Subscript(left_side.place, left_side.name, left_side.indices)
            part = statement("part", elements) if left_side.indices else None
            return Change(
                target, name, value, part, statement("change", right_side) if isinstance(value, str) else None
            )
    raise OptionError("bad-change", f"the change of `{target}` is not one expression", hint=EXAMPLE)


def set_elements(change: Change, model: Model, draws: Mapping[str, AnyArray], lead: tuple[int, ...]) -> Elements:
    """`draws` are those of the unchanged model, each (*lead, *shape). NaN leaves an element as it is."""
    variable, offsets = model.variables[change.name], _offsets(change, model)
    value, shape = change.value, offsets.shape
    if change.formula:
        value = draws[change.formula.target.name.name]
    elif callable(value):
        value = value(draws)
    elif isinstance(value, Mapping) and not change.part:
        value = arrays_for({change.name: value}, model.variables, model.dataset.dimensions, [change.name])[change.name]
    try:
        array = np.asarray(np.nan if value is None else value, dtype=float)
    except (TypeError, ValueError):
        raise _bad(change, "is not numbers", model) from None
    varies = array.shape[:2] == lead and (array.shape != shape or change.formula or callable(change.value))
    own = array.shape[2:] if varies else array.shape
    if len(own) > len(shape) or any(
        size not in (1, wanted) for size, wanted in zip(own[::-1], shape[::-1], strict=False)
    ):
        raise _bad(change, f"has the shape {list(own)}, where {list(shape)} is needed", model)
    array = array.reshape(-1 if varies else 1, *[1] * (len(shape) - len(own)), *own)
    values = np.broadcast_to(array, (math.prod(lead), *shape)).reshape(math.prod(lead), -1)
    is_set = ~np.isnan(values).all(axis=0) | bool(change.formula)
    values = values[:, is_set]
    if not is_set.any() or np.isnan(values).any():
        raise _bad(change, "is not a number" if is_set.any() else "sets no element", model)
    most = model.dataset.dimensions[variable.labels_of].size - 1 if variable.labels_of else 1
    is_bounded = variable.labels_of or variable.kind == "bool"
    if variable.kind != "real" and ((values % 1).any() or (is_bounded and ((values < 0) | (values > most)).any())):
        raise _bad(change, f"is not of its type, {variable.labels_of or variable.kind}", model)
    ordered, first = np.unique(offsets.ravel()[is_set], return_index=True)
    return Elements(ordered, values[:, first])


def differing(elements: Elements, before: Floats) -> Bools:
    """A function that hands some elements back as they were leaves those alone."""
    differs = (elements.values != before[:, elements.offsets]).any(axis=0)
    return np.asarray(differs | ~differs.any())


def starts_of(since: object, model: Model) -> Iterator[tuple[str, int]]:
    dimensions = model.dataset.dimensions
    if not isinstance(since, Mapping):
        along = {
            name for each in model.variables.values() if each.role == "observed" for name in each.dimensions if name
        }
        if len(along) != 1:
            raise OptionError("bad-change", "`since` must name a dimension", hint='write `since={"Day": 6}`')
        since = {along.pop(): since}
    for name, value in since.items():
        if name not in dimensions:
            hint = did_you_mean(str(name), dimensions) or f"the dimensions are {', '.join(dimensions)}"
            raise OptionError("bad-change", f"`since` names `{name}`, which is not a dimension", hint=hint)
        if dimensions[name].is_alphabetical:
            message = f"`since` needs an order, and the labels of `{name}` are only in alphabetical order"
            raise OptionError("bad-change", message, hint=f"declare them in order, with `dim {name} = [...]`")
        yield name, _position(dimensions[name], value)


def _position(dimension: Dimension, value: object) -> int:
    """Of a label, or where there are none, a position that counts from 0."""
    labels = dimension.labels or range(dimension.size)
    if isinstance(value, np.generic | str | int | float) or hasattr(value, "isoformat"):
        spellings = [str(each) for each in as_read(list(labels))]
        if (wanted := str(as_read([value])[0])) in spellings:  # type: ignore[list-item]
            return spellings.index(wanted)
    known = f"its {'labels' if dimension.labels else 'positions'} run from {labels[0]} to {labels[-1]}"
    hint = did_you_mean(str(value), map(str, dimension.labels or ())) if isinstance(value, str) else None
    raise OptionError("bad-change", f"`{dimension.name}` has no `{value}`", hint=hint or known)


def _offsets(change: Change, model: Model) -> Ints:
    """Of the elements that the target names, in its shape."""
    shape = model.variables[change.name].shape
    if not change.part:
        return np.arange(np.prod(shape, dtype=int)).reshape(shape)
    name, equations = change.part.target.name.name, model.equations
    [copy] = [each for each in equations.equations if each.defines == name]
    known = Known({key: each for key, each in equations.given.items() if not np.isnan(each).any()})
    read = unchecked(copy.action.value)
    if not isinstance(read, Read) or not all(known.knows(position, copy.scopes) for position in read.index):
        raise OptionError("bad-change", f"the index of `{change.target}` must depend on data alone", change.part.place)
    return footprint(read, copy.scopes, shape, known, every_pass=True)[0].reshape(model.variables[name].shape)


def _bad(change: Change, problem: str, model: Model) -> OptionError:
    return OptionError("bad-change", f"the change of `{change.target}` {problem}", model.variables[change.name].place)

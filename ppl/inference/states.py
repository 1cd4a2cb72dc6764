"""The state of an unfinished run as plain values, and back.

A state is a dataclass of numbers, text, arrays, mappings, tuples and other such dataclasses, any of which may be None.
Its annotations say what to build, so a file cannot name a class. A field that is added with a default leaves the
states of earlier releases readable.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from ppl.errors import OptionError

State = TypeVar("State")

_annotations = cache(get_type_hints)


def plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return np.asarray(value, order="C")
    return value.item() if isinstance(value, np.generic) else value


def restored(kind: type[State], value: Any) -> State:
    try:
        state: State = _built(kind, value)
    except (LookupError, TypeError) as error:
        hint = "resume it with the release of PML that began it, or fit again"
        raise OptionError(
            "cannot-resume", "the state of this fit is not one that this release can read", hint=hint
        ) from error
    return state


def _built(kind: Any, value: Any) -> Any:
    origin, members = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin in (Union, UnionType):
        [kind] = [each for each in members if each is not NoneType]
        return _built(kind, value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _built(each, value[name]) for name, each in _annotations(kind).items() if name in value})
    if origin in (Mapping, dict):
        return {key: _built(members[1], each) for key, each in value.items()}
    if origin is tuple:
        kinds = members[:1] * len(value) if members[-1] is ... else members
        return tuple(map(_built, kinds, value))
    return value

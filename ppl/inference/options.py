"""Checks options against the signatures of the methods, so that none is ignored or misread."""

import inspect
import os
from collections.abc import Collection, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from ppl.errors import OptionError, did_you_mean
from ppl.inference.protocols import available_cores

MAY_BE_ZERO = ("warmup", "tolerance", "seed", "damping")
COMMON = ("seed", "cores", "target", "timeout", "executor", "checkpoint", "resume")

Names = list[str]  # the type of an option that names variables


def checked_options(
    method: str, parameters: Mapping[str, inspect.Parameter], given: Mapping[str, Any]
) -> dict[str, Any]:
    for name in given:
        if name not in parameters:
            hint = did_you_mean(name, [*parameters, *COMMON]) or f"its options are {', '.join(parameters)}"
            raise OptionError("bad-option", f"`{method}` has no option `{name}`", hint=hint)
    return {
        name: checked(name, value, parameters[name].annotation) for name, value in given.items() if value is not None
    }


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as a plain one of that type."""
    if get_origin(annotation) in (Union, UnionType):
        [annotation] = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) is Literal:
        if isinstance(value, str) and value in get_args(annotation):
            return value
        wanted = " or ".join(f"`{choice}`" for choice in get_args(annotation))
    elif annotation is bool:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        wanted = "true or false"
    elif annotation == Names:
        if (names := _names(value)) is not None:
            return names
        wanted = "a name or a list of names"
    else:
        is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
        in_range = is_number and value < 2**63 and (value >= 0 if name in MAY_BE_ZERO else value > 0)
        if in_range and (annotation is float or value == int(value)):
            return annotation(value)
        wanted = f"a {'whole ' * (annotation is int)}number, {'zero or more' if name in MAY_BE_ZERO else 'above zero'}"
    raise OptionError("bad-option", f"`{name}` must be {wanted}, not {value!r}")


def seed_or_fresh(seed: int | None) -> int:
    return int.from_bytes(os.urandom(4)) if seed is None else int(checked("seed", seed, int))


def cores_or_all(cores: int | None) -> int:
    return available_cores() if cores is None else int(checked("cores", cores, int))


def _names(value: Any) -> Names | None:
    """A text may hold several, between commas."""
    texts = [value] if isinstance(value, str) else sorted(value, key=str) if isinstance(value, set) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return None
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def check_names(option: str, names: Collection[str], allowed: Collection[str], what: str = "an unknown") -> None:
    for name in names:
        if name not in allowed:
            hint = did_you_mean(name, allowed) or f"it can name {', '.join(allowed) or 'nothing in this model'}"
            raise OptionError("bad-option", f"`{option}` names `{name}`, which is not {what}", hint=hint)

"""A file's path, and what its owner says about it after `#`, as in `ward.csv#decimal=comma#dates=dmy`."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ppl.data.table import listing
from ppl.errors import DataError, Error, did_you_mean

CHOICES = {
    "decimal": ("point", "comma"),
    "dates": ("dmy", "mdy"),
    "blanks": ("missing", "skip"),
    "hidden": ("read", "skip"),
    "encoding": (),
    "sheet": (),
    "name": (),
}


@dataclass(frozen=True)
class Address:
    text: str  # as it was given
    path: Path
    settings: Mapping[str, str]


def address_of(source: str | os.PathLike[str]) -> Address:
    text = os.fsdecode(source)
    is_whole = os.path.exists(text)  # noqa: PTH110, since `Path.exists` raises on a name that is too long
    path, *parts = [text] if is_whole else re.split(r"#(\w+)=", text)
    settings = dict(zip(parts[::2], parts[1::2], strict=True))
    for key, value in settings.items():
        if key not in CHOICES:
            hint = did_you_mean(key, CHOICES) or f"the settings are {listing(list(CHOICES))}"
            raise DataError("unreadable-data", f"{text}: a file has no setting `{key}`", hint=hint)
        if CHOICES[key] and value not in CHOICES[key]:
            raise DataError("unreadable-data", f"{text}: `{key}` must be `{'` or `'.join(CHOICES[key])}`")
    return Address(text, Path(os.path.expanduser(path)), settings)  # noqa: PTH111, which raises on `~$book.xlsx`


@contextmanager
def reading(address: Address, form: str, hint: str | None = None) -> Iterator[None]:
    """Goes round a library's reading. Damaged bytes make libraries raise anything, a panic of Rust's included."""
    try:
        yield
    except (Error, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
        raise DataError("unreadable-data", f"cannot read {address.path} as {form}: {reason}", hint=hint) from None

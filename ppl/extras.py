"""The optional parts of the install."""

from collections.abc import Iterator
from contextlib import contextmanager

from ppl.errors import OptionError


@contextmanager
def extra(name: str, purpose: str) -> Iterator[None]:
    """Goes round the imports of a library that comes with this extra."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "ppl":  # no extra would mend that
            raise
        message = f"{purpose} needs `{error.name}`, which is not installed"
        raise OptionError("missing-extra", message, hint=f'install it with `pip install "pml-ppl[{name}]"`') from None

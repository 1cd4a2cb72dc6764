"""`--scheduler`: a connection to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from ppl.errors import OptionError


@contextmanager
def client_of(address: str | None) -> Iterator[object | None]:
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        hint = 'install it with `pip install "pml-ppl[dask]"`'
        raise OptionError("no-scheduler", "--scheduler needs Dask, which is not installed", hint=hint) from None
    hint = "give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786"
    if not address:  # Dask would start a cluster of its own
        raise OptionError("no-scheduler", "the address after --scheduler is empty", hint=hint)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise OptionError("no-scheduler", f"cannot reach a Dask scheduler at {address}: {error}", hint=hint) from None
    with client:
        yield client

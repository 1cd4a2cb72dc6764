"""`--scheduler`: a connection to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from ppl.errors import OptionError
from ppl.extras import extra


@contextmanager
def client_of(address: str | None) -> Iterator[object | None]:
    if address is None:
        yield None
        return
    with extra("dask", "--scheduler"):
        import distributed
    hint = "give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786"
    if not address:  # Dask would start a cluster of its own
        raise OptionError("no-scheduler", "the address after --scheduler is empty", hint=hint)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise OptionError("no-scheduler", f"cannot reach a Dask scheduler at {address}: {error}", hint=hint) from None
    with client:
        yield client

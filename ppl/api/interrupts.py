"""Ctrl-C asks a method to stop, so that the work so far is kept."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ppl.api.fit import Fit


class Interrupted(KeyboardInterrupt):
    """`fit` holds the draws so far, if there are any."""

    def __init__(self, fit: Fit | None) -> None:
        super().__init__("the fit was interrupted")
        self.fit = fit


@contextmanager
def setting_on_interrupt(stop: threading.Event, has_begun: threading.Event) -> Iterator[None]:
    """With no work to keep yet, as while compiling, Ctrl-C is raised at once, and so is a second.

    A program's own handler is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def ask_to_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()
        if not has_begun.is_set():
            raise Interrupted(None)

    signal.signal(signal.SIGINT, ask_to_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)

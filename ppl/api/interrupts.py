"""Ctrl-C asks a method to stop, so that the work so far is kept."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

from ppl.api.fit import Fit

ENDING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
ECHO_SECONDS = 1.0  # `timeout` and a closing terminal send their signal twice

Handler = Callable[[int, FrameType | None], object] | signal.Handlers


class Interrupted(KeyboardInterrupt):
    """`fit` holds the draws so far, if there are any."""

    def __init__(self, fit: Fit | None) -> None:
        super().__init__("the fit was interrupted")
        self.fit = fit


@contextmanager
def replacing_handlers(old: Handler, new: Handler) -> Iterator[None]:
    """Of those ending signals that have the old one. So a program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in ENDING if is_main and signal.getsignal(number) is old]
    try:
        for number in numbers:
            signal.signal(number, new)
        yield
    finally:
        for number in numbers:
            signal.signal(number, old)


def setting_on_interrupt(stop: threading.Event, has_begun: threading.Event) -> AbstractContextManager[None]:
    """With no work to keep yet, as while compiling, Ctrl-C is raised at once, and so is a second."""
    process, times = os.getpid(), list[float]()

    def ask_to_stop(number: int, frame: FrameType | None) -> None:
        if os.getpid() != process and number != signal.SIGINT:  # a simulator's forked worker, which its pool is ending
            os._exit(128 + number)
        stop.set()
        times.append(time.monotonic())
        if not has_begun.is_set():
            raise Interrupted(None)
        if len(times) > 1 and (number == signal.SIGINT or times[-1] - times[0] > ECHO_SECONDS):
            raise KeyboardInterrupt

    return replacing_handlers(signal.default_int_handler, ask_to_stop)

"""Waiting for threads."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppl.threads import SPELL, mapped


def test_results_come_in_order():
    with ThreadPoolExecutor(3) as threads:
        assert list(mapped(threads, pow, range(5), [2] * 5)) == [0, 1, 4, 9, 16]


def test_ctrl_c_is_heard_while_a_call_runs():
    heard, in_time = threading.Event(), []

    def call(_):
        heard.wait(SPELL / 2)
        _thread.interrupt_main()  # as on Windows, this wakes no one
        in_time.append(heard.wait(30))

    with ThreadPoolExecutor(1) as threads:
        with pytest.raises(KeyboardInterrupt):
            list(mapped(threads, call, range(3)))
        heard.set()
    assert in_time == [True]

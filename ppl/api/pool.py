"""An executor of processes on this machine. As a program, this is one of them.

`multiprocessing` would either fork a process that has threads, or run the user's script again.
"""

import os
import pickle
import queue
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from ppl import processes
from ppl.errors import Error, InferenceError

MARK = b"\0an answer follows\0\n"  # a site's own start-up code may print before the first


class Pool(ThreadPoolExecutor):
    """A thread waits for each process. Shutting it down abandons any work in hand."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._children = [processes.start(__name__, os.environ) for _ in range(count)]
        self._idle = queue.SimpleQueue[int]()
        for number in range(count):
            self._idle.put(number)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._in_child, partial(function, *arguments, **keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        super().shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            with suppress(OSError), child:
                child.kill()
        super().shutdown(wait)

    def _in_child(self, call: Callable[[], Any]) -> Any:
        child = self._children[number := self._idle.get()]
        assert child.stdin and child.stdout
        try:
            pickle.dump(call, child.stdin)
            child.stdin.flush()
            next(line for line in child.stdout if line.endswith(MARK))
            answer = pickle.load(child.stdout)
        except (OSError, EOFError, StopIteration, ValueError, pickle.UnpicklingError):
            message = "a worker's process ended without an answer"
            raise InferenceError("executor-failed", message, hint="if memory ran out, use fewer `cores`") from None
        finally:
            self._idle.put(number)
        if isinstance(answer, Error):
            raise answer
        return answer


def _serve() -> None:
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while True:
        try:
            answer = pickle.load(requests)()
        except Error as error:
            answer = error
        answers.write(MARK + pickle.dumps(answer))
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):  # the caller has gone
        _serve()

"""Rounds in other processes, since a quick refit is mostly Python. As a program, this is one such worker.

`multiprocessing` would either fork a process that has threads, or run the user's script again.
"""

import os
import pickle
import queue
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from ppl import processes
from ppl.api.model import Model
from ppl.api.program import restore
from ppl.errors import Error, InferenceError
from ppl.threads import mapped
from ppl.workflow.calibration.rounds import Experiment, Outcome, Round

MARK = b"\0outcomes follow\0\n"  # a site's own start-up code may print before it


def in_workers(
    model: Model, experiment: Experiment, rounds: Sequence[Round], count: int
) -> Generator[Outcome, None, None]:
    """In order. Closing the generator ends the workers."""
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def run(each: Round) -> Outcome:
        worker = idle.get()
        try:
            return worker.run(each)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as threads, ExitStack() as stack:
        for _ in range(count):
            idle.put(worker := _Worker((model.program.sources, model.dataset, experiment)))
            stack.callback(worker.end)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        yield from mapped(threads, run, rounds)


class _Worker:
    def __init__(self, recipe: object) -> None:
        self._recipe, self._process = recipe, processes.start(__name__, os.environ)

    def run(self, each: Round) -> Outcome:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            if self._recipe:
                next(line for line in answers if line.endswith(MARK))
                pickle.dump(self._recipe, requests)
                self._recipe = None
            pickle.dump(each, requests)
            requests.flush()
            answer: Outcome | Error = pickle.load(answers)
        except (OSError, EOFError, StopIteration, ValueError, pickle.UnpicklingError):
            message = "a process that was fitting simulated data ended without an answer"
            raise InferenceError("executor-failed", message, hint="if memory ran out, use fewer `cores`") from None
        if isinstance(answer, Error):
            raise answer
        return answer

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _serve() -> None:
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    answers.write(MARK)
    answers.flush()
    sources, dataset, experiment = pickle.load(requests)
    model = restore(sources, dataset)
    while True:
        try:
            answer = experiment.run(model, pickle.load(requests), cores=1)
        except Error as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):  # the caller has gone
        _serve()

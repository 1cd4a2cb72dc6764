"""Runs numbered cases in a capped process, so that a hang or a crash is reported with the number of its case.

`python -m tests.fuzz.campaign FUZZER FIRST LAST` runs a range of the cases of `programs` or `fits`. It prints each
fault, and how many cases passed each stage. With one number, it runs that case here, and shows it.
"""

import faulthandler
import importlib
import os
import random
import signal
import sys
import traceback
import warnings
from collections import Counter

import ppl
from tests.capped import capped

SECONDS = 10  # of CPU time, beyond which a case is taken to hang
CASES_EACH_PROCESS = 5000


def case_count(default):
    return int(os.environ.get("PPL_FUZZ_CASES", default))


def campaign(fuzzer, first, last):
    """The count of each stage, and the report of each fault."""
    stages, faults = Counter(), []
    while first < last:
        stop = min(last, first + CASES_EACH_PROCESS)
        work = f"from tests.fuzz.campaign import work; work({fuzzer!r}, {first}, {stop})"
        done = capped("-c", work, seconds=SECONDS * (stop - first + 1))
        lines = done.stdout.splitlines()
        stages.update(line for line in lines if not line.startswith("!"))
        faults += [line[1:] for line in lines if line.startswith("!")]
        assert "tried" in lines, done.stderr
        first += lines.count("tried")
        if done.returncode:
            faults.append(f"{first - 1}: ended by {done.returncode}\n{done.stderr[:900]}")
    return stages, faults


def work(fuzzer, first, last):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    for number in range(first, last):
        print("tried", flush=True)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            _run(fuzzer, number, lambda _: None)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last_own = [frame for frame in frames if "/ppl/" in frame.filename][-1:] or frames[-1:]
            print(f"!{number}: {last_own[0].filename}:{last_own[0].lineno}: {ascii(error)[:200]}", flush=True)


def _run(fuzzer, number, show):
    run_case = importlib.import_module(f"tests.fuzz.{fuzzer}").run_case
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's, which mean nothing to a user
        try:
            run_case(random.Random(number), print, show)
        except ppl.Error as error:
            show(str(error))


if __name__ == "__main__":
    fuzzer, *numbers = sys.argv[1:]
    if len(numbers) == 1:
        _run(fuzzer, int(numbers[0]), print)
    else:
        stages, faults = campaign(fuzzer, *map(int, numbers))
        print(*faults, dict(stages), sep="\n")

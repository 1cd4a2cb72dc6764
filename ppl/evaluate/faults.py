"""A count of the faults that a routine has met."""

import threading
from collections import Counter
from collections.abc import Sequence

from ppl.errors import Error
from ppl.ir.expressions import Fault


class FaultLog:
    def __init__(self) -> None:
        self._counts: Counter[Fault] = Counter()
        self._examples: dict[Fault, tuple[float, ...]] = {}
        self._lock = threading.Lock()

    def record(self, fault: Fault, shown: Sequence[float], count: int = 1) -> None:
        """A fatal fault is raised."""
        if fault.fatal:
            raise fault.error(shown)
        with self._lock:
            self._counts[fault] += count
            # The least, and not the first, so that the order of threads leaves no trace.
            self._examples[fault] = min(tuple(shown), self._examples.get(fault, tuple(shown)))

    def errors(self) -> list[tuple[Error, int]]:
        """An example of each fault and its count, the commonest first."""
        with self._lock:
            found = [(fault.error(self._examples[fault]), count) for fault, count in self._counts.items()]
        return sorted(found, key=lambda each: (-each[1], str(each[0])))

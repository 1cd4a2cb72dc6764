"""A count of the faults that a routine has met."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ppl.errors import Error, ModelError, Place
from ppl.ir.expressions import Fault


@dataclass(frozen=True)
class Tally:
    """How often one check failed, with an example. It is plain data, so it can cross to a file or another process."""

    code: str
    message: str
    place: Place
    hint: str | None
    count: int
    rank: tuple[float, ...]  # The example is the one of least rank, so that the order of threads leaves no trace.


class FaultLog:
    def __init__(self) -> None:
        self._tallies: dict[tuple[str, Place, str | None], Tally] = {}
        self._lock = threading.RLock()

    def record(self, fault: Fault, shown: Sequence[float], count: int = 1, number: int = 0) -> None:
        """A fatal fault is raised. `number` is that of the first simulation in the call that met the fault."""
        if fault.fatal:
            raise fault.error(shown)
        with self._lock:
            rank, known = (number, *shown), self._tallies.get((fault.code, fault.place, fault.hint))
            message = known.message if known and known.rank <= rank else fault.describe(*shown)
            self.add([Tally(fault.code, message, fault.place, fault.hint, count, rank)])

    def add(self, tallies: Iterable[Tally]) -> None:
        with self._lock:
            for each in tallies:
                if known := self._tallies.get(key := (each.code, each.place, each.hint)):
                    each = replace(known if known.rank <= each.rank else each, count=known.count + each.count)
                self._tallies[key] = each

    def tallies(self) -> tuple[Tally, ...]:
        with self._lock:
            return tuple(self._tallies.values())

    def errors(self) -> list[tuple[Error, int]]:
        """An example of each fault and its count, the commonest first."""
        found: list[tuple[Error, int]] = [
            (ModelError(each.code, each.message, each.place, each.hint), each.count) for each in self.tallies()
        ]
        return sorted(found, key=lambda each: (-each[1], str(each[0])))

    def commonest(self) -> Error | None:
        return next((error for error, _ in self.errors()), None)

    def check(self) -> None:
        """Raises the commonest fault, if there was any."""
        if error := self.commonest():
            raise error

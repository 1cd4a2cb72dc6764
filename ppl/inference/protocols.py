"""All that a method may ask of a model.

A method is a function `fit(view, run, *, option=default, ...) -> Posterior`, whose view is a `Density` or a
`Simulator`. Its keyword parameters are its options. If it is stopped, its first problem says what that cost.
"""

import math
import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error, InferenceError, Place
from ppl.evaluate.faults import FaultLog
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.inference.symmetry import Symmetry

FAR = 1e100  # finite, since a simulation that was cut short was not rejected


@dataclass(frozen=True)
class Coordinate:
    """One entry of the vector of unknowns."""

    variable: str  # "theta"
    element: str  # "theta[Choate]"
    place: Place

    def __str__(self) -> str:
        return f"`{self.element}` ({self.place})"


class Unknowns(Protocol):
    """A model's unknowns as one vector of floats."""

    @property
    def size(self) -> int: ...

    @property
    def discrete(self) -> Bools:
        """Which entries stand for integers. The model takes their floor, so a method may move them like any other."""

    def coordinate(self, position: int) -> Coordinate: ...

    @property
    def positions(self) -> Mapping[str, Ints]:
        """The entries of each of the user's unknowns."""


class Kernel(Protocol):
    """A compiled log-density for one thread to call without Python.

    `address` is `int32 f(double *workspace, double *point, double *result)`. It writes the log-density to
    `result[0]`, never NaN or +inf, and the gradient after it. Where the density is -inf the gradient is garbage.
    """

    @property
    def address(self) -> int: ...

    @property
    def workspace(self) -> Floats: ...

    @property
    def calls_out(self) -> bool:
        """A call may run Python or a library, and so take far longer than its cost suggests."""

    def helped_by(self, threads: int) -> AbstractContextManager[None]:
        """Meanwhile, that many spare threads share the large plates of each call. No result changes."""

    def check(self) -> None:
        """Raise the error of any call so far that met a fatal fault, such as an index out of range."""


class Density(Unknowns, Protocol):
    """The log-joint on an unconstrained vector, normalised, with its Jacobian."""

    @property
    def cost(self) -> float:
        """Roughly the arithmetic operations in one call. It is counted, not timed, so choices may depend on it."""

    def kernel(self, gradient: bool = True) -> Kernel:
        """A fresh kernel. Without `gradient` it is cheaper, and writes `result[0]` alone."""

    def log_density(self, points: Floats) -> Floats:
        """(n, size) -> (n,). Threads may call this and the next at once, and they run without the GIL."""

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """(n, size) -> (n,) and (n, size)."""

    def from_prior(self, count: int, seed: int) -> Floats | None:
        """Prior draws on this scale, (count, size), with NaN rows for failures. None if the prior is improper."""

    def constrain(self, points: Floats) -> dict[str, Floats]:
        """(..., size) -> each unknown on its natural scale, (..., *shape)."""

    def why_zero(self, points: Floats) -> Error:
        """The error that explains best why the density is zero at these (n, size) points."""

    def recentred(self, points: Floats) -> "Recentred | None":
        """The form that suits these (n, size) draws best. None if it is little better than the written one."""

    def symmetries(self, points: Floats) -> Sequence["Symmetry"]:
        """The changes along a dimension that leave the density as it is at these (n, size) scattered points."""

    def with_terms(
        self, *, no_jacobian: Collection[str] = (), no_prior: Collection[str] = (), data: bool = True
    ) -> "Density":
        """Without the Jacobians or the priors of these unknowns, or without the data, the factors and the conditions.

        The vector is the same, but that a `MvStudentT` with no Jacobian loses the entry of its mixing weight.
        """


@dataclass(frozen=True)
class Recentred:
    """The same posterior, with offsets in the places of some coordinates. The maps take and give (n, size)."""

    variables: tuple[str, ...]  # those that have offsets
    density: Density
    from_written: Callable[[Floats], Floats]
    to_written: Callable[[Floats], Floats]


class External(Protocol):
    """What differs where a simulator is written in Python. No simulation is then run twice.

    `simulate` gives more columns after the features, `replay` gives the parameters alone, and `log_likelihood` is
    not to be used.
    """

    @property
    def block(self) -> int:
        """So many rows of a call are simulated together, and depend on each other. Split calls only between blocks."""

    @property
    def carried(self) -> int:
        """How many more columns there are."""

    def unpack(self, carried: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Those columns as what `log_likelihood` and `replay` give for a compiled simulator."""


class Simulator(Unknowns, Protocol):
    """Parameters on their natural scale, and the features of data simulated from them.

    Row r of a call draws from the random stream keyed on `(seed, numbers[r])`, so batching and threads cannot
    change a result. Threads may call at once, and the calls run without the GIL.
    """

    @property
    def observed(self) -> Floats:
        """The features of the real data, (features,), all finite."""

    @property
    def has_distance(self) -> bool:
        """The program names a distance, which is the Euclidean norm of `features - observed`. Leave it unscaled."""

    @property
    def has_summary(self) -> bool:
        """The features are the user's own summaries, and not the raw data."""

    @property
    def has_likelihood(self) -> bool:
        """Beside the features, there are ordinary likelihood terms or factors."""

    @property
    def tables(self) -> Sequence[Ints]:
        """For each array that is compared, its positions among the features, (rows, columns). A vector is a column."""

    @property
    def reduced(self) -> Ints:
        """For each feature that is itself a distance, how many values of the data it covers. 0 for the others."""

    @property
    def external(self) -> External | None: ...

    @property
    def faults(self) -> FaultLog:
        """Why simulations were rejected."""

    def from_prior(self, seed: int, numbers: Ints) -> Floats:
        """(n, size), with NaN rows for failures. Its streams are independent of those of `simulate`."""

    def log_prior(self, points: Floats) -> Floats:
        """(n, size) -> (n,), the normalised density of `from_prior`, which is -inf outside the prior."""

    def simulate(self, points: Floats, seed: int, numbers: Ints, give_up: float = math.inf) -> Floats:
        """(n, size) -> (n, features), with NaN rows for simulations that were rejected.

        One that is sure to end further than `give_up` from `observed` may be cut short, and its features are `FAR`.
        """

    def log_likelihood(self, points: Floats, seed: int, numbers: Ints) -> Floats:
        """Of the ordinary terms, in those same simulations, (n,). It may depend on what a simulation drew."""

    def replay(self, points: Floats, seed: int, numbers: Ints) -> dict[str, Floats]:
        """The unknowns of those same simulations by name, (n, *shape), with the simulators' own arrays."""

    def why_rejected(self) -> Error | None:
        """The commonest fault among the simulations so far, if any was rejected."""


class Remote(Protocol):
    """Copies of a simulator, at the workers of an executor."""

    def simulate(self, calls: Sequence[tuple[Any, ...]], check: Callable[[], None]) -> tuple[list[Floats], float]:
        """`Simulator.simulate` of each, and the workers' seconds in all. While it waits, it calls `check`."""


class Halted(InferenceError):
    """The run was stopped. A method that has draws by then catches this, and returns them."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _no_progress(stage: str, done: float, total: float | None) -> None:
    pass


@dataclass(frozen=True)
class Run:
    """What every method is given beside its own options."""

    seed: int  # from 0 to 2**63 - 1
    cores: int
    progress: Callable[[str, float, float | None], None] = _no_progress  # stage, work done, total if it is known
    stop: threading.Event = field(default_factory=threading.Event)  # once set, return what there is within a second
    # The rest reach only the methods that heed them.
    remote: Remote | None = None
    resume: Mapping[str, Any] | None = None  # the `state` of an unfinished posterior
    checkpoint: Callable[[Callable[[], Posterior | None]], None] | None = None  # offer it, often, what there is so far
    witness: Callable[[tuple[Any, ...], Floats], None] | None = None  # tell it each call of `simulate`, and its result

    def check(self) -> None:
        if self.stop.is_set():
            raise Halted("interrupted", "the fit was stopped before it had any draws")

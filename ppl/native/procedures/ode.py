"""An adaptive solver of differential equations, written out round the model's own right-hand side.

It steps by the explicit pair of Dormand and Prince (1980). Where that makes little headway the problem is stiff, and it
goes on by extrapolating the linearly implicit Euler method (Deuflhard 1985).

The state is a matrix: the solution in column 0, and beside it the sensitivity to each input that moves. The error
control covers them all. A step ends just short of any switch in the right-hand side, and the next starts just past it.

As the whole state dies away, the absolute tolerance sinks with it. Otherwise its tail would be noise of either sign,
and have no logarithm.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ppl.ir.expressions import INFINITY, ZERO, Expr, Operand, Read, equal, select
from ppl.ir.procedures import flat_position
from ppl.ir.statements import UNDEFINED, Routine
from ppl.library.functions import absolute, exp, is_finite, log, maximum, minimum, square, total
from ppl.library.ode import BISECTIONS, LEVEL, NO_PROGRESS, PHASE, TOO_MANY_STEPS, System
from ppl.native.derivative import adjoint_of, sweeps
from ppl.native.procedures import dense
from ppl.native.procedures.assembly import Array, Assembly
from ppl.native.text import LANES

STAGES = (
    (),
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
ERRORS = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
ORDER = 5  # of the error estimates of both methods
EXPLICIT_STEPS = 500  # from one time to the next, before the problem counts as stiff
FOLLOWED_STEPS, SHORTEST_FOLLOWED = 4000, 1e-9  # a decay that needs more, or a smaller share of the time, is let go
LEAST_TOLERANCE = 1e-300
ROUGH_BISECTIONS = 27  # for a landmark, which need only be found to well within the width of its pulse


class _Slopes:
    """A routine of the system and its derivatives. `moving` are the parameters whose sensitivities are wanted."""

    def __init__(
        self,
        code: Assembly,
        routine: Routine,
        parameters: Sequence[Array],
        moving: Sequence[bool],
        in_time: bool = False,
    ) -> None:
        self._code, inputs = code, itertools.compress(routine.inputs, [in_time, True, *moving])
        self._routine, self._backward, self._adjoints = sweeps(routine, list(inputs))
        code.shapes |= self._routine.shapes
        code.constants |= routine.constants
        self._time, self._state, *own = map(self._array, routine.inputs)
        for array, values in zip(own, parameters, strict=True):
            code.fill(array, values)
        self.moving = list(itertools.compress(own, moving))
        self.value = self._array(routine.outputs[0])

    def compute(self, time: Expr, state: Callable[[Expr], Expr]) -> None:
        self._code.set(self._time(), time)
        self._code.fill(self._state, state)
        for name in sorted(self._routine.partial - {self.value.name}):
            self._code.fill(self._array(name), lambda *_: UNDEFINED)
        for name in sorted(self._routine.summed):
            self._code.fill(self._array(name), lambda *_: 0)
        self._code.body += self._routine.body

    @contextmanager
    def jacobian_rows(self) -> Iterator[tuple[Expr, Array, list[Array]]]:
        """At the point last computed: each row's number, its part for the state, and its parts for the parameters."""
        code, inputs = self._code, [self._state, *self.moving]
        with code.loop(0, self.value.size) as row:
            for name in self._adjoints:
                code.fill(self._array(name), lambda *_: 0)
            code.fill(self._array(adjoint_of(self.value.name)), lambda i: equal(i, row))
            code.body += self._backward
            of_state, *others = (self._array(adjoint_of(each.name)) for each in inputs)
            yield row, of_state, others

    def of_time(self) -> Expr:
        """That part of the present row."""
        return Read(adjoint_of(self._time.name), ())

    def _array(self, name: str) -> Array:
        return Array(name, self._code.shapes[name])


class _Switches:
    """`before` and `after` are the two sides of the next switch, once one has been found."""

    def __init__(self, code: Assembly, slopes: _Slopes, switches: _Slopes, state: Array, is_smooth: bool) -> None:
        self._code, self._slopes, self._switches, self._state = code, slopes, switches, state
        self._is_smooth = is_smooth
        self.before, self.after = code.variable(INFINITY), code.variable(INFINITY)

    def seek(self, now: Expr, end: Expr) -> None:
        code = self._code
        with code.when(equal(self.before, INFINITY)):
            first = self._at(self._switches, now)(PHASE)

            def differs(time: Expr) -> Expr:
                return absolute(self._at(self._switches, time)(PHASE) - first) > 0

            with code.when(differs(end)):
                code.set(self.before, now)
                code.set(self.after, end)
                with code.loop(0, ROUGH_BISECTIONS if self._is_smooth else BISECTIONS):
                    middle = code.variable((self.before + self.after) / 2)
                    is_past = differs(middle)
                    code.set(self.after, select(is_past, middle, self.after))
                    code.set(self.before, select(is_past, self.before, middle))
                if self._is_smooth:
                    code.set(self.before, self.after)

    def cross(self, now: Read, column: int) -> None:
        """A later switch leaves the earlier slope in force for longer. The parameters' columns start at `column`."""
        code, state = self._code, self._state
        if self._slopes.moving and not self._is_smooth:
            earlier, later = self._at(self._slopes, self.before), self._at(self._slopes, self.after)
            self._at(self._switches, self.after)
            with (
                self._switches.jacobian_rows() as (row, _, of_parameters),
                code.when(equal(row, LEVEL) & (absolute(self._switches.of_time()) > 0)),
            ):
                for each in of_parameters:
                    with code.loops(each.shape) as index, code.loop(0, earlier.size) as i:
                        delay = -each(*index) / self._switches.of_time()
                        entry = state(i, column + flat_position(each.shape, index))
                        code.set(entry, entry + _times(earlier(i) - later(i), delay))
                    column += each.size
        code.set(now, self.after)
        code.set(self.before, INFINITY)

    def _at(self, routine: _Slopes, time: Expr) -> Array:
        routine.compute(time, lambda i: self._state(i, 0))
        return self._code.filled(routine.value.shape, routine.value)


class _Solver:
    def __init__(
        self, code: Assembly, system: System, start: Array, parameters: Sequence[Array], moving: Sequence[bool]
    ) -> None:
        slopes, by_start = _Slopes(code, system.slope, parameters, moving[3:]), any(moving[:2])
        self._code, self._system, self._slopes = code, system, slopes
        self._first_parameter = 1 + start.size * by_start
        self.columns = self._first_parameter + sum(each.size for each in slopes.moving)
        width = self.columns if code.is_one_lane or self.columns < LANES // 2 else -(-self.columns // LANES) * LANES
        self._shape = start.size, width
        self.state = code.filled(
            self._shape, lambda i, c: select(equal(c, 0), start(i), equal(c, i + 1) if by_start else 0)
        )
        self._trial, self._error = code.array(*self._shape), code.array(*self._shape)
        self._stages = code.array(len(STAGES), *self._shape)
        self._forcing = code.filled([width], lambda _: 0)
        self._first_stage, self._is_stiff = code.variable(0), code.variable(0)
        self._peak, self._follows_decay = code.variable(0), code.variable(1)
        self._switches = system.switches and _Switches(
            code,
            slopes,
            _Slopes(code, system.switches, parameters, moving[3:], in_time=True),
            self.state,
            system.is_smooth,
        )

    @contextmanager
    def at_each(self, status: Read, begin: Expr, times: Array) -> Iterator[Expr]:
        """The position of each time, once `state` has reached it."""
        code = self._code
        now = code.variable(begin)
        proposed = code.variable((times(times.size - 1) - begin) / 100 if times.size else 0)
        with code.loop(0, times.size) as position:
            goal, steps = code.variable(times(position)), code.variable(0)
            with code.as_long_as((now < goal) & equal(status, 0)):
                stop: Expr = goal
                if switches := self._switches:
                    switches.seek(now, minimum(now + 1.1 * proposed, goal))
                    stop = minimum(goal, switches.before)
                arrives = code.variable(now + 1.1 * proposed >= stop)
                step = code.variable(select(arrives, stop - now, proposed))
                with code.when(~self._is_stiff):
                    self._explicit(now, step)
                with code.when(self._is_stiff):
                    self._implicit(now, step)
                atol = self._absolute_tolerance()
                error = code.variable(self._squared_error(atol))
                factor = minimum(maximum(0.9 * exp(-0.5 / ORDER * log(error)), 0.2), 5)
                fitting = step * select(equal(error, error), factor, 0.2)
                # A step that was cut short to arrive says little of how long the next can be.
                code.set(proposed, select(arrives & (error <= 1), maximum(proposed, fitting), fitting))
                with code.when(error <= 1):
                    code.set(now, select(arrives, stop, now + step))
                    code.fill(self.state, self._trial)
                    with code.loops(self._shape) as index:
                        code.set(self._stages(0, *index), self._stages(len(STAGES) - 1, *index))
                    if switches:
                        with code.when(now >= switches.before):
                            switches.cross(now, self._first_parameter)
                            code.set(self._first_stage, 0)
                code.set(steps, steps + 1)
                code.set(self._is_stiff, self._is_stiff | (steps >= EXPLICIT_STEPS))
                is_cheap = steps < min(FOLLOWED_STEPS, self._system.max_steps // 2)
                is_cheap &= (error <= 1) | (proposed > SHORTEST_FOLLOWED * (absolute(now) + absolute(begin)))
                code.set(self._follows_decay, self._follows_decay & (is_cheap | (atol >= self._system.atol)))
                with code.when(now < goal):
                    is_spent = select(steps >= self._system.max_steps, TOO_MANY_STEPS, 0)
                    code.set(status, select(now + proposed > now, is_spent, NO_PROGRESS))
            yield position

    def _absolute_tolerance(self) -> Expr:
        """A state that has only risen keeps `atol`, since no step from zero could meet a relative tolerance."""
        code, atol, largest = self._code, self._system.atol, self._code.variable(0)
        with code.loop(0, self._shape[0]) as i:
            code.set(largest, maximum(largest, absolute(self.state(i, 0))))
        code.set(self._peak, maximum(self._peak, largest))
        sunk = maximum(largest * maximum(self._system.rtol, atol / self._peak), LEAST_TOLERANCE)
        return code.variable(select(self._follows_decay & (largest < self._peak), minimum(sunk, atol), atol))

    def _squared_error(self, atol: Expr) -> Expr:
        def term(*index: Expr) -> Expr:
            size = maximum(absolute(self.state(*index)), absolute(self._trial(*index)))
            scaled = self._error(*index) / (atol + self._system.rtol * size)
            return square(scaled) + (size - size)  # NaN where the trial has overflowed

        rows, width = self._shape
        return total(rows, lambda i: total(width, lambda c: term(i, c))) * (1 / max(rows * self.columns, 1))

    def _derive(self, time: Expr, into: Callable[[Expr, Expr], Read]) -> None:
        """The rate of change of `_trial`. No rounding of the time may take it past a switch."""
        code, slopes, (rows, width) = self._code, self._slopes, self._shape
        slopes.compute(minimum(time, self._switches.before) if self._switches else time, lambda i: self._trial(i, 0))
        if self.columns == 1:
            with code.loop(0, rows) as row:
                code.set(into(row, ZERO), slopes.value(row))
            return
        with slopes.jacobian_rows() as (row, of_state, of_parameters):
            offset = self._first_parameter
            for each in of_parameters:
                with code.loops(each.shape) as index:
                    code.set(self._forcing(offset + flat_position(each.shape, index)), each(*index))
                offset += each.size
            with code.loop(0, width) as c:
                carried = self._forcing(c) + total(rows, lambda k: _times(of_state(k), self._trial(k, c)))
                code.set(into(row, c), select(equal(c, 0), slopes.value(row), carried))

    def _explicit(self, now: Expr, step: Expr) -> None:
        code, time = self._code, self._code.array()()

        def combined(weights: Sequence[Operand], index: Sequence[Expr]) -> Expr:
            return sum((weight * self._stages(n, *index) for n, weight in enumerate(weights) if weight), ZERO)

        # One loop, so that the right-hand side is compiled once. A step's last stage is the next one's first.
        with code.loop(0, len(STAGES)) as stage, code.when(stage >= self._first_stage):
            for number, weights in enumerate(STAGES):
                with code.when(equal(stage, number)):
                    code.set(time, now + sum(weights) * step)
                    with code.loops(self._shape) as index:
                        code.set(self._trial(*index), self.state(*index) + step * combined(weights, index))
            self._derive(time, lambda i, c: self._stages(stage, i, c))
        code.set(self._first_stage, 1)
        code.fill(self._error, lambda *index: step * combined(ERRORS, index))

    def _implicit(self, now: Expr, step: Expr) -> None:
        code, rows, trial = self._code, self._shape[0], self._trial
        jacobian, change, table = code.array(rows, rows), code.array(*self._shape), code.array(ORDER, *self._shape)
        self._slopes.compute(now, lambda i: self.state(i, 0))
        with self._slopes.jacobian_rows() as (row, of_state, _), code.loop(0, rows) as k:
            # The method keeps its order with any matrix here.
            code.set(jacobian(row, k), select(is_finite(of_state(k)), of_state(k), 0))
        with code.loop(1, ORDER + 1) as pieces:
            piece = code.variable(step / pieces)
            factors = code.filled(jacobian.shape, lambda k, i: equal(i, k) - piece * jacobian(i, k)).transposed
            pivots = dense.factor_lu(code, factors)
            code.fill(trial, self.state)
            with code.loop(1, pieces + 1) as done:
                self._derive(now + done * piece, change)
                dense.solve_factored(code, factors, pivots, change)
                code.fill(trial, lambda *index: trial(*index) + piece * change(*index))
            with code.loops(self._shape) as index:
                code.set(table(pieces - 1, *index), trial(*index))
            with code.loop(1, pieces) as back, code.loops(self._shape) as index:
                finer, coarser = table(pieces - back, *index), table(pieces - back - 1, *index)
                code.set(coarser, finer + (finer - coarser) * ((pieces - back) / back))
        code.fill(trial, lambda *index: table(0, *index))
        code.fill(self._error, lambda *index: table(0, *index) - table(1, *index))
        if self._switches:
            self._error_in_time(now, step, self._switches.before, change)
            dense.solve_factored(code, factors, pivots, change)
            code.fill(self._error, lambda *index: absolute(self._error(*index)) + absolute(change(*index)))

    def _error_in_time(self, now: Expr, step: Expr, last: Expr, error: Array) -> None:
        """The explicit pair's, with the state held still. Extrapolation is blind to a pulse at either end of a step."""
        code, pair = self._code, self._code.array(len(STAGES), 2)
        for number, weights in enumerate(STAGES):
            code.set(pair(number, 0), sum(weights))
            code.set(pair(number, 1), ERRORS[number])
        code.fill(error, lambda *_: 0)
        with code.loop(0, len(STAGES)) as stage:
            self._slopes.compute(minimum(now + pair(stage, 0) * step, last), lambda i: self.state(i, 0))
            with code.loop(0, self._shape[0]) as row:
                code.set(error(row, 0), error(row, 0) + step * pair(stage, 1) * self._slopes.value(row))


def _times(slope: Expr, sensitivity: Expr) -> Expr:
    """A state that does not move has no effect, even where the slope in it is infinite."""
    return select(equal(sensitivity, 0), 0, slope * sensitivity)


def solve(code: Assembly, status: Read, *arguments: Array, system: System, moving: Sequence[bool]) -> list[Array]:
    """The path, and then its sensitivity to each input that moves."""
    start, begin, times, *parameters = arguments
    solver = _Solver(code, system, start, parameters, moving)
    paths = code.array(solver.columns, times.size, start.size)
    with solver.at_each(status, begin(), times) as position, code.loops([solver.columns, start.size]) as (c, i):
        code.set(paths(c, position, i), solver.state(i, c))
    return [paths]


def pullback(
    code: Assembly, status: Read, adjoint: Array, tape: Array, *arguments: Array, system: System, moving: Sequence[bool]
) -> list[Array]:
    """Each argument that moves is overwritten with its adjoint."""
    start, begin, times, *parameters = arguments
    size, slopes = start.size, _Slopes(code, system.slope, parameters, moving[3:])

    def through(column: Expr) -> Expr:
        return total(adjoint.size, lambda k: adjoint(k) * tape(column * adjoint.size + k))

    offset = 1 + size * any(moving[:2])
    for each in itertools.compress(parameters, moving[3:]):
        with code.loops(each.shape) as index:
            code.set(each(*index), through(offset + flat_position(each.shape, index)))
        offset += each.size
    if moving[2]:
        with code.loop(0, times.size) as row:
            slopes.compute(times(row), lambda i: tape(row * size + i))
            code.set(times(row), total(size, lambda i: adjoint(row * size + i) * slopes.value(i)))
    if moving[1]:
        slopes.compute(begin(), start)
        code.set(begin(), -total(size, lambda i: through(1 + i) * slopes.value(i)))
    if moving[0]:
        code.fill(start, lambda i: through(1 + i))
    return list(arguments)

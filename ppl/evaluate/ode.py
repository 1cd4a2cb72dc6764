"""Differential equations on the NumPy target, by SciPy's LSODA (Petzold 1983), with forward sensitivities."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.evaluate.machine import Machine
from ppl.evaluate.target import run_on
from ppl.ir.cost import cost
from ppl.ir.procedures import Failure
from ppl.ir.statements import Procedure, Routine
from ppl.library.ode import BISECTIONS, LEVEL, NO_PROGRESS, PHASE, TOO_MANY_STEPS, System, tape_size

MARGIN = 100  # on the tolerances, since LSODA's errors add up to more than those of a Runge-Kutta method
USUAL_EVALUATIONS = 1000
SHORTEST = 1e-15  # LSODA refuses a stretch of a few floats

Slope = Callable[[float, Floats], Floats]


def procedure_of(system: System) -> Procedure:
    work = USUAL_EVALUATIONS * (20 + cost(system.slope.body))
    return Procedure("ode", partial(_solve, system), partial(_pullback, system), system, work, tape_size)


def _run(routine: Routine, machine: Machine, points: Any) -> Any:
    [values] = run_on(machine, routine, points)
    for fault, shown in machine.failures.values():
        raise fault.error(shown) if fault.fatal else Failure(NO_PROGRESS)
    return values


def _point(time: Floats | float, state: Floats, parameters: tuple[Floats, ...]) -> Floats:
    return np.concatenate([[time], state, *map(np.ravel, parameters)])


def _value(routine: Routine, point: Floats) -> Floats:
    return np.asarray(_run(routine, Machine(routine.constants), point[None]))


def _jacobian(routine: Routine, point: Floats, size: int) -> Floats:
    """The value and then its slopes. Each row comes from a run of its own."""
    from ppl.evaluate.gradient import TracingMachine, value_and_gradient

    def diagonal(points: Any) -> Any:
        return _run(routine, TracingMachine(routine.constants, size), points)[:: size + 1]

    return np.column_stack(value_and_gradient(diagonal, np.tile(point, (size, 1))))


def _switches(
    system: System, start: Floats, begin: Floats, times: Floats, parameters: tuple[Floats, ...]
) -> list[tuple[float, float]]:
    """The two sides of each."""
    found: list[tuple[float, float]] = []
    if (routine := system.switches) is None:
        return found

    def phase(time: float) -> float:
        return float(_value(routine, _point(time, start, parameters))[PHASE])

    for now, goal in pairwise([float(begin), *times.tolist()]):
        for _ in range(system.max_steps + 1):
            if not abs(phase(goal) - (first := phase(now))) > 0:
                break
            before, now = now, goal
            for _ in range(BISECTIONS):
                middle = (before + now) / 2
                before, now = (before, middle) if abs(phase(middle) - first) > 0 else (middle, now)
            found.append((before, now))
        else:
            raise Failure(TOO_MANY_STEPS)
    return found


def _integrate(system: System, slope: Slope, start: Floats, begin: float, times: Floats) -> Floats:
    """Where nothing switches."""
    from scipy.integrate import LSODA

    path = np.tile(start, (len(times), 1))
    if not path.size or times[-1] - begin <= SHORTEST * abs(begin):
        return path
    if not np.isfinite(start).all():
        raise Failure(NO_PROGRESS)
    rtol = max(system.rtol / MARGIN, 1e-13)
    solver = LSODA(slope, begin, start, times[-1], rtol=rtol, atol=system.atol / MARGIN)
    for row in np.flatnonzero(times > begin):
        for _ in range(system.max_steps + 1):
            if (before := solver.t) >= times[row]:
                break
            with warnings.catch_warnings(action="ignore"):
                solver.step()
            if solver.status == "failed" or solver.t == before or not np.isfinite(solver.y).all():
                raise Failure(NO_PROGRESS)
        else:
            raise Failure(TOO_MANY_STEPS)
        path[row] = solver.dense_output()(times[row])
    return path


def _in_stretches(
    system: System,
    slope: Slope,
    state: Floats,
    begin: float,
    times: Floats,
    switches: list[tuple[float, float]],
    cross: Callable[[float, float, Floats], Floats] = lambda before, after, state: state,
) -> Floats:
    rows: list[Floats] = []
    for before, after in switches:
        *reached, state = _integrate(system, slope, state, begin, np.append(times[times <= before], before))
        rows += reached
        state, begin, times = cross(before, after, state), after, times[times > before]
    return np.vstack([*rows, _integrate(system, slope, state, begin, times)])


def _solve(system: System, start: Floats, begin: Floats, times: Floats, *parameters: Floats) -> Floats:
    def slope(time: float, state: Floats) -> Floats:
        return _value(system.slope, _point(time, state, parameters))

    return _in_stretches(system, slope, start, float(begin), times, _switches(system, start, begin, times, parameters))


def _pullback(
    system: System, adjoint: Floats, path: Floats, start: Floats, begin: Floats, times: Floats, *parameters: Floats
) -> list[Floats]:
    size, sizes = len(start), [each.size for each in parameters]
    adjoint, path = adjoint.reshape(len(times), size), path.reshape(len(times), size)

    def slope(time: float, flat: Floats) -> Floats:
        state = flat.reshape(size, -1)
        value, _, of_state, of_parameters = np.hsplit(
            _jacobian(system.slope, _point(time, state[:, 0], parameters), size), [1, 2, 2 + size]
        )
        change = np.where(state[:, 1:] == 0, 0, of_state[:, :, None] * state[:, 1:]).sum(axis=1)
        change[:, size:] += of_parameters
        return np.hstack([value, change]).ravel()

    def cross(before: float, after: float, flat: Floats) -> Floats:
        """A later switch leaves the earlier slope in force for longer."""
        assert system.switches
        state = flat.reshape(size, -1).copy()
        earlier, later = (_point(time, state[:, 0], parameters) for time in (before, after))
        _, of_time, _, of_parameters = np.split(_jacobian(system.switches, later, 2)[LEVEL], [1, 2, 2 + size])
        if abs(of_time) > 0:
            jump = _value(system.slope, earlier) - _value(system.slope, later)
            state[:, 1 + size :] -= np.outer(jump, of_parameters / of_time)
        return state.ravel()

    first = np.column_stack([start, np.eye(size, size + sum(sizes))])
    switches = _switches(system, start, begin, times, parameters)
    rows = _in_stretches(system, slope, first.ravel(), float(begin), times, switches, cross)
    sensitivities = rows.reshape(len(times), *first.shape)[:, :, 1:]
    of_start, *others = np.split(np.einsum("ti,tip->p", adjoint, sensitivities), np.cumsum([size, *sizes])[:-1])
    slopes = np.array([_value(system.slope, _point(*each, parameters)) for each in zip(times, path, strict=True)])
    of_begin = -of_start @ _value(system.slope, _point(begin, start, parameters))
    reshaped = [each.reshape(parameter.shape) for each, parameter in zip(others, parameters, strict=True)]
    return [of_start, of_begin, (adjoint * slopes).sum(axis=1), *reshaped]

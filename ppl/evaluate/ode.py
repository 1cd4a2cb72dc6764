"""Differential equations on the NumPy target, by SciPy's LSODA (Petzold 1983), with forward sensitivities."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.evaluate.machine import Machine
from ppl.evaluate.target import run_on
from ppl.ir.cost import cost
from ppl.ir.procedures import Failure
from ppl.ir.statements import Procedure
from ppl.library.ode import NO_PROGRESS, TOO_MANY_STEPS, System, tape_size

MARGIN = 100  # on the tolerances, since LSODA's errors add up to more than those of a Runge-Kutta method
USUAL_EVALUATIONS = 1000


def procedure_of(system: System) -> Procedure:
    work = USUAL_EVALUATIONS * (20 + cost(system.slope.body))
    return Procedure("ode", partial(_solve, system), partial(_pullback, system), system, work, tape_size)


def _slopes(system: System, machine: Machine, points: Any) -> Any:
    [slopes] = run_on(machine, system.slope, points)
    for fault, shown in machine.failures.values():
        raise fault.error(shown) if fault.fatal else Failure(NO_PROGRESS)
    return slopes


def _point(time: Floats | float, state: Floats, parameters: tuple[Floats, ...]) -> Floats:
    return np.concatenate([[time], state, *map(np.ravel, parameters)])


def _slope(system: System, point: Floats) -> Floats:
    return np.asarray(_slopes(system, Machine(system.slope.constants), point[None]))


def _jacobian(system: System, point: Floats, size: int) -> Floats:
    """Each row comes from a run of its own."""
    from ppl.evaluate.gradient import TracingMachine, value_and_gradient

    def diagonal(points: Any) -> Any:
        return _slopes(system, TracingMachine(system.slope.constants, size), points)[:: size + 1]

    return np.column_stack(value_and_gradient(diagonal, np.tile(point, (size, 1))))


def _integrate(
    system: System, slope: Callable[[float, Floats], Floats], start: Floats, begin: Floats, times: Floats
) -> Floats:
    from scipy.integrate import LSODA

    path = np.tile(start, (len(times), 1))
    if not path.size or times[-1] == begin:
        return path
    if not np.isfinite(start).all():
        raise Failure(NO_PROGRESS)
    rtol = max(system.rtol / MARGIN, 1e-13)
    solver = LSODA(slope, float(begin), start, times[-1], rtol=rtol, atol=system.atol / MARGIN)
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


def _solve(system: System, start: Floats, begin: Floats, times: Floats, *parameters: Floats) -> Floats:
    return _integrate(system, lambda time, state: _slope(system, _point(time, state, parameters)), start, begin, times)


def _pullback(
    system: System, adjoint: Floats, path: Floats, start: Floats, begin: Floats, times: Floats, *parameters: Floats
) -> list[Floats]:
    size, sizes = len(start), [each.size for each in parameters]
    adjoint, path = adjoint.reshape(len(times), size), path.reshape(len(times), size)

    def slope(time: float, flat: Floats) -> Floats:
        state = flat.reshape(size, -1)
        value, _, of_state, of_parameters = np.hsplit(
            _jacobian(system, _point(time, state[:, 0], parameters), size), [1, 2, 2 + size]
        )
        change = np.where(state[:, 1:] == 0, 0, of_state[:, :, None] * state[:, 1:]).sum(axis=1)
        change[:, size:] += of_parameters
        return np.hstack([value, change]).ravel()

    first = np.column_stack([start, np.eye(size, size + sum(sizes))])
    sensitivities = _integrate(system, slope, first.ravel(), begin, times).reshape(len(times), *first.shape)[:, :, 1:]
    of_start, *others = np.split(np.einsum("ti,tip->p", adjoint, sensitivities), np.cumsum([size, *sizes])[:-1])
    slopes = np.array([_slope(system, _point(*each, parameters)) for each in zip(times, path, strict=True)])
    of_begin = -of_start @ _slope(system, _point(begin, start, parameters))
    reshaped = [each.reshape(parameter.shape) for each, parameter in zip(others, parameters, strict=True)]
    return [of_start, of_begin, (adjoint * slopes).sum(axis=1), *reshaped]

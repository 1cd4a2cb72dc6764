"""Stand-ins for a compiled model: known targets whose log-density and gradient are written out in Numba."""

import contextlib
import ctypes
import math
from dataclasses import dataclass
from functools import cache

import numba
import numpy as np

from ppl.errors import ModelError, Place, Source
from ppl.inference.protocols import Coordinate

_DOUBLES = numba.types.CPointer(numba.float64)
_CALL = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


@cache
def _compile(function):
    inner = numba.njit(error_model="numpy")(function)

    @numba.cfunc(numba.int32(_DOUBLES, _DOUBLES, _DOUBLES), error_model="numpy")
    def kernel(workspace, point, result):
        size = int(workspace[0])
        gradient = numba.carray(result, 1 + size)[1:]
        value = inner(numba.carray(point, size), gradient, numba.carray(workspace, 2 + int(workspace[1]))[2:])
        result[0] = value if value < math.inf else -math.inf
        return 0

    return kernel


@dataclass(frozen=True)
class Kernel:
    address: int
    workspace: np.ndarray

    calls_out = False

    def helped_by(self, threads):
        return contextlib.nullcontext()

    def check(self):
        pass


class Target:
    """A `Density` over `x`. `function(x, gradient, constants)` fills in the gradient and returns the value."""

    def __init__(self, function, size, constants=(), *, discrete=(), prior=None):
        self.size, self.cost = size, 100.0 * size + 20 * len(constants)
        self.discrete = np.isin(np.arange(size), discrete)
        self._address, self._prior = _compile(function).address, prior
        self._workspace = np.array([size, len(constants), *constants], float)

    def coordinate(self, position):
        return Coordinate("x", f"x[{position}]", Place(Source("target.pml", "x ~ Target()"), 1, 1))

    def kernel(self, gradient=True):
        return Kernel(self._address, self._workspace.copy())

    def value_and_gradient(self, points):
        points, results = np.ascontiguousarray(points, float), np.zeros((len(points), 1 + self.size))
        call, workspace, first, out = (
            _CALL(self._address),
            self._workspace.ctypes.data,
            points.ctypes.data,
            results.ctypes.data,
        )
        for row in range(len(points)):
            call(workspace, first + 8 * self.size * row, out + 8 * (1 + self.size) * row)
        return results[:, 0], results[:, 1:]

    def log_density(self, points):
        return self.value_and_gradient(points)[0]

    def from_prior(self, count, seed):
        return self._prior and self._prior(np.random.default_rng(seed), count)

    def constrain(self, points):
        return {"x": np.where(self.discrete, np.floor(points), points)}

    def recentred(self, points):
        return None

    def integrated(self):
        return self

    def symmetries(self, points):
        return []

    def why_zero(self, points):
        return ModelError("zero-density", f"the density is zero at all {len(points)} points")


def _gaussian(x, gradient, constants):
    size, value = len(x), 0.0
    for i in range(size):
        slope = 0.0
        for j in range(size):
            slope -= constants[size + i * size + j] * (x[j] - constants[j])
        gradient[i] = slope
        value += slope * (x[i] - constants[i]) / 2
    return value


def with_precision(mean, precision):
    """A Gaussian, which is improper if the precision is singular."""
    return Target(_gaussian, len(mean), [*mean, *np.ravel(precision)])


def gaussian(mean, sd, correlation=0.0):
    """Each pair of coordinates has that correlation."""
    inverse = np.linalg.inv(correlation + (1 - correlation) * np.eye(len(mean)))
    return with_precision(mean, inverse / np.outer(sd, sd))


def _funnel(x, gradient, constants):
    precision, squares = math.exp(-x[0]), 0.0
    for i in range(1, len(x)):
        squares += x[i] ** 2
        gradient[i] = -x[i] * precision
    gradient[0] = -x[0] / constants[0] ** 2 + (squares * precision - (len(x) - 1)) / 2
    return -((x[0] / constants[0]) ** 2 + squares * precision + (len(x) - 1) * x[0]) / 2


def funnel(size, sd=3.0):
    """x[0] ~ Normal(0, sd) is the log-variance of the rest."""
    return Target(_funnel, size, [sd])


def _log_gamma(x, gradient, constants):
    value = 0.0
    for i in range(len(x)):
        gradient[i] = constants[i] - math.exp(x[i])
        value += constants[i] * x[i] - math.exp(x[i])
    return value


def log_gamma(shapes):
    """The logarithms of independent Gamma(shape, 1) variables, which are skewed."""
    return Target(_log_gamma, len(shapes), shapes)


def _two_modes(x, gradient, constants):
    left, right = -(((x[0] + 1) / 0.05) ** 2) / 2, constants[0] - ((x[0] - 1) / 0.05) ** 2 / 2
    value = max(left, right) + math.log1p(math.exp(-abs(left - right)))
    gradient[0] = -(math.exp(left - value) * (x[0] + 1) + math.exp(right - value) * (x[0] - 1)) / 0.05**2
    return value


def two_modes(log_ratio):
    """Narrow modes at -1 and 1, of which the second is higher by `log_ratio`."""
    return Target(_two_modes, 1, [log_ratio])


def _walled(x, gradient, constants):
    for i in range(len(x)):
        gradient[i] = -x[i]
    value = -sum(gradient**2) / 2
    return value if x[-1] > constants[0] else value - constants[1]


def walled(size, wall, drop=math.inf, prior=None):
    """A standard normal whose log-density is lower by `drop` where the last coordinate is below the wall."""
    return Target(_walled, size, [wall, drop], prior=prior)


def _count_and_reading(x, gradient, constants):
    count = math.floor(x[0])
    if count < 0:
        return -math.inf
    return count * math.log(constants[0]) - math.lgamma(count + 1) - (x[1] - count) ** 2 / 2


def count_and_reading(rate):
    """x[0] ~ Poisson(rate) and x[1] ~ Normal(x[0], 1)."""

    def prior(generator, count):
        counts = generator.poisson(rate, count)
        return np.column_stack([counts + 0.5, generator.normal(counts)])

    return Target(_count_and_reading, 2, [rate], discrete=[0], prior=prior)

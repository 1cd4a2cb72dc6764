"""Draws, means and the evidence of a linear Gaussian model, from one factorisation."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import Error, InferenceError, ModelError
from ppl.inference.exact.factor import Factor, factorise
from ppl.inference.exact.protocols import LinearGaussian, Readout
from ppl.inference.protocols import Run
from ppl.memory import reserve
from ppl.results.posterior import Posterior

SINGULAR = 2e13  # past this condition number, rounding could pass for information
PROBES = 8
BINDING = 2.0**300  # a row of this weight holds to the last bit (Van Loan 1985)


def solve_gaussian(part: LinearGaussian, count: int, random: np.random.Generator, run: Run) -> Posterior:
    rows, size = part.matrix.shape
    weights = np.where(np.arange(rows) < rows - len(part.derived), 1, BINDING)
    matrix = sparse.diags_array(weights, format="csr") @ part.matrix
    reserve(8 * part.plan.floats, "the factorisation")
    with OneThread(), np.errstate(all="ignore"):
        factor = factorise(matrix, weights * part.response, part.plan, partial(_report, run, "factorising"))
        condition, problems = _judged(part, factor)
        values = random.standard_normal((size, 1 + count))
        values[:, 0] = factor.rotated  # so that one pass solves for the mean and for each draw's distance from it
        factor.solve(values, partial(_report, run, "drawing"))
        values[:, 1:] += values[:, :1]
    arrays = {name: _read(readout, values) for name, readout in part.arrays.items()}
    pivots = np.delete(factor.diagonal, part.derived)
    log_volume = (size - rows) * math.log(2 * math.pi) / 2 - np.log(np.abs(pivots)).sum()
    return Posterior(
        draws={name: each[None, 1:] for name, each in arrays.items()},
        diagnostics={"condition": condition},
        problems=problems,
        log_evidence=None if part.is_flat.any() else float(log_volume - part.log_scale - factor.misfit / 2),
        means={name: np.array(each[0]) for name, each in arrays.items()},
    )


def _report(run: Run, stage: str, done: float) -> None:
    run.check()
    run.progress(stage, done, 1)


def _read(readout: Readout, values: Floats) -> Floats:
    flat = readout.matrix @ values
    flat += readout.offset.reshape(-1, 1)
    return np.asarray(flat.T.reshape(values.shape[1], *readout.offset.shape))


def _judged(part: LinearGaussian, factor: Factor) -> tuple[float, tuple[str, ...]]:
    """The condition number once the columns are scaled alike, estimated from the spread of a few draws."""
    noisy, norms = part.matrix[: len(part.response) - len(part.derived)], np.zeros(len(factor.diagonal))
    np.hypot.at(norms, noisy.indices, noisy.data)
    if factor.diagonal.all():
        probes = factor.solve(np.random.default_rng(0).standard_normal((len(norms), PROBES)), lambda _: None)
        looseness = np.nan_to_num(np.square(norms[:, None] * probes).mean(axis=1), nan=np.inf, posinf=np.inf)
    else:
        looseness = np.where(factor.diagonal == 0, np.inf, 0)
    condition = math.sqrt(looseness.sum())
    if condition < SINGULAR:
        return condition, ()
    if part.is_flat.any():
        raise _improper(part, looseness)
    name = _holder(part, int(looseness.argmax()))
    problem = f"rounding may have spoilt `{name}`: the model's scales differ too much for a float"
    cure = "centre and scale the predictors, or narrow the widest priors"
    if math.isinf(condition):
        raise InferenceError("ill-conditioned", problem, part.arrays[name].place, cure)
    return condition, (f"{problem} (the condition number is about {condition:.0e}); {cure}",)


def _improper(part: LinearGaussian, looseness: Floats) -> Error:
    flat = np.flatnonzero(part.is_flat)
    name = _holder(part, int(flat[looseness[flat].argmax()]))
    message = f"the posterior is improper: `{name}` has a `Flat` prior, and the data do not pin it down"
    hint = "give it a proper prior, or drop a term that repeats the others"
    return ModelError("improper-posterior", message, part.arrays[name].place, hint)


def _holder(part: LinearGaussian, unknown: int) -> str:
    return next(name for name, readout in part.arrays.items() if (readout.matrix.indices == unknown).any())

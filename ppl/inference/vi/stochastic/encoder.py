"""A network from a row's data to the moments of its own unknowns (Kingma and Welling 2014)."""

import math
from collections.abc import Mapping

import autograd.numpy as anp
import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.shape import Traced
from ppl.inference.vi.stochastic.factors import FIRST_OWN_SD, ByRow, Optimiser

HIDDEN = 64
WEIGHT_UNIT, OUTPUT_UNIT = 0.2, 0.3  # the first is over the root of a layer's inputs
FURTHEST = 10.0  # standard deviations, so that a column that was all but constant cannot swamp the rest


def encoded(encoder: Mapping[str, Floats], features: Floats) -> tuple[Floats, Floats]:
    """The means and the logs of the standard deviations, each (row, entry)."""
    return _network(encoder, _inputs(encoder, features))


def _inputs(encoder: Mapping[str, Floats], features: Floats) -> Floats:
    """Standardised, with 0 for an empty cell, and then a flag for each column that had any."""
    scores = np.clip((features - encoder["feature_mean"]) / encoder["feature_sd"], -FURTHEST, FURTHEST)
    return np.hstack([np.nan_to_num(scores), np.isnan(features)[:, encoder["has_gaps"] > 0]])


def _network(weights: Mapping[str, Traced], inputs: Floats) -> tuple[Traced, Traced]:
    """One hidden layer beside a linear map, which alone is exact for a linear and Gaussian model."""
    hidden = anp.tanh(anp.dot(inputs, weights["inner"]) + weights["bias"])
    outputs, width = anp.dot(inputs, weights["direct"]) + anp.dot(hidden, weights["outer"]), len(weights["mean"])
    return weights["mean"] + anp.exp(weights["log_gain"]) * outputs[:, :width], weights["log_sd"] + outputs[:, width:]


class Encoder(ByRow):
    def __init__(
        self, own: Ints, columns: Ints, start: Floats, features: Floats, generator: np.random.Generator
    ) -> None:
        super().__init__(own, columns)
        known = np.ma.masked_invalid(features)
        sd = known.std(axis=0).filled(0)
        self._scaling = {
            "feature_mean": known.mean(axis=0).filled(0),
            "feature_sd": np.where(sd > 0, sd, 1),
            "has_gaps": np.isnan(features).any(axis=0).astype(float),
        }
        self._inputs = _inputs(self._scaling, features)
        count, width = self._inputs.shape[1], own.shape[1]
        first = {
            "mean": start[own].mean(axis=0),
            "log_gain": np.zeros(width),
            "log_sd": np.full(width, math.log(FIRST_OWN_SD)),
            "bias": generator.normal(0, 0.5, HIDDEN),
            "inner": generator.normal(0, count**-0.5, (count, HIDDEN)),
            "outer": generator.normal(0, 0.1 * HIDDEN**-0.5, (HIDDEN, 2 * width)),
            "direct": np.zeros((count, 2 * width)),
        }
        self._shapes = {name: each.shape for name, each in first.items()}
        self.parameters = np.concatenate([each.ravel() for each in first.values()])
        self.travels = np.arange(len(self.parameters)) < width
        units = [WEIGHT_UNIT / math.sqrt(len(each)) if each.ndim > 1 else OUTPUT_UNIT for each in first.values()]
        self._units = np.repeat(units, [each.size for each in first.values()])

    def moments(self, parameters: Traced, rows: Ints) -> tuple[Traced, Traced]:
        return _network(self._weights(parameters), self._inputs[rows])

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        self._units[self.travels] = OUTPUT_UNIT * np.exp(self._weights(parameters)["log_gain"])
        return np.asarray(self._units * optimiser(gradient * self._units))

    def arrays(self, parameters: Floats) -> dict[str, Floats]:
        """All that `encoded` needs."""
        return self._scaling | self._weights(parameters)

    def _weights(self, parameters: Traced) -> dict[str, Traced]:
        weights, start = {}, 0
        for name, shape in self._shapes.items():
            flat, start = parameters[start : start + math.prod(shape)], start + math.prod(shape)
            weights[name] = flat.reshape(shape) if shape[1:] else flat
        return weights

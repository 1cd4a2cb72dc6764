"""Derivatives of single expressions, as the NumPy target finds them."""

import numpy as np

from ppl.evaluate.gradient import TracingMachine, value_and_gradient
from ppl.evaluate.lanes import Lanes


def slope_at_points(expression, symbols, by):
    """The derivative in one symbol, at each of some values of the symbols."""

    def function(values):
        return TracingMachine({}).value(expression, Lanes(np.zeros(len(values), dtype=int), {**symbols, by: values}))

    return value_and_gradient(function, symbols[by])[1]

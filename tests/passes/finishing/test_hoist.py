"""Hoisting must not copy the loops that lie in a condition."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.ir.expressions import Reduce
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import operands, parts

TAIL = "b ~ Exponential(1)\nfactor log_survival(BetaBinomial(5, 2, b), b)"


def test_a_loop_in_a_condition_is_written_once_however_much_lies_behind_it():
    body = ppl.parse(TAIL).given().density().plan.log_density().body
    nodes = subexpressions(*(each for part in parts(body) for each in operands(part)))
    assert sum(isinstance(node, Reduce) for node in nodes) == 4  # the peak and the sum of each tail


@pytest.mark.parametrize("b", [0.4, 3.7])
def test_the_tail_is_still_right(b):
    def truth(b):
        return stats.betabinom(5, 2, b).logsf(np.floor(b)) - b

    model = ppl.parse(TAIL).given()
    assert model.log_joint({"b": b}, target="numpy") == pytest.approx(truth(b))
    slope = (truth(b + 1e-6) - truth(b - 1e-6)) / 2e-6
    assert model.gradient({"b": b}, target="numpy")["b"] == pytest.approx(slope, rel=1e-5)

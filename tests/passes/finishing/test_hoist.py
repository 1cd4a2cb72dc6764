"""Hoisting must not copy the loops that lie in a condition."""

import random

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.ir.expressions import Reduce
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import operands, parts, target_of
from ppl.passes.plan import sampling_everything
from tests.passes.programs import Program

TAIL = "b ~ Exponential(1)\nfactor log_survival(BetaBinomial(5, 2, b), b)"


def test_a_loop_in_a_condition_is_written_once_however_much_lies_behind_it():
    body = ppl.parse(TAIL).given().density().plan.log_density().body
    nodes = subexpressions(*(each for part in parts(body) for each in operands(part)))
    assert sum(isinstance(node, Reduce) for node in nodes) == 4  # the peak and the sum of each tail


@pytest.mark.parametrize("seed", range(12))
def test_nothing_is_read_before_it_is_hoisted(seed):
    program, written = Program(random.Random(seed)), set()
    model = ppl.parse(program.pml).given(**program.data).equations
    for part in parts(sampling_everything(model, kept=model.variables).log_density().body):
        assert {name for each in operands(part) for name in each.arrays if name.startswith("invariant")} <= written
        written |= {target.array} if (target := target_of(part)) is not None else set()


@pytest.mark.parametrize("b", [0.4, 3.7])
def test_the_tail_is_still_right(b):
    def truth(b):
        return stats.betabinom(5, 2, b).logsf(np.floor(b)) - b

    model = ppl.parse(TAIL).given()
    assert model.log_joint({"b": b}, target="numpy") == pytest.approx(truth(b))
    slope = (truth(b + 1e-6) - truth(b - 1e-6)) / 2e-6
    assert model.gradient({"b": b}, target="numpy")["b"] == pytest.approx(slope, rel=1e-5)

"""Both targets against plain Python, on random programs. They share the checker and the passes, so neither can vouch
for the other alone.

`python -m tests.passes.test_random_programs FIRST LAST` tries a range of seeds, and prints those that fail.
"""

import random
import sys
import traceback

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import ppl
from ppl.api.compiled import Compiled
from ppl.api.views.density import DensityView
from ppl.passes.plan import sampling_everything
from tests.passes import oracle
from tests.passes.programs import Program

TARGETS = "native", "numpy"
STEP = 1e-6
pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")


def compare(program, unconstrained):
    model = ppl.parse(program.pml).given(**program.data)
    layout, rng = model._layout, program.rng
    point, direction = 0.7 * rng.normal(size=(2, layout.size))
    expected, arrays = oracle.run(program, layout.scatter(point), True)
    if unconstrained:
        plan = sampling_everything(model._equations, kept=layout.arrays)
        views = [DensityView(plan, {}, Compiled(target)) for target in TARGETS]
        results = [[each[0] for each in view.value_and_gradient(point[None])] for view in views]
    else:
        values = {name: arrays[name] for name in layout.arrays}
        point = flat(values, layout)
        expected = oracle.run(program, layout.scatter(point), False)[0]
        results = [(model.log_joint(values, target=t), flat(model.gradient(values, target=t), layout)) for t in TARGETS]
    above, below = (oracle.run(program, layout.scatter(point + h * direction), unconstrained)[0] for h in (STEP, -STEP))
    for target, (value, gradient) in zip(TARGETS, results, strict=True):
        assert value == pytest.approx(expected, rel=1e-10, abs=1e-10), target
        slack = 1e-5 * np.linalg.norm(gradient * direction) + 1e-8 * (1 + abs(expected))
        assert gradient @ direction == pytest.approx((above - below) / (2 * STEP), abs=slack), target
    np.testing.assert_allclose(results[0][1], results[1][1], rtol=1e-8, atol=1e-11 * (1 + abs(expected)))


def flat(arrays, layout):
    return np.concatenate([np.asarray(arrays[name])[free.mask] for name, free in layout.arrays.items()])


@settings(derandomize=True, deadline=None, max_examples=12, database=None, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.booleans())
def test_values_and_gradients(seed, unconstrained):
    program = Program(random.Random(seed))
    note(program.pml)
    compare(program, unconstrained)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            compare(Program(random.Random(seed)), unconstrained=seed % 3 > 0)
            print(seed, "ok", flush=True)
        except Exception as error:
            print(seed, "FAILED", repr(error)[:300], traceback.extract_tb(error.__traceback__)[-1], flush=True)

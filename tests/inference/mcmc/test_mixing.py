"""The native R-hat and ESS, against their definition."""

import numpy as np
import pytest

from ppl.inference.mcmc.mixing import mixing
from ppl.inference.protocols import Run
from ppl.results.convergence import convergence
from tests.results.test_convergence import CASES, autoregression

MORE = {
    "long memory": autoregression(0.999, length=4000),
    "two values": (autoregression(0.5) > 1).astype(float),
    "constant": np.ones((2, 50, 2)),
    "infinite": np.where(autoregression(0) > 3, np.inf, autoregression(0)),
    "many columns": np.random.default_rng(0).normal(size=(3, 1002, 50)),
}


@pytest.mark.parametrize("name", CASES | MORE)
def test_agrees_with_the_definition(name):
    draws = (CASES | MORE)[name]
    defined = convergence(draws)
    np.testing.assert_allclose(mixing(draws, Run(1, 1)), [defined.rhat, defined.ess_bulk, defined.ess_tail], rtol=1e-9)

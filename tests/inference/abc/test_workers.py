"""Work in blocks."""

import threading

import numpy as np
import pytest
from scipy import stats

from ppl.inference.abc import summaries, workers
from tests.inference.abc.doubles import Double, run


def test_wide_simulations_are_summarised_in_blocks_between_which_a_fit_stops(monkeypatch):
    simulator = Double([stats.norm()], lambda theta, noise: theta, 0)
    features = np.random.default_rng(1).normal(size=(300, 40))
    whole = summaries.expansion(simulator, features)(features)
    monkeypatch.setattr(workers, "BLOCK_CELLS", 1000)
    with workers.Workers(job := run(stop=threading.Event())):
        assert summaries.expansion(simulator, features)(features) == pytest.approx(whole)
        job.stop.set()
        with pytest.raises(workers.Stopped):
            summaries.expansion(simulator, features)

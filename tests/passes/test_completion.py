"""What is drawn after a fit."""

import numpy as np
import pytest

import ppl
from ppl.errors import ModelError

FITTED = "data y: real = 0.1\nmu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\n"


def test_an_invalid_prediction_spoils_only_what_rests_on_it():
    source = FITTED + "w ~ Normal(0, mu)\nk ~ Binomial(3, sigmoid(mu))\nboth = k + w\ntwice = 2 * k"
    fit = ppl.parse(source).given().fit("nuts", seed=1)
    assert set(fit["k"].ravel()) == {0, 1, 2, 3}
    np.testing.assert_array_equal(fit["twice"], 2 * fit["k"])
    for name in "w", "both":
        with pytest.raises(ModelError, match="of `Normal` must be"):
            fit[name]


def test_predictions_share_a_draw_only_where_the_model_links_them():
    source = FITTED + "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\nc ~ Normal(0, 1)\nd = b + c\ne ~ Normal(d, 1e-6)\nf = a + e"
    fit = ppl.parse(source).given().fit("nuts", seed=1)
    np.testing.assert_allclose(fit["f"], fit["a"] + fit["b"] + fit["c"], atol=1e-4)
    np.testing.assert_allclose(np.corrcoef([fit[name].ravel() for name in "abc"]), np.eye(3), atol=0.06)

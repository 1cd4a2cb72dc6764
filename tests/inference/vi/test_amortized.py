"""In a linear and Gaussian model the best encoder is known, for rows that it has seen and rows that it has not."""

import numpy as np
import pytest

import ppl

SOURCE = """
data y: real[N, D]
data loading: real[D] = [2, -1, 0.5]
centre ~ Flat()
log_size[N] ~ Normal(centre, 10)
for n in N { y[n] ~ Normal(loading * log_size[n], 5) }
"""
LOADING, RANDOM = np.array([2, -1, 0.5]), np.random.default_rng(1)
Y = RANDOM.normal(RANDOM.normal(300, 10, (420, 1)) * LOADING, 5)
PRECISION = 1 / 100 + LOADING @ LOADING / 25


@pytest.fixture(scope="module")
def fit():
    return ppl.parse(SOURCE).given(y=Y[:400]).fit("vi", seed=1, family="amortized", point="centre", draws=2000)


def assert_exact(draws, y, centre):
    scores = (draws[0] - (centre / 100 + y @ LOADING / 25) / PRECISION) * PRECISION**0.5
    assert scores.mean(axis=0) == pytest.approx(0, abs=0.2)
    assert scores.std(axis=0) == pytest.approx(1, abs=0.12)


def test_the_fitted_rows_have_their_exact_posterior(fit):
    assert (fit.diagnostics["family"], fit.problems) == ("amortized", [])
    assert fit.mean("centre") == pytest.approx((Y[:400] @ LOADING).mean() / (LOADING @ LOADING), abs=0.1)
    assert_exact(fit["log_size"], Y[:400], fit.mean("centre"))


def test_new_rows_are_encoded_by_a_fit_and_by_its_file(fit, tmp_path):
    encoded = fit.encode({"y": Y[400:]}, seed=1)
    assert list(encoded) == ["log_size"]
    assert_exact(encoded["log_size"], Y[400:], fit.mean("centre"))
    fit.save(tmp_path / "fit.nc")
    assert np.array_equal(ppl.open_fit(tmp_path / "fit.nc").encode(y=Y[400:], seed=1)["log_size"], encoded["log_size"])
    assert fit.encode(y=Y[:1], draws=3)["log_size"].shape == (1, 3, 1)


def test_encoding_needs_an_encoder_and_rows(fit):
    with pytest.raises(ppl.Error, match="no new rows of `N`"):
        fit.encode()
    with pytest.raises(ppl.Error, match="has no encoder"):
        ppl.parse("a ~ Normal(0, 1)").given().fit().encode()


def test_labels_are_counted_and_shares_come_back_on_their_own_scale():
    source = """
    data side: Side[Die, Throw]
    chance[Die] ~ Dirichlet(ones(Side))
    for d in Die { for t in Throw { side[d, t] ~ Categorical(chance[d]) } }
    """
    random = np.random.default_rng(2)
    throws = np.array([random.choice(["a", "b", "c"], 12, p=p) for p in random.dirichlet(np.ones(3), 200)])
    fit = ppl.parse(source).given(side=throws).fit("vi", seed=1, family="amortized", batch=50, draws=1000)
    chance = fit.encode(side=[list("aaaaaaabbbcc")], seed=1)["chance"]
    assert chance[0, :, 0].mean(axis=0) == pytest.approx(np.array([8, 4, 3]) / 15, abs=0.025)
    with pytest.raises(ppl.Error, match="`d` added to `Side`"):
        fit.encode(side=[list("aaaaaaabbbcd")])

"""Power-scaling, held to the closed form of a normal mean."""

import numpy as np
import pytest

import ppl

MEAN = "data y: real[N]\nmu ~ Normal({centre}, {width})\ny[N] ~ Normal(mu, 1)"
SIMULATED = (
    "data y: real\nsimulator f(mu) {{ x ~ Normal(mu, 0.25); return x }}\nmu ~ {prior}\ny ~ f(mu)"  # as from 16 rows
)


def effects(centre, width):
    """Of doubling the power, to first order: on the mean in sds, and on the sd."""
    prior = width**-2.0
    precision = prior + 16
    mean = prior * centre / precision
    return np.log(2) * prior * (centre - mean) / precision**0.5, np.expm1(-np.log(2) * prior / precision / 2)


@pytest.mark.parametrize(
    ("centre", "width", "verdict"), [(0, 10, "ok"), (1, 1, "ok"), (6, 1, "pulls"), (0, 0.1, "weak data")]
)
@pytest.mark.parametrize("method", ["exact", "nuts", "abc"])
def test_the_effects_are_those_of_the_closed_form(centre, width, verdict, method):
    if method == "abc":
        model = ppl.parse(SIMULATED.format(prior=f"Normal({centre / 2}, {width})")).given(y=0)
        fit, centre = model.fit(seed=1, simulations=100_000, draws=3000), centre / 2
    else:
        fit = ppl.parse(MEAN.format(centre=centre, width=width)).given(y=np.zeros(16)).fit(method, seed=1)
    found = ppl.sensitivity(fit)
    [row] = found.rows.values()
    assert (row["shift"], row["width"]) == pytest.approx(effects(centre, width), abs=0.06)
    assert row["verdict"] == verdict
    assert len(found.findings) == (verdict != "ok")
    assert all(f"`mu` (<program>:{2 + (method == 'abc')}:1)" in each for each in found.findings)


@pytest.mark.parametrize(
    ("prior", "is_cut"), [("Uniform(-3, 3)", False), ("Uniform(-3, 0.1)", True), ("Uniform(0, 3)", False)]
)
def test_a_flat_prior_matters_where_it_cuts_the_posterior(prior, is_cut, tmp_path):
    ppl.parse(SIMULATED.format(prior=prior)).given(y=0).fit(seed=1, simulations=50_000).save(tmp_path / "fit.nc")
    findings = ppl.sensitivity(ppl.open_fit(tmp_path / "fit.nc")).findings
    assert ["crowd against 0.1" in each for each in findings] == [True] * is_cut


def test_only_the_priors_that_were_chosen_are_scaled():
    source = """data y: real[G, N]
mu ~ Normal(0, 10)
tau ~ HalfNormal(5)
z[G] ~ Normal(0, 1)
share ~ Dirichlet([1, 2])
tomorrow ~ Normal(0, 1)
for g in G { y[g, N] ~ Mixture(share, [Normal(mu + tau * z[g], 1), Normal(30, 1)]) }"""
    rng = np.random.default_rng(1)
    y = rng.normal(size=(20, 1)) + rng.normal(size=(20, 6))
    y[:, 0] = rng.normal(30, size=20)
    found = ppl.sensitivity(ppl.parse(source).given(y=y).fit(seed=1))
    assert list(found.rows) == ["mu (line 2)", "tau (line 3)", "share (line 5)"]
    assert (found.findings, found.verdict) == ([], "The data outweigh every prior.")
    assert "`z`, `tomorrow`" in found.notes[-1]


def test_names_choose_what_is_watched_and_a_point_estimate_is_refused():
    model = ppl.parse(MEAN.format(centre=6, width=1) + "\nother ~ Normal(0, 1)").given(y=np.zeros(16))
    assert not ppl.sensitivity(model.fit(seed=1), "other").findings
    with pytest.raises(ppl.OptionError, match="point estimate"):
        ppl.sensitivity(model.fit("map"))

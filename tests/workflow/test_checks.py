"""Predictive checks find what is planted, and leave true models alone."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.workflow.criticism.series import series_of

HEAD = "data x: real[{axis}]\ndata y: {kind}[{axis}]\na ~ Normal(0, 2)\nb ~ Normal(0, 2)\n"
LINE = HEAD.format(axis="N", kind="real") + "y ~ Normal(a + b * x, 1)"
COUNTS = HEAD.format(axis="N", kind="int") + "y ~ Poisson(exp(a + b * x))"
X = np.linspace(-1, 1, 100)
NOISE = np.random.default_rng(1).normal(size=100)


def missed(found):
    return {name for name, row in found.rows.items() if row["verdict"] != "ok"}


def test_the_tail_share_is_that_of_the_closed_form():
    model = ppl.parse("data y: real\nmu ~ Normal(0, 1)\ny ~ Normal(mu, 1)").given(y=2)
    for found, law in (
        (ppl.prior_check(model, seed=1, draws=8000), stats.norm(0, 2**0.5)),
        (ppl.posterior_check(model.fit(seed=1), draws=8000), stats.norm(1, 1.5**0.5)),
    ):
        assert found.rows["y"]["p"] == pytest.approx(2 * law.sf(2), abs=0.03)
        assert found.rows["y"]["q95"] == pytest.approx(law.ppf(0.95), abs=0.12)
        assert not found.findings


def test_true_models_seldom_raise_a_finding():
    program, found = ppl.parse(LINE), 0
    for seed, y in enumerate(program.given(x=X[::4]).simulate(15, seed=1)["y"]):
        fit = program.given(x=X[::4], y=y).fit(seed=seed)
        found += len(ppl.posterior_check(fit).findings + ppl.prior_check(fit).findings)
    assert found <= 2


def test_an_outlier_that_hides_inside_the_range_is_found():
    y = 5 * X + NOISE
    y[0] += 7
    found = ppl.posterior_check(ppl.parse(LINE).given(x=X, y=y).fit(seed=1))
    assert missed(found) == {"y: largest residual"}
    assert found.findings[0].startswith("`y` (<program>:5:1) is unlike")


def test_overdispersion_is_found_from_a_saved_fit_and_from_a_point_estimate(tmp_path):
    model = ppl.parse(COUNTS).given(x=X, y=np.random.default_rng(1).negative_binomial(1, 0.25, 100))
    model.fit(seed=1).save(tmp_path / "fit.nc")
    for fit in ppl.open_fit(tmp_path / "fit.nc"), model.fit("map", seed=1):
        assert missed(ppl.posterior_check(fit)) >= {"y: sd", "y: share of zeros", "y: rms residual"}


WAVE = 2**0.5 * np.cos(20 * X) * 0.8 + 0.6 * NOISE
SHUFFLED = np.random.default_rng(2).permutation(100)
DATES = np.datetime64("2024-01-01") + np.arange(100)
LEVEL = "a ~ Normal(0, 2)\ny ~ Normal(a, 1)"


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (LINE, {"x": X, "y": np.where(np.arange(100) == 40, np.nan, WAVE)}),
        (f"data day: Day[N]\ndata y: real[N]\n{LEVEL}", {"day": DATES[SHUFFLED], "y": WAVE[SHUFFLED]}),
        (f"data y: real[Unit, N]\n{LEVEL}", {"y": [WAVE, -WAVE], "N": list(range(1900, 2000))}),
    ],
)
def test_a_series_is_checked_in_its_order_whatever_its_name(text, data):
    found = ppl.posterior_check(ppl.parse(text).given(data, N=data.get("N", 100)).fit(seed=1), draws=1000)
    assert missed(found) == {"y: residual autocorrelation"}
    assert found.rows["y: residual autocorrelation"]["data"] == pytest.approx(
        np.corrcoef(WAVE[1:], WAVE[:-1])[0, 1], abs=0.04
    )


@pytest.mark.parametrize("size", [100, [a + b for a in "abcdefghij" for b in "abcdefghij"]])
def test_groups_sorted_by_their_outcome_are_no_series(size):
    found = ppl.posterior_check(ppl.parse(f"data y: real[T]\n{LEVEL}").given(y=np.sort(NOISE), T=size).fit(seed=1))
    assert not found.findings
    assert ["order of the file" in note for note in found.notes] == [True] * (size == 100)


@pytest.mark.parametrize(
    ("body", "is_series"),
    [
        ("for n in N { y[n] ~ Normal(a * n, 1) }", True),
        ("y ~ Normal(a * cumsum(x), 1)", True),
        ("z[0] = a\nfor n in N { z[n + 1] ~ Normal(z[n], 1) }\nm = z[1:]\ny ~ Normal(m, 1)", True),
        ("fn f(t, s, a) { return -a * s }\ny ~ Normal(ode(f, [1.0], 0, [n + 1 for n in N], a)[:, 0], 1)", True),
        ("y ~ Normal(a * (x - mean(x)) + x[1], 1)", False),
        ("z[N] ~ Normal(0, 1)\ny ~ Normal(cholesky(eye(N) * exp(a)) @ z + x, 1)", False),
        ("y ~ MvNormal(a * x, eye(N))", False),
    ],
)
def test_a_model_that_computes_with_the_position_has_a_series(body, is_series):
    model = ppl.parse(f"data x: real[N]\ndata y: real[N]\na ~ Normal(0, 1)\n{body}").given(x=NOISE[:12])
    assert series_of(model, "y").is_certain == is_series


def test_priors_in_the_wrong_units_are_found_even_by_few_simulations():
    model = ppl.parse(LINE).given(x=X, y=170 + NOISE)
    for draws in None, 50:
        found = ppl.prior_check(model, seed=1, draws=draws)
        assert found.rows["y: mean"]["verdict"] == "data higher"
        assert found.verdict == "The priors do not allow for the data."


def test_simulations_that_the_priors_break_are_told_of():
    model = ppl.parse("data y: int[N]\nm ~ Normal(0, 1000)\ny[N] ~ Poisson(exp(m))").given(y=[1, 2, 0])
    assert "simulations were rejected" in ppl.prior_check(model, seed=1, draws=200).notes[0]


def test_with_no_data_a_prior_check_gives_the_ranges():
    found = ppl.prior_check(ppl.parse(LINE).given(x=X), seed=1)
    assert found.rows["y: mean"]["q95"] == pytest.approx(2 * 1.645, abs=0.3)
    assert "no data" in found.verdict


def test_labels_have_their_shares_and_stay_text():
    source = 'dim Colour = ["<b>", "[red]", "z"]\n'
    source += "data c: Colour[N]\nw ~ Normal(0, 1)\nc[N] ~ Categorical(logit=[w, 0, 0])"
    found = ppl.posterior_check(ppl.parse(source).given(c=["<b>"] * 30 + ["[red]"] * 60 + ["z"] * 5).fit(seed=1))
    assert missed(found) == {"c: share of [red]", "c: share of z"}
    assert "&lt;b&gt;" in found._repr_html_()


def test_a_simulator_is_checked_by_the_user_s_statistics():
    source = """data y: real[N]
simulator f(mu, n) { for i in range(n) { x[i] ~ Normal(mu, 1) }; return x }
fn centre(y) { return mean(y) }
mu ~ Normal(0, 3)
y ~ f(mu, N) with summary=centre"""
    fit = ppl.parse(source).given(y=3 * NOISE).fit(seed=1, simulations=20_000)
    found = ppl.posterior_check(fit, {"range": np.ptp, "middle": np.median})
    assert found.rows["y: range"]["data"] == np.ptp(3 * NOISE)
    assert missed(found) == {"y: range"}
    for statistics, cause in ({"all": np.sort}, "`all` failed on `y`"), ([np.ptp], "must map names"):
        with pytest.raises(ppl.OptionError, match=cause):
            ppl.posterior_check(fit, statistics)


def test_values_censored_by_a_random_flag_are_not_held_to_uncensored_ones():
    source = "data t: real[N]\nc[N] ~ Bernoulli(0.5)\nr ~ Gamma(2, 2)\nt ~ Censored(Exponential(r), left=c)"
    with pytest.raises(ppl.Error, match="`t` is censored by a flag"):
        ppl.prior_check(ppl.parse(source).given(t=np.full(50, 0.01)), seed=1)


@pytest.mark.parametrize(("law", "is_wrong"), [("LogNormal(log(s), 1)", False), ("HalfNormal(s)", True)])
def test_values_below_a_limit_of_detection_are_checked(law, is_wrong):
    levels = np.random.default_rng(1).lognormal(size=300)
    source = f"data y: real[N]\ndata c: bool[N]\ns ~ Gamma(2, 1)\ny ~ Censored({law}, left=c)"
    found = ppl.posterior_check(ppl.parse(source).given(y=np.maximum(levels, 0.7), c=levels < 0.7).fit(seed=1))
    assert bool(found.findings) == is_wrong


@pytest.mark.parametrize(("shape", "is_wrong"), [(2, False), (1, True)])
def test_times_censored_on_the_right_are_held_to_replicates_censored_alike(shape, is_wrong):
    generator = np.random.default_rng(1)
    times, ends = 10 * generator.weibull(2, 300), generator.uniform(3, 15, 300)
    source = f"data t: real[N]\ndata c: bool[N]\ns ~ Gamma(2, 0.2)\nt ~ Censored(Weibull({shape}, s), right=c)"
    found = ppl.posterior_check(ppl.parse(source).given(t=np.minimum(times, ends), c=times > ends).fit(seed=1))
    assert found.rows["t: share censored"]["data"] == (times > ends).mean()
    assert bool(found.findings) == is_wrong


def test_a_hidden_path_that_follows_the_data_closely_is_no_finding():
    source = "data y: real[T]\nx[0] ~ Normal(0, 3)\n"
    source += "for t in range(1, T) { x[t] ~ Normal(x[t - 1], 1) }\ny ~ Normal(x, 0.5)"
    y = ppl.parse(source).given(T=100).simulate(1, seed=1)["y"][0]
    found = ppl.posterior_check(ppl.parse(source).given(y=y).fit(seed=1))
    assert found.rows["y: rms residual"]["data"] < found.rows["y: rms residual"]["q5"]
    assert not found.findings

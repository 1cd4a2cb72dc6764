"""What the summary of a real fit shows."""

import pytest

import ppl

RARE = "a ~ Bernoulli(0.014); b ~ Bernoulli(0.3); either = a or b"


def rows(fit):
    return {line.split()[0]: line.split()[1:] for line in str(fit.summary()).splitlines() if line.strip()}


def test_a_constant_has_no_row_but_is_there_by_name(tmp_path):
    text = "data y: real[N]; top = sort(y)[1]; t = [1, 2]; mu ~ Normal(t[0], 1); y ~ Normal(mu, 1); gap = top - mu"
    fit = ppl.parse(text).given(y=[1.0, 3.0]).fit(seed=1)
    fit.save(tmp_path / "fit.nc")
    for each in fit, ppl.open_fit(tmp_path / "fit.nc"):
        assert list(each.summary()) == ["mu", "gap"]
        assert "there by name: top, t." in str(each.summary())
        assert each.summary("top")["top"]["mean"] == 3


def test_what_follows_from_an_empty_cell_is_no_constant():
    fit = ppl.parse("data y: real[N]; y ~ Normal(0, 1); total = sum(y)").given(y=[1.0, None]).fit(seed=1)
    assert list(fit.summary()) == ["total", "y[1]"]


def test_exact_probabilities_are_shown_and_agree_with_the_means():
    fit = ppl.parse(RARE).given().fit("exact", seed=1)
    assert rows(fit)["a"][0] == "0.014"
    assert fit.probabilities("either") == pytest.approx({False: 0.986 * 0.7, True: 1 - 0.986 * 0.7}, abs=1e-12)
    assert "log evidence 0," in str(fit.summary())


def test_draws_that_were_never_made_are_not_counted():
    fit = ppl.parse("a ~ Bernoulli(0.2); b ~ Bernoulli(0.9 if a else 0.1); observe b").given().fit("bp", seed=1)
    assert "draws" not in f"{fit.summary()} {fit!r}"


@pytest.mark.parametrize("prior", ["p = [0.75, 0.25]", "p ~ Dirichlet([75000, 25000])"])
def test_a_label_is_shown_by_its_name(prior):
    text = f'dim R = ["low", "high"]; data r: R[N]; {prior}; r ~ Categorical(p)'
    fit = ppl.parse(text).given(r=["high", None]).fit(seed=1)
    low, share, high, _ = rows(fit)["r[1]:"]
    assert (low, float(share.rstrip(",")), high) == ("low", pytest.approx(0.75, abs=0.03), "high")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_takes_what_it_is_given():
    arviz = pytest.importorskip("arviz")
    fit = ppl.parse("x ~ Normal(3, 1)").given().fit("nuts", seed=1)
    assert float(arviz.summary(fit.to_arviz()).loc["x", "mean"]) == pytest.approx(3, abs=0.15)

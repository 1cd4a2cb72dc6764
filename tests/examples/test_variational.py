"""The examples that `vi` fits recover what was planted, or beat a baseline on rows that they have not seen."""

import runpy

import numpy as np
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import ppl
from ppl.inference.vi.stochastic import ascent
from tests.pages import ROOT


def example(name):
    folder = ROOT / "examples" / name
    return ppl.load(folder / "model.pml"), runpy.run_path(folder / "make_data.py")


def test_lda_recovers_every_planted_topic():
    program, script = example("lda")
    columns, usage = script["corpus"](documents=80, length=50, vocabulary=100)
    fit = program.given(columns).fit("vi", seed=1, batch=1000, draws=200)
    planted = usage[:, np.unique(columns["word"])]
    distances = np.abs(planted[:, None] - fit.mean("usage")).sum(axis=-1) / 2  # in total variation
    assert sorted(distances.argmin(axis=1)) == list(range(5))
    assert distances.min(axis=1).max() < 0.12
    assert np.sort(distances, axis=1)[:, 1].min() > 0.6


def test_the_network_follows_the_wave_and_is_less_sure_away_from_it():
    program, script = example("neural_network")
    fit = program.given(script["wave"]()).fit("vi", seed=1, batch=50, draws=1000)
    x = script["wave"](seed=2)["x"]
    curves = fit.predict(x=[-6, 0, 6, *x], seed=1)["curve"][0]
    assert np.sqrt(np.mean((curves[:, 3:].mean(axis=0) - np.sin(2 * x)) ** 2)) < script["NOISE"] / 2
    assert curves[:, :3].std(axis=0).min() > 3 * curves[:, 3:].std(axis=0).mean()


def test_the_autoencoder_rebuilds_unseen_digits_better_than_as_many_principal_components(monkeypatch):
    monkeypatch.setattr(ascent, "MOST_ROUNDS", 6)  # a short training is enough
    program, script = example("vae")
    images = np.random.default_rng(1).permutation(load_digits().data)
    seen, unseen = images[:600], images[600:900]
    weights = ["inner", "bias", "outer", "paper"]
    fit = program.given(script["columns"](seen)).fit("vi", seed=1, family="amortized", point=weights, draws=1)
    assert fit.diagnostics["elbo"] > -65_000  # at the pace of a few points, the weights reach only -68,000
    code = fit.encode(script["columns"](unseen), seed=1, draws=50)["code"][0].mean(axis=0)
    inner, bias, outer, paper = map(fit.mean, weights)
    rebuilt = 16 * expit(np.tanh(code @ inner + bias) @ outer + paper)
    components = PCA(code.shape[1]).fit(seen)
    baseline = components.inverse_transform(components.transform(unseen))
    assert np.mean((rebuilt - unseen) ** 2) < np.mean((baseline - unseen) ** 2)

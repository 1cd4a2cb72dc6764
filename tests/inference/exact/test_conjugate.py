"""Conjugate pairs against SciPy's closed forms and quadrature."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import ppl


def fitted(source, **data):
    fit = ppl.parse(source).given(**data).fit(seed=1)
    assert (fit.method, fit.problems) == ("exact", [])
    return fit


def assert_follows(draws, law):
    assert stats.kstest(draws.ravel(), law.cdf).pvalue > 1e-3


Y, X = np.array([1, 0, 1, 1]), np.array([0.5, 2, 1, 3])
PRIORS = {
    "Beta(2, 3)": stats.beta(2, 3),
    "Uniform(0, 1)": stats.uniform(),
    "Gamma(2, 3)": stats.gamma(2, scale=1 / 3),
    "Gamma(2, scale=3)": stats.gamma(2, scale=3),
    "Exponential(2)": stats.expon(scale=0.5),
}
CHANCES = {
    "y ~ Bernoulli(p)": lambda p: stats.bernoulli.pmf(Y, p),
    "y ~ Binomial(5, 1 - p)": lambda p: stats.binom.pmf(Y, 5, 1 - p),
    "y ~ Geometric(p)": lambda p: stats.nbinom.pmf(Y, 1, p),
    "for n in N { y[n] ~ Bernoulli(p if x[n] > 1 else 0.3) }": lambda p: stats.bernoulli.pmf(
        Y, np.where(X > 1, p, 0.3)
    ),
}
RATES = {
    "y ~ Poisson(p)": lambda p: stats.poisson.pmf(Y, p),
    "rate = x * p / 2; y ~ Poisson(rate)": lambda p: stats.poisson.pmf(Y, X * p / 2),
    "x ~ Exponential(3 * p)": lambda p: stats.expon.pdf(X, scale=1 / (3 * p)),
    "x ~ Gamma(2.5, p)": lambda p: stats.gamma.pdf(X, 2.5, scale=1 / p),
}


@pytest.mark.parametrize(
    ("prior", "likelihood"),
    [(prior, each) for prior in PRIORS for each in (CHANCES if PRIORS[prior].support()[1] == 1 else RATES)],
)
def test_each_pair_agrees_with_quadrature(prior, likelihood):
    law, terms = PRIORS[prior], (CHANCES | RATES)[likelihood]

    def moments(p):
        return law.pdf(p) * terms(p[:, None]).prod(axis=1) * p ** np.arange(3)[:, None]

    evidence, first, second = integrate.fixed_quad(moments, 0, min(law.support()[1], 20), n=300)[0]
    fit = fitted(f"data y: int[N]; data x: real[N]\np ~ {prior}\n{likelihood}", y=Y, x=X)
    assert (fit.log_evidence, fit.mean("p")) == pytest.approx((np.log(evidence), first / evidence), abs=1e-8)
    assert np.mean(fit["p"] ** 2) == pytest.approx(second / evidence, rel=0.08)


def test_arrays_gathered_by_label_with_an_empty_cell_and_a_derived_mean():
    source = """
    dim Ward = ["a", "b", "c"]
    data ward: Ward[N]; data n: int[N]; data k: int[N]
    p[Ward] ~ Beta(2, 3)
    k ~ Binomial(n, p[ward])
    gap = p["a"] - p["b"]
    """
    fit = fitted(source, ward=["b", "a", "b", "a"], n=[10, 7, 4, 9], k=[3, 6, 0, np.nan])
    laws = [stats.beta(8, 4), stats.beta(5, 14), stats.beta(2, 3)]
    np.testing.assert_allclose(fit.mean("p"), [law.mean() for law in laws])
    assert (fit.mean("gap"), fit.mean("k")[3]) == pytest.approx((8 / 12 - 5 / 19, 6), abs=1e-12)
    terms = stats.betabinom.logpmf([6, 3, 0], [7, 10, 4], [2, 2, 5], [3, 3, 10])
    assert fit.log_evidence == pytest.approx(terms.sum(), abs=1e-12)
    for position, law in enumerate(laws):
        assert_follows(fit["p"][..., position], law)
    assert fit["k"][..., 3].var() == pytest.approx(stats.betabinom.var(9, 8, 4), rel=0.1)


def test_independent_parts_multiply_their_evidence():
    source = """
    data k: int = 14; data y: int[N]; data z: real = 0.5; data w: real = 2
    p ~ Beta(2, 3); k ~ Binomial(20, p)
    early ~ Gamma(3, 2); late ~ Exponential(1)
    for n in N { y[n] ~ Poisson(2 * (early if n < 1 else late)) }
    mu ~ Normal(0, 3); z ~ Normal(mu, 4)
    w ~ Cauchy(0, 1)
    factor -1.5
    both = p + mu
    """
    fit = fitted(source, y=[4, 7])
    counts = stats.nbinom.logpmf([4, 7], [3, 1], [2 / 4, 1 / 3]).sum()
    others = stats.betabinom.logpmf(14, 20, 2, 3) + stats.norm.logpdf(0.5, 0, 5) + stats.cauchy.logpdf(2)
    assert fit.log_evidence == pytest.approx(counts + others - 1.5, abs=1e-12)
    assert fit.mean("both") == pytest.approx(0.64 + 0.18, abs=1e-12)
    assert_follows(fit["late"], stats.gamma(8, scale=1 / 3))
    assert abs(np.corrcoef(fit["early"][0], fit["late"][0])[0, 1]) < 0.07


def test_a_markov_chain_with_a_dirichlet_for_each_row():
    source = """
    data s: int[T]
    dim K = 3
    move[K] ~ Dirichlet([0.5, 1, 2])
    for t in range(1, T) { s[t] ~ Categorical(move[s[t - 1]]) }
    """
    states, alpha, evidence = np.random.default_rng(0).integers(3, size=30), np.tile([0.5, 1, 2], (3, 1)), 0
    for before, after in pairwise(states):
        evidence += np.log(alpha[before, after] / alpha[before].sum())
        alpha[before, after] += 1
    fit = fitted(source, s=states)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-11)
    np.testing.assert_allclose(fit.mean("move"), alpha / alpha.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(fit["move"].sum(axis=-1), 1)
    assert_follows(fit["move"][..., 1, 2], stats.beta(alpha[1, 2], alpha[1, :2].sum()))


def test_a_dirichlet_with_multinomial_rows():
    counts, alpha = np.array([[3, 0, 2], [1, 0, 4]]), np.array([1, 1e-3, 2])
    source = "data y: int[N, K]; data alpha: real[K]\np ~ Dirichlet(alpha)\nfor n in N { y[n] ~ Multinomial(5, p) }"
    fit = fitted(source, y=counts, alpha=alpha)
    terms = stats.dirichlet_multinomial.logpmf(counts, [alpha, alpha + counts[0]], 5)
    assert fit.log_evidence == pytest.approx(terms.sum(), abs=1e-11)
    np.testing.assert_allclose(fit.mean("p"), stats.dirichlet.mean(alpha + counts.sum(axis=0)))


@pytest.mark.parametrize(("a", "b", "n", "k"), [(1, 1, 10**9, 4 * 10**8), (1e-20, 1e-20, 5, 5), (1e-8, 2, 0, 0)])
def test_extreme_counts_and_priors(a, b, n, k):
    fit = fitted(f"data k: int = {k}\np ~ Beta({a}, {b})\nk ~ Binomial({n}, p)")
    assert fit.log_evidence == pytest.approx({10**9: -np.log(10**9 + 1), 5: np.log(0.5), 0: 0}[n], abs=1e-5)


@pytest.mark.parametrize(("exposure", "code"), [(0, "zero-probability"), (-1, "outside-domain")])
def test_impossible_data_are_an_error_at_their_line(exposure, code):
    with pytest.raises(ppl.ModelError, match=f"(?s):3:.*{code}"):
        fitted("data y: int = 2; data x: real\nrate ~ Gamma(2, 3)\ny ~ Poisson(x * rate)", x=exposure)

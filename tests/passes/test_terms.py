"""Choosing the terms of a density, held to `log_joint` and to SciPy."""

import numpy as np
import pytest
from scipy import stats

import ppl

EYE = "[[2, 0.5], [0.5, 1]]"
DRAWS = {
    "bounded": "x ~ Beta(s, 3)",
    "simplex": "x ~ Dirichlet([s, 2, 3])",
    "correlation": "x ~ LKJ(3, s)",
    "covariance": f"x ~ Wishart(3 + s, {EYE})",
    "ordered": "x ~ Ordered(Normal(zeros(3), s))",
    "normal": f"x ~ MvNormal([1, 2], s * {EYE})",
    "heavy": f"x ~ MvStudentT(nu=4, mu=[1, 2], scale=s * {EYE})",
    "mixed": f"x ~ Mixture([0.3, 0.7], MvNormal([[0, 0], [1, 2]], s * {EYE}))",
}


@pytest.mark.parametrize("kind", DRAWS)
def test_each_choice_of_terms(kind):
    total = "x" if kind == "bounded" else "sum(x)"
    model = ppl.parse(f"data y: real = 0.7\ns ~ Gamma(3, 2)\n{DRAWS[kind]}\ny ~ Normal({total}, 2)\nfactor -s").given()
    whole, rng = model.density("numpy"), np.random.default_rng(0)

    def at(view):
        point = rng.normal(size=(1, view.size))
        values = {name: each[0] for name, each in view.constrain(point).items()}
        return point, values, stats.norm.logpdf(0.7, values["x"].sum(), 2) - values["s"]

    natural = whole.with_terms(no_jacobian=["s", "x"])
    point, values, data = at(natural)
    joint = model.log_joint(values, target="numpy")
    assert natural.log_density(point) == pytest.approx(joint)
    assert whole.with_terms(no_jacobian=["s", "x"], no_prior=["s", "x"]).log_density(point) == pytest.approx(data)
    assert whole.with_terms(no_jacobian=["x"]).log_density(point) == pytest.approx(joint + np.log(values["s"]))

    if kind != "mixed":  # whose value depends on a part that is summed out
        point, values, data = at(whole)
        full, prior = whole.log_density(point), model.log_joint(values, target="numpy") - data
        assert whole.with_terms(data=False).log_density(point) == pytest.approx(full - data)
        assert whole.with_terms(no_prior=["s", "x"]).log_density(point) == pytest.approx(full - prior)


def test_the_prior_alone_has_no_conditions_and_sums_out_its_states():
    source = "data y: real = 3\np ~ Beta(2, 2)\nz ~ Bernoulli(p)\ny ~ Normal(z, 1)\nobserve p * p > 0.8"
    prior = ppl.parse(source).given().density("numpy").with_terms(data=False)
    assert prior.log_density(np.zeros((1, 1))) == pytest.approx(np.log(1.5 / 4))
    assert prior.positions["p"].tolist() == [0]


def test_a_finite_unknown_with_no_prior_has_equal_weights():
    view = ppl.parse("data y: real = 3\nm ~ Flat()\nz ~ Bernoulli(0.1)\ny ~ Normal(m + z, 1)").given().density("numpy")
    expected = np.log(stats.norm.pdf([3, 2]).sum())
    assert view.with_terms(no_prior=["z"]).log_density(np.zeros((1, 1))) == pytest.approx(expected)

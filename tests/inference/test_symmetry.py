"""Interchangeable components are found and aligned, and nothing else is."""

import numpy as np
import pytest

import ppl
from ppl.inference.protocols import Run
from ppl.inference.start import find_starts
from ppl.inference.symmetry import aligned
from tests.pages import ROOT

RANDOM = np.random.default_rng(0)
Y = np.r_[RANDOM.normal(-3, 0.5, 30), RANDOM.normal(1, 0.5, 20), RANDOM.normal(5, 0.5, 10)]
HEAD = "data y: real[N]\ndim K = 3\n"
MIXTURE = HEAD + "share ~ Dirichlet(ones(K))\nmu[K] ~ Normal(0, 5)\nz[N] ~ Categorical(share)\ny ~ Normal(mu[z], 0.5)\n"
CHAIN = (
    HEAD + "move[K] ~ Dirichlet(ones(K))\nmu[K] ~ Normal(0, 5)\nz[0] ~ Categorical(ones(K) / K)\n"
    "for n in range(1, N) { z[n] ~ Categorical(move[z[n - 1]]) }\ny ~ Normal(mu[z], 0.5)"
)
FACTORS = HEAD + "a[N, K] ~ Normal(0, 1)\nb[K] ~ Normal(0, SCALE)\ny ~ Normal(a @ b, 1)"


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (MIXTURE, "relabelled"),
        (CHAIN, "relabelled"),
        (FACTORS.replace("SCALE", "2"), "rotated"),
        (FACTORS.replace("SCALE", "s").replace("b[K]", "s[K] ~ HalfNormal(1)\nb[K]"), "relabelled and reflected"),
        (MIXTURE.replace("Normal(0, 5)", "Normal([0, 0, 0.01], 5)"), None),
        (MIXTURE.replace("ones(K)", "ones(K) * [1, 1, 2]"), None),
        (MIXTURE.replace("mu[K] ~ Normal(0, 5)", "mu ~ Ordered(Normal(zeros(K), 5))"), None),
    ],
    ids=["mixture", "chain", "factors", "scaled factors", "unequal means", "unequal shares", "ordered"],
)
def test_copies_of_a_point_are_brought_together(source, kind):
    density, random = ppl.parse(source).given(y=Y).density(), np.random.default_rng(1)
    points = random.normal(size=(8, density.size))
    found = density.symmetries(points)
    assert [each.kind for each in found] == [kind] * bool(kind)
    for symmetry in found:
        copies = symmetry.changed(np.tile(points[0], (20, 1)), symmetry.at_random(20, random))
        assert np.abs(copies - points[0]).max(axis=1).min() > 0.1
        together = aligned(found, np.vstack([points[0], copies]))
        assert together - together[0] == pytest.approx(0, abs=1e-8)
        heights = density.value_and_gradient(np.array([points[0], together[0]]))[0]
        assert heights[1] == pytest.approx(heights[0])


@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_a_mixture_matches_its_conjugate_posterior(method):
    """The clusters are so far apart that each row's is certain."""
    fit = ppl.parse(MIXTURE).given(y=Y).fit(method, seed=1)
    assert not fit.problems
    assert "relabelled along `K`" in str(fit.summary())
    order, counts = np.argsort(fit.mean("mu")), np.array([30, 20, 10])
    precision = counts / 0.25 + 1 / 25
    means = np.add.reduceat(Y, [0, 30, 50]) / 0.25 / precision
    assert (fit.mean("mu")[order] - means) * precision**0.5 == pytest.approx(0, abs=0.15)
    assert fit["mu"].std(axis=(0, 1))[order] == pytest.approx(precision**-0.5, rel=0.1)
    assert fit.mean("share")[order] == pytest.approx((counts + 1) / 63, abs=0.01)
    assert fit.mean("z") == pytest.approx(np.repeat(order, counts), abs=0.01)
    with pytest.raises(ppl.Error, match="equivalent answers"):
        ppl.evidence(fit)


@pytest.mark.parametrize("mean", ["sum(x)", "sqrt(sum(x * x))"], ids=["sum", "shell"])
def test_chains_that_pass_through_every_copy_are_left_alone(mean):
    fit = (
        ppl.parse(f"data y: real = 2\ndim K = 3\nx[K] ~ Normal(0, 1)\ny ~ Normal({mean}, 0.5)")
        .given()
        .fit("nuts", seed=1)
    )
    assert "aligned" not in fit.diagnostics
    assert np.ptp(fit.mean("x")) < 0.2


def test_splits_lead_every_seed_to_the_best_mode():
    random = np.random.default_rng(0)
    rows = random.normal(0, 5, (7, 4))[np.arange(280) % 7] + random.normal(size=(280, 4))
    source = (ROOT / "examples/gaussian_mixture/model.pml").read_text().replace("K = 3", "K = 7")
    density = ppl.parse(source.replace(' from "x*"', "")).given(x=rows).density()

    def heights(align):
        starts = [find_starts(density, Run(seed, 1), 4, scatter=False, align=align) for seed in range(5)]
        return [density.value_and_gradient(each.points)[0].max() for each in starts]

    plain, split = heights(align=False), heights(align=True)
    assert min(plain) + 20 < max(*plain, *split) < min(split) + 2

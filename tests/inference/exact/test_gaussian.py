"""Linear Gaussian models against a Kalman smoother, dense algebra and exact fractions."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.inference.exact import fit as exact
from ppl.inference.exact.gaussian import solve_gaussian
from ppl.inference.protocols import Run
from ppl.passes.closed_forms import coefficients

LEVEL = """
data y: real[T]
data step: real
data noise: real
level[0] ~ Normal(1, 2)
for t in range(1, T) { level[t] ~ Normal(0.2 + level[t - 1], step) }
y ~ Normal(level, noise)
"""
SMOOTH = """
data y: real[T]
level[0] ~ Normal(0, 1); slope[0] ~ Normal(0, 1)
for t in range(1, T) {
  slope[t] ~ Normal(slope[t - 1], 0.1)
  level[t] = level[t - 1] + slope[t - 1]
}
y ~ Normal(level, 2)
"""


def fitted(source, draws=None, **data):
    fit = ppl.parse(source).given(**data).fit(seed=1, **({"draws": draws} if draws else {}))
    assert (fit.method, fit.problems) == ("exact", [])
    return fit


def kalman(y, start, spread, move, drift, shock, look, noise):
    """Means, covariances and log evidence, by the filter and the smoother of Rauch, Tung and Striebel."""
    mean, covariance, evidence, steps = np.array(start, float), np.array(spread, float), 0, []
    move, look = np.array(move, float), np.array(look, float)
    for value in np.reshape(y, (len(y), -1)):
        before = mean, covariance
        if (seen := ~np.isnan(value)).any():
            rows = look[seen]
            total = rows @ covariance @ rows.T + np.array(noise)[seen][:, seen]
            evidence += stats.multivariate_normal.logpdf(value[seen], rows @ mean, total)
            gain = covariance @ rows.T @ np.linalg.inv(total)
            mean, covariance = mean + gain @ (value[seen] - rows @ mean), covariance - gain @ rows @ covariance
        steps.append((before, (mean, covariance)))
        mean, covariance = move @ mean + drift, move @ covariance @ move.T + shock
    smoothed = [steps[-1][1]]
    for (_, (mean, covariance)), ((ahead, doubt), _) in zip(steps[-2::-1], steps[:0:-1], strict=True):
        gain, (later, left) = covariance @ move.T @ np.linalg.inv(doubt), smoothed[-1]
        smoothed.append((mean + gain @ (later - ahead), covariance + gain @ (left - doubt) @ gain.T))
    return *map(np.array, zip(*smoothed[::-1], strict=True)), evidence


def regression(design, y, prior_sd, noise):
    """Mean, covariance and log evidence, in the space of the data."""
    prior = np.diag(np.broadcast_to(np.square(prior_sd), design.shape[1]))
    total = design @ prior @ design.T + np.diag(np.broadcast_to(np.square(noise), len(y)))
    gain = prior @ design.T @ np.linalg.inv(total)
    return gain @ y, prior - gain @ design @ prior, stats.multivariate_normal.logpdf(y, cov=total)


def precisely(matrix, response, sigma):
    """Mean, sd and log evidence of `matrix @ x ~ Normal(response, sigma)`, in 100 digits."""
    with mpmath.workdps(100):
        weights = mpmath.diag([1 / mpmath.mpf(each) for each in sigma])
        a, b = weights * mpmath.matrix(np.array(matrix).tolist()), weights * mpmath.matrix(list(response))
        covariance = (a.T * a) ** -1
        mean = covariance * a.T * b
        volume = mpmath.log(mpmath.det(covariance)) + (a.cols - a.rows) * mpmath.log(2 * mpmath.pi)
        evidence = (volume - mpmath.norm(a * mean - b) ** 2) / 2 - sum(map(mpmath.log, sigma))
        sd = [float(mpmath.sqrt(covariance[i, i])) for i in range(a.cols)]
        return np.array(list(map(float, mean))), np.array(sd), float(evidence)


def assert_drawn_from(draws, mean, covariance):
    """Whitened, they are standard normal and independent, of each other too."""
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    limit = 5 / np.sqrt(len(draws))
    assert np.abs(white.mean(axis=1)).max() < limit
    assert np.abs(np.cov(white) - np.eye(len(mean))).max() < limit * np.sqrt(2)
    assert np.abs((white[:, 1:] * white[:, :-1]).mean(axis=1)).max() < limit


def test_a_local_level_with_empty_cells_is_the_kalman_smoother():
    random = np.random.default_rng(0)
    y = np.where(random.random(150) < 0.2, np.nan, random.normal(size=150).cumsum())
    means, covariances, evidence = kalman(y, [1], [[4]], [[1]], 0.2, [[0.49]], [[1]], [[0.64]])
    fit = fitted(LEVEL, y=y, step=0.7, noise=0.8)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-10)
    np.testing.assert_allclose(fit.mean("level"), means[:, 0], atol=1e-11)
    np.testing.assert_allclose(fit.mean("y"), np.where(np.isnan(y), means[:, 0], y), atol=1e-11)
    np.testing.assert_allclose(fit["level"][0].var(axis=0), covariances[:, 0, 0], rtol=0.1)
    np.testing.assert_allclose(fit["y"][0].var(axis=0), np.isnan(y) * (covariances[:, 0, 0] + 0.64), 0.1, 1e-20)


def test_a_trend_whose_states_are_in_two_arrays():
    source = """
    data y: real[T]
    level[0] ~ Normal(0, 3); slope[0] ~ Normal(0, 1)
    for t in range(1, T) {
      slope[t] ~ Normal(0.9 * slope[t - 1], 0.1)
      expected = level[t - 1] + slope[t - 1]
      level[t] ~ Normal(expected, 0.5)
    }
    y ~ Normal(level, 2)
    """
    y = np.random.default_rng(1).normal(size=400).cumsum()
    move, shock = [[1, 1], [0, 0.9]], np.diag([0.25, 0.01])
    means, _, evidence = kalman(y, [0, 0], np.diag([9, 1]), move, 0, shock, [[1, 0]], [[4]])
    fit = fitted(source, 10, y=y)
    np.testing.assert_allclose(np.transpose([fit.mean("level"), fit.mean("slope")]), means, atol=1e-10)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-9)


@pytest.mark.parametrize("shock", ["Q", "chol=cholesky(Q)", "precision=solve(Q, eye(K))"])
def test_a_vector_state_with_partly_empty_observations(shock):
    source = f"""
    data y: real[T, D]; data F: real[K, K]; data Q: real[K, K]; data H: real[D, K]; data R: real[D, D]
    x[0] ~ MvNormal(zeros(K), eye(K))
    for t in range(1, T) {{ x[t] ~ MvNormal(F @ x[t - 1], {shock}) }}
    for t in T {{ y[t] ~ MvNormal(H @ x[t], R) }}
    """
    random = np.random.default_rng(7)
    y = np.where(random.random((60, 2)) < 0.3, np.nan, random.normal(size=(60, 2)))
    move, look = random.normal(0, 0.5, (3, 3)), random.normal(size=(2, 3))
    shocks, noise = np.cov(random.normal(size=(3, 6))), np.array([[1, 0.6], [0.6, 2]])
    means, covariances, evidence = kalman(y, np.zeros(3), np.eye(3), move, 0, shocks, look, noise)
    fit = fitted(source, y=y, F=move, Q=shocks, H=look, R=noise)
    np.testing.assert_allclose(fit.mean("x"), means, atol=1e-10)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-9)
    assert_drawn_from(fit["x"][0, :, 30], means[30], covariances[30])


@pytest.mark.parametrize(
    "law", ["f ~ MvNormal(0, K + 1e-9 * eye(N)); y ~ Normal(f, 0.3)", "y ~ MvNormal(0, K + (0.09 + 1e-9) * eye(N))"]
)
def test_gaussian_process_regression(law):
    x = np.linspace(0, 5, 80)
    y, seen = np.sin(x), np.arange(80) % 7 > 0
    kernel = 4 * np.exp(-(np.subtract.outer(x, x) ** 2) / 2) + 1e-9 * np.eye(80)
    total = kernel[seen][:, seen] + 0.09 * np.eye(seen.sum())
    fit = fitted(f"data x: real[N]; data y: real[N]\nK = rbf(x, 2, 1)\n{law}", x=x, y=np.where(seen, y, np.nan))
    np.testing.assert_allclose(
        fit.mean("y")[~seen], kernel[~seen][:, seen] @ np.linalg.solve(total, y[seen]), atol=1e-8
    )
    assert fit.log_evidence == pytest.approx(stats.multivariate_normal.logpdf(y[seen], cov=total), abs=1e-7)


@pytest.fixture(params=["written out", "kept"])
def derived_values(request, monkeypatch):
    """Either way of dealing with a recursion. The second is for long ones."""
    if request.param == "kept":
        monkeypatch.setattr(coefficients, "MOST_FILL", 0)
    return request.param


def test_a_smooth_trend_whose_level_has_no_noise(derived_values):
    y = np.random.default_rng(8).normal(size=200).cumsum()
    means, covariances, evidence = kalman(
        y, [0, 0], np.eye(2), [[1, 1], [0, 1]], 0, np.diag([0, 0.01]), [[1, 0]], [[4]]
    )
    fit = fitted(SMOOTH, y=y)
    assert bool(len(linear_part(SMOOTH, y=y).derived)) == (derived_values == "kept")
    np.testing.assert_allclose(np.transpose([fit.mean("level"), fit.mean("slope")]), means, atol=1e-10)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-9)
    np.testing.assert_allclose(np.diff(fit["level"]), fit["slope"][..., :-1], atol=1e-12)
    assert_drawn_from(np.column_stack([fit["level"][0, :, 90], fit["slope"][0, :, 90]]), means[90], covariances[90])


@pytest.mark.parametrize("step", [0.7, 1e-20, 1e6])
def test_a_walk_written_as_a_sum_of_shocks(derived_values, step):
    source = """
    data y: real[T]; data step: real
    z[T] ~ Normal(0, 1)
    level[0] = 1 + 2 * z[0]
    for t in range(1, T) { level[t] = level[t - 1] + 0.2 + step * z[t] }
    y ~ Normal(level, 0.8)
    """
    y = np.random.default_rng(2).normal(size=70).cumsum()
    means, _, evidence = kalman(y, [1], [[4]], [[1]], 0.2, [[step**2]], [[1]], [[0.64]])
    fit = fitted(source, y=y, step=step)
    np.testing.assert_allclose(fit.mean("level"), means[:, 0], atol=1e-8)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-8)


def test_an_autoregression_reads_its_own_empty_cells():
    source = "data y: real[T]\ny[0] ~ Normal(0, 1)\nfor t in range(1, T) { y[t] ~ Normal(0.6 * y[t - 1], 0.8) }"
    y = np.array([0.3, np.nan, np.nan, -1, 0.4, np.nan, 2, np.nan])
    covariance, seen = 0.6 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8))), ~np.isnan(y)
    gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
    fit = fitted(source, y=y)
    np.testing.assert_allclose(fit.mean("y"), gain @ y[seen], atol=1e-13)
    assert fit.log_evidence == pytest.approx(stats.multivariate_normal.logpdf(y[seen], cov=covariance[seen][:, seen]))
    assert_drawn_from(
        fit["y"][0][:, ~seen], (gain @ y[seen])[~seen], (covariance - gain @ covariance[seen])[~seen][:, ~seen]
    )


def test_a_hierarchy_through_gathers_products_and_guards():
    source = """
    data group: Group[N]; data X: real[N, D]; data y: real[N]; data sigma: real[N]; data late: bool[N]
    mu ~ Normal(0, 2)
    effect[Group] ~ Normal(mu, 0.5)
    beta[D] ~ Normal(0, 3)
    line = effect[group] + X @ beta / 2
    for n in N {
      if late[n] { y[n] ~ Normal(line[n] - mu, sigma[n]) }
      else { y[n] ~ Normal(-line[n] if sigma[n] > 1 else line[n], sigma[n]) }
    }
    total = sum(effect) + 1
    square = mu * mu
    """
    random = np.random.default_rng(3)
    group, x, y = np.arange(200) % 50, random.normal(size=(200, 3)), random.normal(size=200)
    sigma, late = random.uniform(0.5, 2, 200), random.random(200) < 0.5
    lines = np.column_stack([np.zeros(200), np.eye(50)[group], x / 2])
    design = np.where((~late & (sigma > 1))[:, None], -lines, lines) - np.outer(late, np.eye(54)[0])
    from_shocks = np.eye(54)
    from_shocks[1:51, 0] = 1
    mean, covariance, evidence = regression(design @ from_shocks, y, [2] + [0.5] * 50 + [3] * 3, sigma)
    mean, covariance = from_shocks @ mean, from_shocks @ covariance @ from_shocks.T
    fit = fitted(source, group=group, X=x, y=y, sigma=sigma, late=late)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-9)
    np.testing.assert_allclose(np.hstack([fit.mean(name) for name in ("mu", "effect", "beta")]), mean, atol=1e-11)
    np.testing.assert_allclose(fit.mean("line"), lines @ mean, atol=1e-11)
    assert fit.mean("total") == pytest.approx(mean[1:51].sum() + 1, abs=1e-10)
    assert fit.mean("square") == pytest.approx(np.mean(fit["mu"] ** 2))
    assert_drawn_from(np.column_stack([fit[name][0] for name in ("mu", "effect", "beta")]), mean, covariance)


def test_a_prediction_has_its_exact_mean_and_leaves_the_evidence_alone():
    source = (
        "data x: real[N]\nmu ~ Normal(0, 2)\nx ~ Normal(mu, 1.5)\nnext ~ Normal(2 * mu, 1)\nwild ~ StudentT(1, mu, 1)"
    )
    x = np.array([2.1, 3.4, 1.9])
    mean, covariance, evidence = regression(np.ones((3, 1)), x, 2, 1.5)
    fit = fitted(source, x=x)
    assert (fit.mean("next"), fit.log_evidence) == pytest.approx((2 * mean[0], evidence), abs=1e-12)
    assert fit["next"].var() == pytest.approx(4 * covariance[0, 0] + 1, rel=0.1)
    assert "wild" not in fit.posterior.means
    assert stats.kstest((fit["wild"] - fit["mu"]).ravel(), "cauchy").pvalue > 1e-3


def test_a_predictor_far_from_zero():
    random = np.random.default_rng(4)
    x = 1e9 + random.normal(size=30)
    y = 3 * (x - 1e9) + random.normal(size=30)
    fit = fitted(
        "data x: real[N]; data y: real[N]\na ~ Normal(0, 1e12); b ~ Normal(0, 10)\ny ~ Normal(a + b * x, 1)", x=x, y=y
    )
    mean, sd, evidence = precisely([*np.eye(2), *np.column_stack([x**0, x])], [0, 0, *y], [1e12, 10] + [1] * 30)
    assert (np.abs([fit.mean("a"), fit.mean("b")] - mean) < 1e-5 * sd).all()
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-5)
    assert fit["b"].std() == pytest.approx(sd[1], rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_scales_from_a_millionth_to_a_million(seed):
    source = LEVEL.replace("step: real", "step: real[T]").replace("noise: real", "noise: real[T]")
    random = np.random.default_rng(seed)
    step, noise = 10.0 ** random.choice([-6, 0, 6], (2, 40))
    y = random.normal(size=40) * noise
    y += 0.2 * np.arange(40)
    matrix = [*(np.eye(40) - np.eye(40, k=-1)), *np.eye(40)]
    mean, sd, evidence = precisely(matrix, [1, *[0.2] * 39, *y], [2, *step[1:], *noise])
    fit = fitted(source.replace("step)", "step[t])"), y=y, step=step, noise=noise)
    assert (np.abs(fit.mean("level") - mean) < 1e-6 * sd).all()
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-7)
    np.testing.assert_allclose(fit["level"][0].std(axis=0), sd, rtol=0.06)


def test_a_tight_link_does_not_swamp_loose_priors():
    source = "data y: real = 3e6\na ~ Normal(0, 1e6)\nb ~ Normal(a, 1e-6)\ny ~ Normal(b, 1e6)"
    fit = fitted(source)
    assert fit.mean("a") == pytest.approx(1.5e6, rel=1e-12)
    assert fit.log_evidence == pytest.approx(stats.norm.logpdf(3e6, 0, 2**0.5 * 1e6), abs=1e-12)


def test_a_model_beyond_a_float_says_so():
    source = "data y: real[N]\na ~ Normal(0, 1e18); b ~ Normal(0, 1e18)\ny ~ Normal(0.1 * a + 0.3 * b, 1)"
    [problem] = ppl.parse(source).given(y=[1, 2, 4]).fit().problems
    assert "rounding may have spoilt" in problem


def test_flat_priors_give_least_squares_and_no_evidence():
    x, y = np.split(np.random.default_rng(5).normal(size=(20, 4)), [3], axis=1)
    fit = fitted("data X: real[N, D]; data y: real[N]\nb[D] ~ Flat()\ny ~ Normal(X @ b, 2)", X=x, y=y[:, 0])
    np.testing.assert_allclose(fit.mean("b"), np.linalg.lstsq(x, y[:, 0])[0])
    assert_drawn_from(fit["b"][0], fit.mean("b"), 4 * np.linalg.inv(x.T @ x))
    assert fit.log_evidence is None


@pytest.mark.parametrize("mean", ["a", "a + b", "a * x + 0.3 * b * x", "a + c * x + b * (x - 1e6)", "a + 0 * b"])
@pytest.mark.parametrize("size", [2, 50_000])
def test_an_improper_posterior_is_an_error(mean, size):
    source = (
        f"data x: real[N]; data y: real[N]\na ~ Flat(); b ~ Flat(); c ~ {'Flat()' if 'c' in mean else 'Normal(0, 1)'}"
    )
    x, y = np.random.default_rng(6).normal(1e6, 1, (2, size))
    with pytest.raises(ppl.ModelError, match="improper-posterior"):
        ppl.parse(f"{source}\ny ~ Normal({mean}, 1)").given(x=x, y=y).fit()


def linear_part(source, **data):
    [part] = ppl.parse(source).given(**data)._views.view("solution", "native").parts
    return part


@pytest.mark.parametrize(
    "source",
    [
        LEVEL,
        SMOOTH,
        "data y: real[T]\ndrift ~ Normal(0, 1); a[0] ~ Normal(0, 1); b[0] ~ Normal(0, 1)\n"
        "for t in range(1, T) { a[t] ~ Normal(a[t - 1] + drift, 1); b[t] ~ Normal(-b[t - 1], 1) }\n"
        "y ~ Normal(a + b, 1)",
        "data y: real[T]\ndim G = T // 50\nmu ~ Normal(0, 1); g[G] ~ Normal(mu, 1)\n"
        "for t in T { e[t] ~ Normal(g[t % G], 1) }\ny ~ Normal(e, 1)",
    ],
    ids=["level", "smooth trend", "two chains and a drift", "three levels"],
)
def test_the_cost_is_linear_in_the_length(source):
    scales = {"step": 1, "noise": 1} if source is LEVEL else {}
    short, long = (linear_part(source, y=np.zeros(size), **scales).plan for size in (10_000, 100_000))
    assert long.operations < 12 * short.operations
    assert long.floats < min(12 * short.floats, 2e7)


def test_the_default_number_of_draws_suits_the_memory(monkeypatch):
    monkeypatch.setattr(exact, "AMPLE_VALUES", 30_000)
    lengths = [fitted(LEVEL, y=np.zeros(size), step=1, noise=1)["level"].shape[1] for size in (5, 100, 1000)]
    assert lengths == [4000, 300, 100]
    with pytest.raises(ppl.Error, match="memory-limit"):
        fitted(LEVEL, 10**13, y=np.zeros(5), step=1, noise=1)


def test_the_seed_fixes_the_draws():
    model = ppl.parse(LEVEL).given(y=[1, 2], step=1, noise=1)
    first, again, other = (model.fit(seed=seed, cores=cores)["level"] for seed, cores in [(1, 1), (1, 2), (2, 1)])
    assert (first == again).all()
    assert (first != other).all()


def test_it_stops_when_asked():
    run = Run(1, 1)
    run.stop.set()
    with pytest.raises(ppl.InferenceError, match="interrupted"):
        solve_gaussian(linear_part(LEVEL, y=[1, 2], step=1, noise=1), 10, np.random.default_rng(0), run)

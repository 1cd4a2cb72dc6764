"""The figures of a summary, and how they print."""

import numpy as np
import pytest
from scipy import stats

from ppl.errors import ModelError, width
from tests.results.doubles import StandIn, fit_of, scalar_fit, school_fit


def cells(fit):
    return str(fit.summary()).splitlines()[4].split()[1:]


def test_rows_are_the_unknowns_the_derived_values_and_the_empty_cells():
    schools = ["Choate", "Deerfield", "Exeter"]
    theta, positive = ([f"{name}[{school}]" for school in schools] for name in ("theta", "positive"))
    assert list(school_fit().summary()) == ["mu", *theta, "count", *positive, "y[Deerfield]"]
    assert list(school_fit().summary(["y.S", "mu"])) == ["y.S[0]", "y.S[1]", "mu"]
    assert school_fit().summary("sigma")["sigma[Exeter]"]["mean"] == 3


def test_figures_of_chains():
    fit = school_fit()
    row, draws = fit.summary()["theta[Exeter]"], fit["theta"][..., 2]
    assert (row["mean"], row["sd"]) == pytest.approx((draws.mean(), draws.std(ddof=1)))
    assert (draws <= row["q5"]).mean() == pytest.approx(0.05)
    assert row["r_hat"] == pytest.approx(1, abs=0.02)


def test_weights_turn_a_grid_into_a_normal():
    grid = np.linspace(-10, 14, 20001)
    weights = stats.norm.pdf(grid, 2, 1.5)
    row = scalar_fit([grid], weights=weights / weights.sum()).summary()["x"]
    low, high = stats.norm.interval(0.9, 2, 1.5)
    assert row == pytest.approx({"mean": 2, "sd": 1.5, "q5": low, "median": 2, "q95": high}, abs=2e-3)


def test_r_hat_is_shown_only_for_markov_chains():
    assert "R-hat" in str(school_fit().summary())
    assert "R-hat" not in str(school_fit(weighted=True).summary())


@pytest.mark.parametrize(
    ("mean", "sd", "shown"),
    [
        (4.4123, 3.3, ["4.4", "3.3"]),
        (0.0123456, 0.00042, ["0.01235", "0.00042"]),
        (123456.789, 0.2, ["123456.79", "0.20"]),
        (5432.1, 250, ["5432", "250"]),
        (6.0221e23, 3.1e21, ["6.022e+23", "3.1e+21"]),
        (1.234e-200, 2e-201, ["1.23e-200", "2.0e-201"]),
        (-1e-9, 2, ["0.0", "2.0"]),
        (0.1, 0, ["0.1", "0"]),
    ],
)
def test_a_row_is_rounded_to_its_own_spread(mean, sd, shown):
    scores = stats.zscore(np.arange(100), ddof=1)
    assert cells(scalar_fit([mean + sd * scores]))[:2] == shown


def test_a_heavy_tail_does_not_round_the_median_away():
    assert cells(scalar_fit([[*np.linspace(0.1, 0.3, 99), 1e12]]))[3] == "0.200"


def test_undefined_and_infinite_values_print():
    assert cells(scalar_fit([[1, np.nan, 2, 3]], is_markov_chain=True)) == ["-"] * 7
    assert cells(scalar_fit([[1, np.inf, 2, 3]]))[:4] == ["inf", "-", "1", "2"]


def test_a_point_estimate_has_one_column():
    assert str(scalar_fit([[1.234567]]).summary()).splitlines()[3:] == ["   estimate", "x    1.2346"]


def test_a_long_array_is_abridged_unless_it_is_named():
    fit = fit_of(StandIn({"w": ("unknown", "real", (10, 9))}), {"w": np.arange(180).reshape(1, 2, 10, 9)})
    assert "... and 82 more of w" in str(fit.summary())
    assert fit.summary()["w[9,7]"]["mean"] == 133
    assert "w[9,8]" in str(fit.summary("w"))


def test_labels_with_commas_keep_their_rows_apart():
    model = StandIn({"w": ("unknown", "real", ("A", "B"))}, {"A": ["a", "a,b"], "B": ["b,c", "c"]})
    assert len(dict(fit_of(model, {"w": np.zeros((1, 2, 2, 2))}).summary())) == 4


def test_labels_and_problems_stay_text():
    summary = school_fit(["<script>", "[red]\x1b[2J", "=1+1\n"], problems=("<b>\x07",)).summary()
    text, page = str(summary), summary._repr_html_()
    assert all(part in text for part in ["theta[<script>]", r"theta[[red]\x1b[2J]", r"=1+1\n", r"problem: <b>\x07"])
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ["<script>", "<b>", "\x1b", "\x07"])


def test_wide_letters_keep_the_columns_straight():
    table = str(school_fit(["東京都", "e\u0301", "x"]).summary()).split("\n\n")[1]
    assert width("東京都e\u0301") == 7
    assert len({width(line) for line in table.splitlines()}) == 1


def test_a_derived_value_that_fails_costs_only_its_own_row():
    def fail(draws):
        raise ModelError("index", "index 7 is out of range")

    model = StandIn({"x": ("unknown", "real", ()), "z": ("derived", "real", ())}, formulas={"z": fail})
    summary = fit_of(model, {"x": [[1, 2]]}).summary()
    assert list(summary) == ["x"]
    assert "`z` could not be computed: index 7" in str(summary)

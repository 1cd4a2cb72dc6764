"""A quick, seeded share of each fuzzer. `PPL_FUZZ_CASES` sets how many cases each runs."""

from dataclasses import replace

import pytest

import ppl
from ppl.api.saved import _rebuild
from ppl.results.netcdf import read
from tests.fuzz.campaign import campaign, case_count
from tests.pages import ROOT


@pytest.mark.parametrize(
    ("fuzzer", "cases", "deep"), [("programs", 400, "given to native code"), ("fits", 150, "read")]
)
def test_every_input_gives_a_result_or_an_error(fuzzer, cases, deep):
    count = case_count(cases)
    stages, faults = campaign(fuzzer, 0, count)
    assert not faults, "\n".join(faults)
    assert stages["tried"] == count
    assert stages[deep] >= count // 100


def test_a_program_with_no_variables_simulates_nothing():
    assert ppl.parse("fn f(a) { return a }").given().simulate(2) == {}


@pytest.mark.parametrize(
    ("observation", "y"),
    [("y ~ Normal(mu, 1)", []), ("y ~ s(mu, N)", []), ("y ~ s(mu, N) with summary=nothing", [1.0])],
)
def test_abc_refuses_where_there_is_nothing_to_compare(observation, y):
    text = """simulator s(mu, n) { x ~ Normal(mu * ones(n), 1); return x }
    fn nothing(x) { return x[:0] }
    data y: real[N]
    mu ~ Normal(0, 1)
    """
    with pytest.raises(ppl.Error):
        ppl.parse(text + observation).given(y=y).fit("abc", seed=1)


@pytest.mark.parametrize(("law", "x"), [("BetaBinomial(2, 1, p)", "0 / 0"), ("Categorical([p, 1 - p])", "log(-p)")])
def test_a_tail_at_what_is_not_a_number_has_no_density(law, x):
    model = ppl.parse(f"p ~ Beta(2, 2); factor log_survival({law}, {x})").given()
    assert model.log_joint({"p": 0.5}) == model.log_joint({"p": 0.5}, target="numpy") == float("-inf")


@pytest.mark.parametrize("text", ["data n: int[N] = [1, round(inf)]", "dim Year = [2019, 2021 ^ 9]"])
def test_an_int_that_no_float_holds_is_refused(text):
    with pytest.raises(ppl.ModelError, match="at most 2\\^53"):
        ppl.parse(text).given()


def test_a_limit_that_is_not_a_number_is_never_met():
    assert ppl.parse("x ~ Normal(0, 1); observe x > 0 / 0").given().log_joint({"x": 1.0}) == float("-inf")


def test_a_saved_fit_whose_program_lacks_one_of_its_names():
    record = read(ROOT / "tests/api/format-1.nc")
    renamed = {name: text.replace("high", "tall") for name, text in record.sources.items()}
    with pytest.raises(ppl.DataError, match="its program has no `high`"):
        _rebuild(replace(record, sources=renamed), None)

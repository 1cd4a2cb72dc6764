"""A quick, seeded share of each fuzzer. `PPL_FUZZ_CASES` sets how many cases each runs."""

import pytest

import ppl
from tests.fuzz.campaign import campaign, case_count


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

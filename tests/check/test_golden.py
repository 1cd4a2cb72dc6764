"""Programs beside their equations, and mistakes beside their messages."""

import pytest

from tests.check.golden import FILES, outcome
from tests.syntax.golden import cases


@pytest.mark.parametrize(("text", "expected"), cases(FILES[0]), ids=lambda text: text[-30:])
def test_valid(text, expected):
    assert outcome(text) == expected
    assert "error:" not in expected


@pytest.mark.parametrize(("text", "expected"), cases(FILES[1]), ids=lambda text: text[-30:])
def test_invalid(text, expected):
    assert outcome(text) == expected
    assert expected.startswith("<program>:")

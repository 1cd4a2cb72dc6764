"""Options that are names or flags."""

import pytest

from ppl.cli.arguments import parse
from ppl.errors import OptionError
from ppl.inference.options import Names, check_names, checked


@pytest.mark.parametrize("given", ["a,b", "a, b", ["a", "b"], ("a", "b", "a"), {"b", "a"}, ["a,b"]])
def test_names_are_a_list(given):
    assert checked("point", given, Names | None) == ["a", "b"]


@pytest.mark.parametrize(("given", "kind"), [(3, Names), ([1], Names), (True, Names), (1, bool), ("yes", bool)])
def test_another_type_is_refused(given, kind):
    with pytest.raises(OptionError, match="`option` must be"):
        checked("option", given, kind)


def test_a_name_that_is_not_allowed_gets_a_hint():
    with pytest.raises(OptionError, match="did you mean `tau`"):
        check_names("point", ["tua"], ["mu", "tau"])


def test_repeated_flags():
    words = ["fit", "m.pml", "--point", "a", "--point", "b,c", "--draws", "1", "--draws", "2", "--ensemble"]
    assert parse(words).options == {"point": ["a", "b,c"], "draws": 2, "ensemble": True}

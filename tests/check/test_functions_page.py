"""The reference of functions is complete."""

import re

from ppl.check.functions.catalogue import BUILTINS
from ppl.check.functions.sites import parameters_of
from ppl.check.laws import OF_A_LAW
from tests.pages import ROOT

PAGE = "docs/functions.md"


def test_it_lists_every_function_with_its_parameters():
    text, listed = (ROOT / PAGE).read_text(encoding="utf-8"), {}
    for name, parameters in re.findall(r"`(?:\w+ ~ )?(\w+)\(([^`]*)\)`", text):
        listed.setdefault(name, set()).update(re.findall(r"\w+", parameters))
    assert {*BUILTINS, *OF_A_LAW, "ode", "gillespie"} <= listed.keys()
    for name, function in BUILTINS.items():
        assert {each.name for each in parameters_of(function)} == listed[name], name

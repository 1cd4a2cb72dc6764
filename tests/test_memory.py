"""The limit on memory, and its setting."""

import pytest

from ppl.errors import Error, OptionError
from ppl.memory import reserve


def test_the_limit_is_in_gigabytes(monkeypatch):
    monkeypatch.setenv("PPL_MEMORY_GB", "0.5")
    reserve(2**29, "it")
    with pytest.raises(Error, match=r"the limit is 0\.5 GB"):
        reserve(2**29 + 1, "it")


@pytest.mark.parametrize("setting", ["8G", "nan", "0", "-1"])
def test_a_bad_setting_is_refused(monkeypatch, setting):
    monkeypatch.setenv("PPL_MEMORY_GB", setting)
    with pytest.raises(OptionError, match=f"PPL_MEMORY_GB .* '{setting}'"):
        reserve(1, "it")

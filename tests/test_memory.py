"""The limit on memory, and its setting."""

import pytest

from ppl.errors import Error, OptionError
from ppl.memory import machine_memory, reserve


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


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/memory.max": "4096\n", "job/step/memory.max": "max\n"}),
        ("4:memory:/host/box\n3:cpu:/", {"memory/memory.limit_in_bytes": "4096\n"}),
    ],
)
def test_a_container_s_share_is_the_machine_s_memory(tmp_path, membership, files):
    assert machine_memory(tmp_path / "elsewhere") > 2**28
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine_memory(tmp_path) == 4096

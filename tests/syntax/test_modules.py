"""Imports, from a dictionary and from a folder."""

import pytest

from ppl.errors import ModelError
from ppl.syntax.modules import folder_reader, load


def test_each_module_comes_once_with_the_main_one_first():
    files = {
        "m.pml": 'import "lib/a.pml"\nimport "./b.pml"\nx = 1',
        "lib/a.pml": 'import "../b.pml"\nimport "c.pml"\nfn f() { return 1 }',
        "b.pml": 'import "lib/a.pml"\nimport "m.pml"\nextern fn g() -> real',
        "lib/c.pml": "simulator s() { return 1 }",
    }
    assert [module.source.name for module in load("m.pml", files.__getitem__)] == list(files)


def test_a_backslash_parts_folders_on_every_system():
    files = {"m.pml": r'import "lib\\a.pml"', "lib/a.pml": 'import "b.pml"', "lib/b.pml": ""}
    assert [module.source.name for module in load("m.pml", files.__getitem__)] == list(files)


def test_absent_key_is_a_missing_file():
    with pytest.raises(ModelError, match=r"there is no file `m\.pml`"):
        load("m.pml", {}.__getitem__)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    (folder / "lib").mkdir(parents=True)
    (tmp_path / "outside.pml").write_text("")
    (folder / "link.pml").symlink_to(tmp_path / "outside.pml")
    (folder / "loop.pml").symlink_to(folder / "loop.pml")
    (folder / "latin.pml").write_bytes(b"# caf\xe9")
    (folder / "huge.pml").write_text("#" * 1_000_001)
    (folder / "draws.pml").write_text("x ~ Normal(0, 1)")
    return folder


@pytest.mark.parametrize(
    ("path", "code", "place"),
    [
        ("../outside.pml", "import-outside", "m.pml:2:1"),
        ("lib/../../outside.pml", "import-outside", "m.pml:2:1"),
        ("{folder}/draws.pml", "import-outside", "m.pml:2:1"),
        ("C:/model/draws.pml", "import-outside", "m.pml:2:1"),
        ("link.pml", "import-outside", "m.pml:2:1"),
        ("absent.pml", "unreadable-program", "m.pml:2:1"),
        ("latin.pml", "unreadable-program", "m.pml:2:1"),
        ("loop.pml", "unreadable-program", "m.pml:2:1"),
        ("lib", "unreadable-program", "m.pml:2:1"),
        ("a\0b", "unreadable-program", "m.pml:2:1"),
        ("huge.pml", "program-too-large", "m.pml:2:1"),
        ("draws.pml", "import-content", "draws.pml:1:1"),
    ],
)
def test_bad_import(folder, path, code, place):
    (folder / "m.pml").write_text(f'\nimport "{path.format(folder=folder.as_posix())}"')
    with pytest.raises(ModelError) as caught:
        load("m.pml", folder_reader(folder))
    assert (caught.value.code, str(caught.value.place)) == (code, place)


def test_folder_may_itself_be_a_link(folder, tmp_path):
    (tmp_path / "alias").symlink_to(folder)
    assert len(load("draws.pml", folder_reader(tmp_path / "alias"))[0].body) == 1

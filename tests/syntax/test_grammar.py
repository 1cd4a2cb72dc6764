"""The cache of the parser's tables only ever saves time."""

from ppl.syntax.grammar import grammar

fresh_grammar = grammar.__wrapped__


def test_tables_are_kept_and_a_damaged_file_is_replaced(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PPL_CACHE", str(tmp_path / "cache"))
    expected = fresh_grammar().parse("x = 1")
    (tables,) = (tmp_path / "cache").iterdir()
    tables.write_bytes(tables.read_bytes()[:1000])
    assert fresh_grammar().parse("x = 1") == expected
    cached = fresh_grammar()
    assert cached.source_path == "<deserialized>"
    assert cached.parse("x = 1") == expected
    assert capfd.readouterr() == ("", "")


def test_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PPL_CACHE", str(tmp_path / "file" / "cache"))
    assert fresh_grammar().parse("x = 1").children[0].data == "assign"

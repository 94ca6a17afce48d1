import pytest

from zluda_py.ptx_parser import ast, tables


@pytest.fixture
def made(monkeypatch, tmp_path):
    """Grows each time that the tables are made."""
    calls, make = [], tables._make
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tables, "_make", lambda: calls.append(1) or make())
    return calls


def test_the_build_has_made_them(made):
    assert isinstance(tables.load().parse(".entry k() { ret; }", "item"), ast.Function)
    assert not made


def test_those_of_a_changed_grammar_are_made_once(made, monkeypatch, tmp_path):
    (tmp_path / "changed").write_text(tables.GRAMMAR.read_text().replace("_PRAGMA: /\\.", "_PRAGMA: /\\.my_"))
    monkeypatch.setattr(tables, "GRAMMAR", tmp_path / "changed")
    for _ in range(2):
        assert tables.load().parse('.entry k() { .my_pragma "x"; }', "item").name == "k"
    assert len(made) == 1


def test_those_of_another_lark_are_not_used(made, monkeypatch):
    monkeypatch.setattr(tables.lark, "__version__", "99")
    tables.load()
    assert len(made) == 1

"""Lark's tables for the grammar. Making them takes longer than all else in a first start, so they are kept.

The build makes them. The cache serves if Lark or the grammar has changed since.
"""

import contextlib
import hashlib
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lark

from zluda_py import cache, config
from zluda_py.ptx_parser.builder import TreeBuilder

GRAMMAR = Path(__file__).with_name("ptx.lark")
BUILT = config.NATIVE_LIBRARIES / "ptx_parser" / "tables"


class Callbacks:
    """Lark hands a rule's children over as one list; the builder's methods take them as arguments."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        method = getattr(TreeBuilder(), rule)
        return lambda children: method(*children)


def load() -> lark.Lark:
    stamp = _stamp()
    tables = _built(stamp) or cache.get(stamp)
    if tables is None:
        cache.put(stamp, tables := _make())
    return lark.Lark.load(io.BytesIO(tables))


def build() -> None:
    if not _built(stamp := _stamp()):
        BUILT.parent.mkdir(parents=True, exist_ok=True)
        draft = BUILT.with_suffix(".draft")
        draft.write_bytes(stamp.encode() + _make())
        draft.replace(BUILT)


def _stamp() -> str:
    """Changes with all that the tables depend on. This file holds Lark's options."""
    sources = GRAMMAR.read_bytes() + Path(__file__).read_bytes()
    return f"lark {lark.__version__} {hashlib.sha256(sources).hexdigest()}\n"


def _built(stamp: str) -> bytes | None:
    with contextlib.suppress(OSError), BUILT.open("rb") as file:
        if file.readline() == stamp.encode():
            return file.read()
    return None


def _make() -> bytes:
    parser = lark.Lark(
        GRAMMAR.read_text("utf-8"),
        parser="lalr",
        start=["program", "item"],
        transformer=Callbacks(),
        g_regex_flags=re.ASCII,
    )
    parser.save(tables := io.BytesIO())
    return tables.getvalue()

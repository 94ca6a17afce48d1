"""Finds a module's top-level items without parsing them: their names, and where each starts and ends."""

import ctypes
import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from zluda_py import config
from zluda_py.errors import InvalidPtx
from zluda_py.ptx_parser.ast import Header
from zluda_py.ptx_parser.constants import integer_of
from zluda_py.ptx_parser.rules import numbered_names


class Entry(NamedTuple):
    kind: str  # entry, func, alias, file, or a variable's state space
    name: str
    start: int
    end: int
    is_definition: bool = True
    linkage: str | None = None
    detail: str = ""  # an alias's aliasee, or a file's quoted name


class Unrecognized(Exception):
    """What starts at this offset is not PTX. The grammar can say why."""

    def __init__(self, start: int) -> None:
        self.start = start


# The patterns below use these names, and a space for any blanks and comments. A piece may use later ones.
_PIECES = {
    "LINKAGE": r"\.(?P<linkage>visible|extern|weak|common)\b",
    "PRAGMA": r"\.pragma\b STRING(?: , STRING)* ;",
    "QUALIFIER": r"(?:\.align\b NUMBER|\.attribute PARENTHESES)",
    "PARENTHESES": r"\((?>(?:[^()/]++|COMMENT|/|\([^()]*+\))*)\)",
    " ": r"(?>(?:\s++|COMMENT)*)",
    "COMMENT": r"#(?:line)?[ \t]+\d[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/",
    "STRING": r'"[^"\n]*"',
    "NAME": r"(?:[A-Za-z_][\w$]*+|[$%][\w$]++)",
    "NUMBER": r"(?:\d\w*+|WARP_SZ\b)",
}


def _pattern(text: str) -> re.Pattern[bytes]:
    for name, piece in _PIECES.items():
        text = text.replace(name, piece)
    return re.compile(text.encode())


_BLANKS = _pattern(" ")
_DECLARATOR = _pattern(" (NAME)(?: < (NUMBER) >)?")
_VERSION = _pattern(r" \.version\b (\d{1,9})\.(\d{1,9})\b")
_TARGET = _pattern(r" (?:\.target\b|,) (NAME)")
_ADDRESS_SIZE = _pattern(r" \.address_size\b (NUMBER)")

_FUNCTION = _pattern(
    r"(?:LINKAGE )?\.(?P<kind>entry|func)\b(?: \.attribute PARENTHESES)?(?: PARENTHESES)? (?P<name>NAME)"
    r"(?: PARENTHESES)?(?>(?: (?:PRAGMA|\.\w++|NUMBER|STRING|,))*) (?P<opener>[{;])"
)
_VARIABLES = _pattern(
    r"(?:LINKAGE )?(?:QUALIFIER )*\.(?P<kind>global|const|shared|local|tex|reg|param)\b"
    r"(?>(?: (?:QUALIFIER|\.\w++))+)"
)
_ALIAS = _pattern(r"\.alias\b (NAME) , (NAME) ;")
_FILE = _pattern(r"\.file\b (\d{1,9}) (STRING)(?: , NUMBER)*")
_NAMELESS = _pattern(
    r"PRAGMA|@@DWARF\b[^\n]*|\.nv_intermediate_source_section \{"
    r"(?>(?: \.code_block \{[^{}]*?\.source_begin\b(?s:.*?)\.source_end\b \})*) \}"
)
_SECTION = _pattern(r"\.section\b \.\w++ \{")
_UP_TO_SEPARATOR = _pattern(r'(?:[^{},;/".]++|COMMENT|/(?!\*)|\.(?![a-z]{3}))*')


def read_header(data: bytes) -> tuple[Header, int]:
    """The module's header, and the offset after it."""
    if not (version := _VERSION.match(data)):
        raise Unrecognized(0)
    offset, target = version.end(), []
    while name := _TARGET.match(data, offset):
        offset = name.end()
        target.append(name[1].decode())
    size = _ADDRESS_SIZE.match(data, offset)
    if not target or (size and size[1] not in (b"32", b"64")):
        raise Unrecognized(0)
    header = Header((int(version[1]), int(version[2])), tuple(target), int(size[1]) if size else 64)
    return header, size.end() if size else offset


def find_entries(data: bytes, offset: int) -> Iterator[Entry]:
    while (start := _skip(_BLANKS, data, offset)) < len(data):
        if found := _FUNCTION.match(data, start):
            has_body = found["opener"] == b"{"
            offset = _after_closing_brace(data, found.end(), start) if has_body else found.end()
            yield Entry(
                found["kind"].decode(), found["name"].decode(), start, offset, has_body, _linkage(found)
            )
        elif found := _VARIABLES.match(data, start):
            names, offset = _declared_names(data, found.end(), start)
            linkage = _linkage(found)
            for name in names:
                yield Entry(found["kind"].decode(), name, start, offset, linkage != "extern", linkage)
        elif found := _ALIAS.match(data, start) or _FILE.match(data, start):
            offset = found.end()
            kind = "alias" if found.re is _ALIAS else "file"
            yield Entry(kind, found[1].decode(), start, offset, detail=found[2].decode(errors="replace"))
        elif found := _SECTION.match(data, start):
            offset = _after_closing_brace(data, found.end(), start)
        elif found := _NAMELESS.match(data, start):
            offset = found.end()
        else:
            raise Unrecognized(start)


def _linkage(found: re.Match[bytes]) -> str | None:
    return found["linkage"].decode() if found["linkage"] else None


def _skip(pattern: re.Pattern[bytes], data: bytes, offset: int) -> int:
    found = pattern.match(data, offset)
    return found.end() if found else offset


def _after_closing_brace(data: bytes, offset: int, item_start: int) -> int:
    if end := _brace_finder()(data, len(data), offset):
        return end
    raise Unrecognized(item_start)


@functools.cache
def _brace_finder() -> Callable[[bytes, int, int], int]:
    library = ctypes.PyDLL(str(config.NATIVE_LIBRARIES / "ptx_parser/libzluda_py_braces.so"))
    finder = library.after_closing_brace
    finder.restype, finder.argtypes = ctypes.c_size_t, (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t)
    return finder


def _declared_names(data: bytes, offset: int, item_start: int) -> tuple[list[str], int]:
    """The names in `a[2] = {1, 2}, b;`, and the offset after the semicolon."""
    names: list[str] = []
    while name := _DECLARATOR.match(data, offset):
        try:
            prefix = name[1].decode()
            names += numbered_names(prefix, integer_of(name[2].decode())) if name[2] else [prefix]
        except (InvalidPtx, ValueError):
            break
        offset = _skip(_UP_TO_SEPARATOR, data, name.end())
        if data.startswith(b"{", offset):
            offset = _skip(_BLANKS, data, _after_closing_brace(data, offset + 1, item_start))
        if data.startswith(b";", offset):
            return names, offset + 1
        if not data.startswith(b",", offset):
            break
        offset += 1
    raise Unrecognized(item_start)

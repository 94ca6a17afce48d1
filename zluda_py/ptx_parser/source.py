"""PTX text, kept as bytes so that a large module is never decoded or copied whole."""

import codecs
from functools import cached_property
from itertools import accumulate

from zluda_py.errors import Position

_CHUNK_SIZE = 1 << 16


class Source:
    def __init__(self, text: str | bytes) -> None:
        data = text.encode(errors="replace") if isinstance(text, str) else bytes(text)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode("utf-16", errors="replace").encode()
        if b"\n" not in data:  # lines that end in CR alone, which a comment would otherwise run over
            data = data.replace(b"\r", b"\n")
        self.data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")

    def text(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def position(self, offset: int) -> Position:
        chunk = offset // _CHUNK_SIZE
        line = self._line_at_chunk[chunk] + self.data.count(b"\n", chunk * _CHUNK_SIZE, offset)
        return Position(line, len(self.text(self.data.rfind(b"\n", 0, offset) + 1, offset)) + 1)

    @cached_property
    def _line_at_chunk(self) -> list[int]:
        starts = range(0, len(self.data), _CHUNK_SIZE)
        return list(accumulate((self.data.count(b"\n", at, at + _CHUNK_SIZE) for at in starts), initial=1))

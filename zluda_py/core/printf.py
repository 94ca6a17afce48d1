"""Formats a kernel's printf with the host's C library, as CUDA does.

That library sees one conversion at a time, rebuilt from checked parts, so no format can make it touch memory.
"""

import ctypes
import re
import struct

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?(?P<length>[hlLjzt]*)(?P<kind>.?)",
    re.DOTALL,
)
_WIDEST_FIELD = 1 << 16
_STDERR = 2

_libc = ctypes.CDLL(None)


class _Record:
    """Reads a record's items in order. One that was cut short yields zeros."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def text(self) -> bytes:
        text = self._data[self._offset :].partition(b"\0")[0]
        self._offset += len(text) // 8 * 8 + 8
        return text

    def word(self) -> int:
        self._offset += 8
        return int.from_bytes(self._data[self._offset - 8 : self._offset], "little")

    def field(self, digits: bytes) -> int:
        """A width or a precision."""
        return ctypes.c_int(self.word()).value if digits == b"*" else int(digits.lstrip(b"0")[:10] or 0)


def render(data: bytes) -> bytes:
    """The text of a record: a format, then its arguments. What is no conversion is printed as it stands."""
    record = _Record(data)
    return _CONVERSION.sub(lambda conversion: _convert(conversion, record), record.text())


def write(stream: int, text: bytes) -> None:
    """Goes through C's own buffer, to stay in order with what the program has printed."""
    _libc.fwrite(text, ctypes.c_size_t(1), ctypes.c_size_t(len(text)), _file(stream))


def flush() -> None:
    for stream in (1, _STDERR):
        _libc.fflush(_file(stream))


def _file(stream: int) -> ctypes.c_void_p:
    return ctypes.c_void_p.in_dll(_libc, "stderr" if stream == _STDERR else "stdout")


def _convert(conversion: re.Match[bytes], record: _Record) -> bytes:
    flags, width_digits, precision_digits, length, kind = conversion.groups()
    width = record.field(width_digits)
    precision = -1 if precision_digits is None else record.field(precision_digits)
    if kind == b"%":
        return kind

    argument: object
    if kind == b"s":
        length, argument = b"", record.text()
    elif kind and kind in b"diouxX":
        is_wide = length not in (b"", b"h", b"hh")
        length, argument = b"ll" if is_wide else length, ctypes.c_uint64(record.word())
    elif kind in (b"c", b"p"):
        length, argument = b"", ctypes.c_uint64(record.word())
    elif kind and kind in b"aAeEfFgG":
        length, argument = b"", ctypes.c_double(*struct.unpack("d", struct.pack("Q", record.word())))
    else:
        record.word()
        return b"" if kind == b"n" else conversion[0]

    if max(abs(width), precision) > _WIDEST_FIELD:
        return conversion[0]
    arguments = (b"%" + flags + b"*.*" + length + kind, width, precision, argument)
    size = _libc.snprintf(None, ctypes.c_size_t(0), *arguments)
    text = ctypes.create_string_buffer(size + 1)
    _libc.snprintf(text, ctypes.c_size_t(size + 1), *arguments)
    return text.raw[:size]

"""The numbers that name the formats of arrays and of their views."""

from enum import IntEnum

from zluda_py.core.arrays import Format
from zluda_py.descriptors import Encoding
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

CHANNEL_COUNTS = (1, 2, 4)


class ArrayFormat(IntEnum):
    UNSIGNED_INT8 = 0x01
    UNSIGNED_INT16 = 0x02
    UNSIGNED_INT32 = 0x03
    SIGNED_INT8 = 0x08
    SIGNED_INT16 = 0x09
    SIGNED_INT32 = 0x0A
    HALF = 0x10
    FLOAT = 0x20
    UNORM_INT8X1 = 0xC0  # the first of NORMALIZED_FORMATS


def _with_each_count(*channels: tuple[Encoding, int]) -> list[Format]:
    return [Format(encoding, bits, count) for encoding, bits in channels for count in CHANNEL_COUNTS]


_CHANNELS: dict[int, tuple[Encoding, int]] = {
    ArrayFormat.UNSIGNED_INT8: (Encoding.UNSIGNED, 8),
    ArrayFormat.UNSIGNED_INT16: (Encoding.UNSIGNED, 16),
    ArrayFormat.UNSIGNED_INT32: (Encoding.UNSIGNED, 32),
    ArrayFormat.SIGNED_INT8: (Encoding.SIGNED, 8),
    ArrayFormat.SIGNED_INT16: (Encoding.SIGNED, 16),
    ArrayFormat.SIGNED_INT32: (Encoding.SIGNED, 32),
    ArrayFormat.HALF: (Encoding.FLOAT, 16),
    ArrayFormat.FLOAT: (Encoding.FLOAT, 32),
}
# Both APIs number these, and the views, in this order.
NORMALIZED_FORMATS = _with_each_count(
    *((e, bits) for e in (Encoding.UNORM, Encoding.SNORM) for bits in (8, 16))
)
VIEW_FORMATS = [
    None,
    *_with_each_count(*((e, bits) for bits in (8, 16, 32) for e in (Encoding.UNSIGNED, Encoding.SIGNED))),
    *_with_each_count((Encoding.FLOAT, 16), (Encoding.FLOAT, 32)),
]
CODES = {format: code for code, channel in _CHANNELS.items() for format in _with_each_count(channel)} | {
    format: code for code, format in enumerate(NORMALIZED_FORMATS, ArrayFormat.UNORM_INT8X1)
}
_FORMATS = {(code, format.channels): format for format, code in CODES.items()}
_PACKED_CODES = range(0x50, 0xB6)
_COMPRESSED_VIEWS = range(len(VIEW_FORMATS), 0x23)


def refuse_packed_format() -> CudaError:
    return CudaError(Status.NOT_SUPPORTED, "compressed, packed and video formats are not supported")


def format_of(code: int, channels: int) -> Format:
    if code in _PACKED_CODES:
        raise refuse_packed_format()
    require((code, channels) in _FORMATS)
    return _FORMATS[code, channels]


def view_format_of(code: int) -> Format | None:
    if code in _COMPRESSED_VIEWS:
        raise refuse_packed_format()
    require(code < len(VIEW_FORMATS))
    return VIEW_FORMATS[code]

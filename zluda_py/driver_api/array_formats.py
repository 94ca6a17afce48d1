"""The numbers that name the formats of arrays and of their views."""

from enum import IntEnum

from zluda_py.core.arrays import Format, Planes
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
    P010 = 0x9F
    P016 = 0xA1
    NV16 = 0xA2
    P210 = 0xA3
    P216 = 0xA4
    NV12 = 0xB0
    Y444_PLANAR8 = 0xB2
    Y444_PLANAR10 = 0xB3
    YUV444_8bit_SemiPlanar = 0xB4
    YUV444_16bit_SemiPlanar = 0xB5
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

_420, _422, _444 = (2, 2), (2, 1), (1, 1)
# Bits, colour planes and subsampling. Since CUDA 13.0 both APIs have gained numbers for these, in this order.
PLANAR_LAYOUTS = [
    (bits, planes, each) for planes in (1, 2) for each in (_420, _422, _444) for bits in (8, 16)
]
_FIRST_LAYOUT_CODE = 0x53
_LAYOUTS = dict(enumerate(PLANAR_LAYOUTS, _FIRST_LAYOUT_CODE)) | {
    ArrayFormat.NV12: (8, 1, _420),
    ArrayFormat.P010: (16, 1, _420),
    ArrayFormat.P016: (16, 1, _420),
    ArrayFormat.NV16: (8, 1, _422),
    ArrayFormat.P210: (16, 1, _422),
    ArrayFormat.P216: (16, 1, _422),
    ArrayFormat.YUV444_8bit_SemiPlanar: (8, 1, _444),
    ArrayFormat.YUV444_16bit_SemiPlanar: (16, 1, _444),
    ArrayFormat.Y444_PLANAR8: (8, 2, _444),
    ArrayFormat.Y444_PLANAR10: (16, 2, _444),
}
PLANAR_FORMATS = {
    code: Format(Encoding.UNSIGNED, bits, 3, Planes(code, planes, subsampling))
    for code, (bits, planes, subsampling) in _LAYOUTS.items()
}
_PACKED_CODES = range(0x50, 0xB6)
_COMPRESSED_VIEWS = range(len(VIEW_FORMATS), 0x23)


def refuse_packed_format() -> CudaError:
    return CudaError(Status.NOT_SUPPORTED, "compressed and packed formats are not supported")


def code_of(format: Format) -> int:
    return format.planes.code if format.planes else CODES[format]


def array_format_of(code: int, channels: int) -> Format:
    """Only an array can be planar."""
    if planar := PLANAR_FORMATS.get(code):
        require(channels == planar.channels)
        return planar
    return format_of(code, channels)


def format_of(code: int, channels: int) -> Format:
    require(code not in PLANAR_FORMATS)
    if code in _PACKED_CODES:
        raise refuse_packed_format()
    require((code, channels) in _FORMATS)
    return _FORMATS[code, channels]


def view_format_of(code: int) -> Format | None:
    if code in _COMPRESSED_VIEWS:
        raise refuse_packed_format()
    require(code < len(VIEW_FORMATS))
    return VIEW_FORMATS[code]

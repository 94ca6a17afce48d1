"""What a texture or surface object points at in device memory. The host writes it and kernels read it.

A descriptor is a `Header`, then a `Level` for each mipmap level, and for sRGB a table of the 256 decoded
values. Every field is 4 bytes, apart from a level's address.
"""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple


class Tag(IntEnum):
    """Values that other memory is unlikely to start with."""

    TEXTURE = 0x7E8D_E5C1
    SURFACE = 0x5F8D_E5C1


class Encoding(IntEnum):
    """What a channel's bits mean. All from FLOAT on are read as floats."""

    UNSIGNED = 0
    SIGNED = 1
    FLOAT = 2
    UNORM = 3
    SNORM = 4
    SRGB = 5


class AddressMode(IntEnum):
    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class Header(NamedTuple):
    tag: int
    encoding: int
    bits: int  # of one channel
    channels: int
    array_size: int  # layers, or whole cubemaps; 0 unless layered
    num_mipmap_levels: int  # 0 unless mipmapped
    channel_data_type: int
    channel_order: int
    normalized_coords: int
    filter_mode: int  # 1 for linear, here and below
    mipmap_filter_mode: int
    seamless: int
    mode_0: int
    mode_1: int
    mode_2: int
    level_bias: float
    min_level: float  # both clamps lie within the levels that exist
    max_level: float
    border_0: int  # the bits of the result
    border_1: int
    border_2: int
    border_3: int


class Level(NamedTuple):
    """Rows `pitch` bytes apart, in slices of `height` rows. Layers and cube faces are slices."""

    width: int
    height: int
    depth: int
    pitch: int
    address: int


_HEADER = struct.Struct("<" + "".join("f" if t is float else "I" for t in Header.__annotations__.values()))
_LEVEL = struct.Struct("<4IQ")
_MOST_LEVELS = 16

LEVEL_SIZE = _LEVEL.size
LEVELS_OFFSET = _HEADER.size
SRGB_OFFSET = LEVELS_OFFSET + _MOST_LEVELS * LEVEL_SIZE
SIZE = SRGB_OFFSET + 256 * 4


def pack(header: Header, levels: Sequence[Level]) -> bytes:
    packed = _HEADER.pack(*header) + b"".join(_LEVEL.pack(*level) for level in levels)
    if header.encoding != Encoding.SRGB:
        return packed
    return packed.ljust(SRGB_OFFSET, b"\0") + struct.pack("<256f", *(_from_srgb(n / 255) for n in range(256)))


def _from_srgb(encoded: float) -> float:
    return encoded / 12.92 if encoded <= 0.04045 else float(((encoded + 0.055) / 1.055) ** 2.4)

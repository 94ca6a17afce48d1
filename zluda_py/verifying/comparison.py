"""Compares two results in one buffer. docs/verify.md states the rules."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zluda_py.verifying.protocol import Difference

Bytes = NDArray[np.uint8]
Array = NDArray[Any]


class Piece(NamedTuple):
    offset: int
    before: Bytes
    first: Bytes
    second: Bytes


class _Format(NamedTuple):
    name: str
    size: int
    fraction_bits: int  # 0 for plain bits

    def bits(self, data: Bytes) -> Array:
        """An odd end is padded with zeros."""
        return (np.pad(data, (0, spare)) if (spare := -len(data) % self.size) else data).view(
            f"<u{self.size}"
        )

    def values(self, bits: Array) -> Array:
        floats = (
            (bits.astype("<u4") << 16).view("<f4") if self.name == "bf16" else bits.view(f"<f{self.size}")
        )
        return np.asarray(floats, np.float64)

    @property
    def _unsigned(self) -> int:
        return (1 << 8 * self.size - 1) - 1

    def _magnitudes(self, bits: Array) -> Array:
        return np.asarray(bits & bits.dtype.type(self._unsigned))

    def is_subnormal(self, bits: Array) -> Array:
        """Small integers look so. In 16 bits, real results are often this small too."""
        if self.size == 2:
            return np.zeros(len(bits), bool)
        magnitudes = self._magnitudes(bits)
        return np.asarray((magnitudes > 0) & (magnitudes < 1 << self.fraction_bits))

    def is_usual_nan(self, bits: Array) -> Array:
        """NVIDIA's, or that of x86 and AMD. Small negative integers look like other NaNs."""
        quiet = self._unsigned >> self.fraction_bits - 1 << self.fraction_bits - 1
        return np.asarray((bits == bits.dtype.type(self._unsigned)) | (self._magnitudes(bits) == quiet))

    def allowance(self, tolerance: float) -> float:
        """f64 gets as many units in the last place as f32, and a 16-bit type at least two."""
        if self.size == 2:
            return max(tolerance, 2.0 ** (1 - self.fraction_bits))
        return tolerance * 2.0 ** (23 - self.fraction_bits)

    def show(self, bits: Array) -> str:
        digits = f"0x{int(bits[0]):0{2 * self.size}x}"
        return (
            f"{self.values(bits)[0]:.{17 if self.size == 8 else 9}g} ({digits})"
            if self.fraction_bits
            else digits
        )


_WORDS = _Format("32-bit words", 4, 0)
_FLOATS = {
    each.name: each
    for each in (_Format("f32", 4, 23), _Format("f64", 8, 52), _Format("f16", 2, 10), _Format("bf16", 2, 7))
}


def compare(region: int, pieces: list[Piece], floats: tuple[str, ...], tolerance: float) -> Difference | None:
    """None if the buffer agrees when all of it is read as one of these types."""
    found = []
    floats = () if _holds_small_integers(pieces) else floats
    with np.errstate(all="ignore"):
        for format in [_FLOATS[name] for name in floats] or [_WORDS]:
            if not (difference := _compare_as(format, region, pieces, tolerance)):
                return None
            found.append((difference.elements * format.size, difference))
    return min(found, key=lambda each: each[0])[1]


def _holds_small_integers(pieces: list[Piece]) -> bool:
    """Indices and counts, whose lower halves would pass for 16-bit floats."""
    for piece in pieces:
        before = _WORDS.bits(piece.before)
        for after in map(_WORDS.bits, (piece.first, piece.second)):
            if (after[after != before] + np.uint32(1 << 23) >= 1 << 24).any():
                return False
    return True


def _compare_as(format: _Format, region: int, pieces: list[Piece], tolerance: float) -> Difference | None:
    is_exact = not (format.fraction_bits and tolerance)
    scale = 0.0 if is_exact else _usual_magnitude(format, pieces)
    difference, elements = None, 0
    for piece in pieces:
        first, second = format.bits(piece.first), format.bits(piece.second)
        places = np.flatnonzero(first != second)
        if not is_exact:
            places = places[~_are_close(format, first[places], second[places], tolerance, scale)]
        elements += len(places)
        if len(places) and not difference:
            shown = format.show(first[places[:1]]), format.show(second[places[:1]])
            difference = Difference(
                region, piece.offset + int(places[0]) * format.size, 0, format.name, *shown
            )
    return difference and difference._replace(elements=elements)


def _are_close(format: _Format, first: Array, second: Array, tolerance: float, scale: float) -> Array:
    a, b = format.values(first), format.values(second)
    near = np.abs(a - b) <= format.allowance(tolerance) * np.maximum(np.maximum(abs(a), abs(b)), scale)
    near &= np.isfinite(a) & np.isfinite(b) & ~format.is_subnormal(first) & ~format.is_subnormal(second)
    return np.asarray(near | (format.is_usual_nan(first) & format.is_usual_nan(second)))


def _usual_magnitude(format: _Format, pieces: list[Piece]) -> float:
    """A sum that cancels has an error of its terms' size, for which the other results stand."""
    parts = []
    for piece in pieces:
        before, first, second = map(format.bits, piece[1:])
        changed = (first != before) | (second != before)
        # The smaller, so that one device's wild results excuse nothing.
        smaller = np.minimum(abs(format.values(first[changed])), abs(format.values(second[changed])))
        parts.append(smaller[np.isfinite(smaller)])
    magnitudes = np.concatenate(parts)
    return float(np.quantile(magnitudes, 0.5, method="lower")) if len(magnitudes) else 0.0

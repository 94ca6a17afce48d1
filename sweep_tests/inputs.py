"""Operands to sweep: all of them up to 16 bits in total, or else crossed edges and seeded random ones."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweep_tests.formats import FORMATS, Column, Format, element, join, lane_count, limits, ones, width, wrap
from sweep_tests.oracle.approximate import BATCH


class Size(NamedTuple):
    crossed: int  # at most this many combinations of edges; the later edges of each type give way
    random: int


class _Random:
    """Uses only the raw stream, which is the same in every release of numpy."""

    def __init__(self, seed: str, count: int) -> None:
        self._stream, self._count = np.random.PCG64(zlib.crc32(seed.encode())), count

    def bits(self, count: int) -> Column:
        return self._stream.random_raw(self._count) >> (64 - count)

    def between(self, low: int, high: int) -> Column:
        return (self.bits(32) % (high - low + 1)).astype(np.int64) + low

    def one_of(self, *choices: Column | float) -> Column:
        return np.choose(self.between(0, len(choices) - 1), np.broadcast_arrays(*choices))

    def pattern(self, count: int) -> Column:
        """Random bits, often ending in a run of zeros or ones, so that rounding anywhere meets ties."""
        run = self.between(0, count).astype(np.uint64)
        cut = self.bits(count) >> run << run
        return self.one_of(self.bits(count), cut, cut, cut - 1, cut + 1) & ones(count)


def _integer_edges(bits: int) -> list[int]:
    top = 1 << (bits - 1)
    edges = [
        0,
        1,
        -1,
        top,
        top - 1,
        bits,
        bits - 1,
        2,
        -2,
        top + 1,
        bits + 1,
        0x80FF7F01,
        0x7FFF8000,
        0x80007FFF,
    ]
    for power in (8, 7, 16, 15, 32, 31, 24, 23, 11, 53, 6, 4, 3):
        edges += [sign * (1 << power) + step for sign in (1, -1) for step in (0, -1, 1)]
    return [edge & ones(bits) for edge in edges]


def _float_edges(format: Format) -> list[int]:
    normal = 1 << format.fraction_bits
    one, half_ulp = format.bias * normal, (format.bias - format.fraction_bits - 1) * normal
    codes = [
        0,
        one,
        format.infinity,
        format.canonical_nan,
        1,
        normal,
        format.largest_code,
        normal - 1,
        one - 1,
    ]
    codes += [
        one + 1,
        one - normal,
        half_ulp,
        format.infinity + 1,
        one + normal,
        one + normal // 2,
        normal + 1,
    ]
    # Where other types end, and where they round the other way.
    values = [2.5, 2.0**126, 2.0**127, 2.0**-127, np.pi, 2 * np.pi, 128.0, 149.0, 150.0]
    for other in FORMATS.values():
        tiniest = other.smallest_normal * 2.0**-other.fraction_bits
        beyond = other.largest + 2.0 ** (np.frexp(other.largest)[1] - other.fraction_bits - 2).item()
        values += [
            other.largest,
            beyond,
            other.smallest_normal,
            other.smallest_normal - tiniest / 2,
            tiniest / 2,
        ]
    values += [
        limit + step
        for bits in (8, 16, 32, 64)
        for kind in "us"
        for limit in limits(f"{kind}{bits}")
        for step in (0, 0.5)
    ]
    codes += [code + step for code in format.encode(np.abs(values)).tolist() for step in (0, 1, -1) if code]
    return [code | sign for code in codes for sign in (0, format.sign)]


def _edges(type: str) -> list[int]:
    format = FORMATS.get(type)
    return list(dict.fromkeys(_float_edges(format) if format else _integer_edges(width(type))))


def _crossed(choices: Sequence[Sequence[int]]) -> list[Column]:
    return [grid.ravel() for grid in np.meshgrid(*(np.array(values, np.uint64) for values in choices))]


def _crossed_edges(types: Sequence[str], most: int) -> list[Column]:
    edges = [_edges(type) for type in types]
    while np.prod([len(values) for values in edges]) > most:
        max(edges, key=len).pop()
    return _crossed(edges)


def _random_integers(random: _Random, bits: int) -> Column:
    short = random.pattern(bits) >> random.between(0, bits - 1).astype(np.uint64)
    edgy_bytes = join([random.one_of(0, 1, 0x7F, 0x80, 0xFF) for _ in range(8)], 8)
    count = wrap(random.between(-bits // 4, bits + 1), bits)
    return random.one_of(random.bits(bits), random.pattern(bits), short, -short, edgy_bytes, count) & ones(
        bits
    )


def _random_floats(random: _Random, format: Format) -> Column:
    top = 2 * format.bias
    exponent = random.one_of(
        random.between(0, top + 1),
        random.between(0, 2),
        random.between(0, 4 * format.fraction_bits),
        random.between(top - 2, top),
        format.bias + random.between(-3, 3),
        format.bias + random.between(-min(format.bias, 27), min(format.bias, 66)),
        format.bias + random.between(-min(format.bias, 152), min(format.bias, 129)),
    ).clip(0, top + 1)
    return join([random.pattern(format.fraction_bits)], format.fraction_bits) | (
        exponent.astype(np.uint64) << format.fraction_bits | random.bits(1) * format.sign
    )


def _related(random: _Random, format: Format, earlier: list[Column]) -> Column:
    """An operand that makes the earlier ones cancel or tie, or takes the result to an end of the range."""
    x = earlier[0] * earlier[-1] if len(earlier) > 1 else earlier[0]
    end = random.one_of(
        format.smallest_normal, format.largest, format.smallest_normal * 2.0**-format.fraction_bits
    )
    digits = format.fraction_bits + 1
    scaled = np.ldexp(x, random.between(-2 * digits - 2, digits + 2))
    half_ulp = np.ldexp(random.one_of(1.0, -1.0, 3.0), np.frexp(x)[1] - digits - 1)
    near = format.encode(random.one_of(x, -x, -x, scaled, -scaled, half_ulp, end / x, x / end, end - x))
    return wrap(near + wrap(random.one_of(0, 0, 1, -1), 64), format.sign.bit_length())


def _random_operands(types: Sequence[str], count: int) -> list[Column]:
    random = _Random(" ".join(types), count)
    columns: list[Column] = []
    floats: list[Column] = []
    for type in types:
        if format := FORMATS.get(type):
            column = _random_floats(random, format)
            column = random.one_of(column, _related(random, format, floats)) if floats else column
            floats.append(format.decode(column))
        elif type == "pred":
            column = random.bits(1)
        else:
            column = _random_integers(random, width(type))
            if columns:
                column = wrap(random.one_of(*[column] * 6, columns[0], ~columns[0]), width(type))
        columns.append(column)
    return columns


def operands(types: Sequence[str], size: Size) -> list[Column]:
    """A column for each type. They are repeated to fill a whole number of batches."""
    if sum(map(width, types)) <= 16:
        columns = _crossed([range(1 << width(type)) for type in types])
    else:
        elements = list(map(element, types))
        with np.errstate(all="ignore"):
            parts = zip(
                _crossed_edges(elements, size.crossed), _random_operands(elements, size.random), strict=True
            )
        columns = [np.concatenate(part) for part in parts]
        # The upper lanes meet the same cases, in the opposite order.
        columns = [
            join([column, column[::-1]][: lane_count(type)], width(element(type)))
            for column, type in zip(columns, types, strict=True)
        ]
    return [np.resize(column, -(-len(column) // BATCH) * BATCH) for column in columns]

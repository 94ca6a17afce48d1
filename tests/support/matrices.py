"""Matrix formats, and who holds which element, after the PTX manual's formulas."""

import math
import re
from fractions import Fraction

import numpy as np

BITS = {"b1": 1, "u4": 4, "s4": 4, "u8": 8, "s8": 8, "e4m3": 8, "e5m2": 8, "f16": 16, "bf16": 16}
BITS |= {"tf32": 32, "f32": 32, "s32": 32, "f64": 64}
LANES = np.arange(32)[:, None]
GROUP, IN_GROUP = LANES >> 2, LANES % 4


def parse(form):
    """The modifiers, the dimensions and the formats."""
    modifiers = form.split()[0].split(".")
    shape = next(modifier for modifier in modifiers if re.fullmatch(r"m\d+n\d+(k\d+)?", modifier))
    return modifiers, list(map(int, re.findall(r"\d+", shape))), [m for m in modifiers if m in BITS]


def random_matrix(random, shape, format):
    """Gives the codes and their values. Except in f64, sums of their products are exact in f32."""
    bits = BITS[format]
    if format == "f64":
        values = random.standard_normal(shape)
        return values.view(np.uint64), values
    if format == "s32":  # half of them so near a limit that many sums overflow
        near_limit = random.integers(-300, 300, shape) + (1 << 31)
        codes = np.where(random.random(shape) < 0.5, near_limit, random.integers(0, 1 << 32, shape))
        return codes, codes.astype(np.uint32).view(np.int32).astype(np.int64)
    if format[0] in "us" or format == "b1":
        codes = random.integers(0, 1 << bits, shape)
        return codes, codes - (codes >> (bits - 1) << bits) * (format[0] == "s")
    values = (
        random.choice([-1, 1], shape) * random.integers(4, 8, shape) * 2.0 ** random.integers(-3, 0, shape)
    )
    single, half = values.astype(np.float32).view(np.uint32), values.astype(np.float16).view(np.uint16)
    codes = {
        "f32": single,
        "tf32": single | random.integers(0, 1 << 13, shape),  # which must be ignored
        "bf16": single >> 16,
        "f16": half,
        "e5m2": half >> 8,
        "e4m3": (half >> 15 << 7) | (((half & 0x7FFF) >> 7) - (8 << 3)),
    }
    return codes[format], values


def packed(codes, bits):
    """Each row as 32-bit words, the first element lowest."""
    spread = (codes.astype(np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64)) & np.uint64(1)
    return np.packbits(spread.astype(np.uint8).reshape(len(codes), -1), 1, bitorder="little").view(np.uint32)


def expected_codes(modifiers, format, a, b, c):
    """Of D, from the values of the others."""
    if format == "f64":
        mode = next((m for m in modifiers if m in ("rz", "rm", "rp")), "rn")
        d = c.copy()
        for row, column, k in np.ndindex(*c.shape, len(b)):
            exact = Fraction(a[row, k]) * Fraction(b[k, column]) + Fraction(d[row, column])
            d[row, column] = _rounded(exact, mode)
        return d.view(np.uint64)
    d = c + ((a[:, :, None] ^ b).sum(1) if "xor" in modifiers else a @ b)
    if format == "s32":
        return (d.clip(-(1 << 31), (1 << 31) - 1) if "satfinite" in modifiers else d) & 0xFFFFFFFF
    return d.astype(f"f{BITS[format] // 8}").view(f"u{BITS[format] // 8}")


def _rounded(exact, mode):
    nearest = float(exact)
    toward = {"rn": 0, "rp": 1, "rm": -1, "rz": -1 if exact > 0 else 1}[mode]
    return math.nextafter(nearest, toward * math.inf) if (exact - Fraction(nearest)) * toward > 0 else nearest


# These give the row and the column of each lane's elements.


def a_places(m, k, format):
    run = max(32 // BITS[format], 1)
    register, within = np.divmod(np.arange(m * k // 32), run)
    across, down = np.divmod(register, m // 8)
    return GROUP + 8 * down, IN_GROUP * run + within + 4 * run * across


def b_places(k, format):
    run = max(32 // BITS[format], 1)
    register, within = np.divmod(np.arange(k // 4), run)
    return IN_GROUP * run + within + 4 * run * register, GROUP


def c_places(m):
    i = np.arange(m // 4)
    return GROUP + 8 * (i >= 2), IN_GROUP * 2 + (i & 1)


def quartered_places(matrix, order_or_format):
    """For m8n8k4 on f16. First comes which of the four products it is."""
    low, high, i = LANES % 4, 4 * (LANES >= 16), np.arange(8 if matrix == "c" else 4)
    places = {
        ("a", "row"): (low + high, i),
        ("a", "col"): (i + high, low),
        ("b", "row"): (low, i + high),
        ("b", "col"): (i, low + high),
        ("c", "f16"): (low + high, i),
        ("c", "f32"): ((LANES & 1) + (i & 2) + high, (i & 4) + (LANES & 2) + (i & 1)),
    }
    return LANES % 16 // 4, *places[matrix, order_or_format]


def registers(name, count):
    return "{" + ", ".join(f"%{name}{index}" for index in range(count)) + "}"

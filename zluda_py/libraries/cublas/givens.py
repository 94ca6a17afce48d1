"""The arithmetic that sets up a plane rotation, in double precision."""

import math

# A modified rotation's flag says which entries of its matrix are stored. These stand for the others, in the
# order h11, h21, h12, h22.
IDENTITY, FULL, UNIT_DIAGONAL, UNIT_CORNERS = -2, -1, 0, 1
_IMPLIED: dict[int, tuple[float | None, ...]] = {
    IDENTITY: (1, 0, 0, 1),
    FULL: (None, None, None, None),
    UNIT_DIAGONAL: (1, None, None, 1),
    UNIT_CORNERS: (None, -1, 1, None),
}
_RESCALE = 4096.0  # the weights of a modified rotation are kept between its square and the inverse of that


def real_rotation(a: float, b: float) -> tuple[float, float, float, float]:
    """r, z, c and s."""
    if not b:
        return a, 0, 1, 0
    if not a:
        return b, 1, 0, 1
    r = math.copysign(math.hypot(a, b), a if abs(a) > abs(b) else b)
    c, s = a / r, b / r
    return r, s if abs(a) > abs(b) else 1 / c if c else 1, c, s


def complex_rotation(a: complex, b: complex) -> tuple[complex, float, complex]:
    """r, c and s."""
    if not a:
        return b, 0, 1
    size, norm = math.hypot(a.real, a.imag), math.hypot(a.real, a.imag, b.real, b.imag)
    direction = a / size
    return direction * norm, size / norm, direction * (b.conjugate() / norm)


def whole_matrix(flag: float, stored: list[float]) -> list[float]:
    kind = IDENTITY if flag == IDENTITY else FULL if flag < 0 else UNIT_CORNERS if flag else UNIT_DIAGONAL
    return [
        entry if implied is None else implied for entry, implied in zip(stored, _IMPLIED[kind], strict=True)
    ]


def stored_entries(flag: int) -> list[int]:
    return [index for index, implied in enumerate(_IMPLIED[flag]) if implied is None]


def modified_rotation(
    d1: float, d2: float, x1: float, y1: float
) -> tuple[float, float, float, int, list[float]]:
    """The new d1, d2 and x1, the flag, and the whole matrix."""
    impossible = 0.0, 0.0, 0.0, FULL, [0.0] * 4
    p1, p2 = d1 * x1, d2 * y1
    if d1 < 0:
        return impossible
    if not p2:
        return d1, d2, x1, IDENTITY, [1, 0, 0, 1]
    if abs(p1 * x1) > abs(p2 * y1):
        flag, h = UNIT_DIAGONAL, [1, -y1 / x1, p2 / p1, 1]
        growth = 1 - h[1] * h[2]
        if growth <= 0:
            return impossible
        weights, x1 = [d1 / growth, d2 / growth], x1 * growth
    elif p2 * y1 < 0 or not y1:
        return impossible
    else:
        flag, h = UNIT_CORNERS, [p1 / p2, -1, 1, x1 / y1]
        growth = 1 + h[0] * h[3]
        weights, x1 = [d2 / growth, d1 / growth], y1 * growth
    for row in (0, 1):
        while 0 < abs(weights[row]) < math.inf and not _RESCALE**-2 < abs(weights[row]) < _RESCALE**2:
            flag, scale = FULL, _RESCALE if abs(weights[row]) > 1 else 1 / _RESCALE
            weights[row] /= scale**2
            h[row], h[row + 2] = h[row] * scale, h[row + 2] * scale
            x1 *= 1 if row else scale
    return weights[0], weights[1], x1, flag, h

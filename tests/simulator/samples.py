"""Inputs that reach the corners of each type, and a comparison that names the inputs which went wrong."""

import numpy as np

TYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, widths in (("i", (8, 16, 32, 64)), ("u", (8, 16, 32, 64)), ("f", (16, 32, 64)))
    for bits in widths
}


def bits_of(values):
    return values.view(f"u{values.itemsize}")


def corners(dtype):
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return np.array(
            [0, 1, 2, 7, 31, 32, limits.max // 2, limits.max - 1, limits.max, limits.min, limits.min + 1],
            dtype,
        )
    limits = np.finfo(dtype)
    values = np.array(
        [0, 1, 0.5, 2.5, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan], dtype
    )
    return np.concatenate([values, -values])


def operands(*names, count=8192):
    """Every combination of corners, then random bits, then (in the last quarter) values of modest size."""
    random = np.random.default_rng(1100)
    dtypes = [TYPES[name] for name in names]
    columns = []
    for dtype, corner in zip(dtypes, np.meshgrid(*map(corners, dtypes)), strict=True):
        column = np.frombuffer(random.bytes(count * dtype.itemsize), dtype).copy()
        column[np.isnan(column)] = (
            np.nan if dtype.kind == "f" else 0
        )  # numpy and the GPU differ on signalling NaN
        column[-count // 4 :] = random.uniform(0 if dtype.kind == "u" else -100, 100, count // 4)
        column[: corner.size] = corner.ravel()
        columns.append(column)
    return columns


def assert_same_bits(actual, expected, *inputs):
    """Any NaN matches any other."""
    wrong = np.flatnonzero((bits_of(actual) != bits_of(expected)) & ~(np.isnan(actual) & np.isnan(expected)))
    examples = [f"{[x[i] for x in inputs]} gave {actual[i]!r}, not {expected[i]!r}" for i in wrong[:5]]
    assert not examples, "\n".join([f"{wrong.size} of {actual.size} differ", *examples])

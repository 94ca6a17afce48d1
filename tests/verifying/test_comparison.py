import numpy as np
import pytest

from zluda_py.verifying.comparison import Piece, compare


def difference(dtype, first, second, floats, tolerance=1e-4):
    first, second = (np.array(values, dtype).view(np.uint8) for values in (first, second))
    return compare(0, [Piece(64, np.zeros_like(first), first, second)], floats, tolerance)


@pytest.mark.parametrize(
    ("dtype", "first", "second", "floats"),
    [
        ("f4", [1, 1000], [1.00005, 1000.05], ("f32",)),
        ("f4", [1, 1, 1e-9], [1, 1, -1e-6], ("f32",)),  # a sum that cancelled
        ("f8", [1], [1 + 1e-13], ("f32", "f64")),
        ("f2", [1, 1], [1.001, 1], ("f32", "f16")),
        ("u2", [0x3F80, 0x3F80], [0x3F81, 0x3F80], ("bf16",)),
        ("u4", [0x7FFFFFFF], [0xFFC00000], ("f32",)),
    ],
)
def test_within_the_tolerance(dtype, first, second, floats):
    assert difference(dtype, first, second, floats) is None
    assert difference(dtype, first, second, floats, tolerance=0)
    assert difference(dtype, first, second, ())


@pytest.mark.parametrize(
    ("dtype", "first", "second", "floats"),
    [
        ("f4", [1], [1.0002], ("f32",)),
        ("f4", [1e-20], [2e-20], ("f32",)),
        ("f4", [1], [np.nan], ("f32",)),
        ("f4", [3e38], [np.inf], ("f32",)),
        ("f4", [1e30, 1e30, 1], [1, 1, 2], ("f32",)),
        ("f8", [1], [1 + 1e-9], ("f32", "f64")),
        ("f2", [1, 1], [1.01, 1], ("f16",)),
        ("i4", [0x3F800000, 0x3F800000, 100000], [0x3F800000, 0x3F800000, 100001], ("f32",)),
        ("i4", [100000], [100001], ("f32", "f16", "bf16")),
        ("i4", [5], [6], ("f32", "f16")),
        ("i4", [-1], [-2], ("f32",)),
        ("u1", [1, 2, 3, 4, 5], [1, 2, 3, 4, 6], ("f32",)),
    ],
)
def test_beyond_the_tolerance(dtype, first, second, floats):
    assert difference(dtype, first, second, floats)


def test_a_launch_that_writes_the_same_again_keeps_its_allowance():
    first, second = (
        np.array(values, "f4").view(np.uint8) for values in ([1, 2, 1e-9], [1.00001, 2.00001, 2e-9])
    )
    assert compare(0, [Piece(0, first, first, second)], ("f32",), 1e-4) is None


def test_the_first_element_and_the_count_are_given():
    found = difference("f4", [1, 2, 3, 4], [1, 2.5, 3, 5], ("f32", "f64"))
    assert found[1:] == (68, 2, "f32", "2 (0x40000000)", "2.5 (0x40200000)")

import pytest

from zluda_py.amdgpu_backend import seams


@pytest.fixture(autouse=True)
def two_seams():
    seams.add(2000)
    seams.add(1000)
    yield
    seams.remove(1000)
    seams.remove(2000)


def test_a_copy_is_cut_at_the_seams_of_both_ends():
    assert list(seams.pieces(100, 990, 1970)) == [(0, 10), (10, 20), (30, 70)]
    assert list(seams.pieces(1000, 1000, 5000)) == [(0, 1000)]


def test_only_the_row_across_a_seam_is_alone():
    assert list(seams.blocks(9, (550, 100), (5000, 64))) == [(0, 4), (4, 1), (5, 4)]
    assert list(seams.blocks(9, (600, 100), (5000, 64))) == [(0, 4), (4, 5)]

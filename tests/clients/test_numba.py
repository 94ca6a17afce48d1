import sys
from pathlib import Path

from tests.support.programs import succeed


def test_numba(device):
    output = succeed(device, sys.executable, Path(__file__).with_name("numba_program.py"))
    assert output.split() == [
        "block_sums_on_a_stream",
        "linked_cuda_c",
        "grid_barrier",
        "exception_in_a_kernel",
    ]

from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import made_once, nvcc

ALGORITHMS = [
    "CUB radix sort by key",
    "Thrust radix sort by key",
    "Thrust radix sort",
    "CUB merge sort by key",
    "Thrust merge sort by key",
    "Thrust inclusive scan",
    "CUB exclusive scan",
    "Thrust reduce",
    "CUB reduce",
]
# CUB has one set of kernels for what fits in a block, and another whose blocks wait for each other.
SIZES = ["1000", "20011"]


@pytest.fixture(scope="session")
def program(shared_folder):
    def build(output):
        nvcc(
            "-arch=compute_86", "-cudart=shared", Path(__file__).with_name("thrust_and_cub.cu"), "-o", output
        )

    return made_once(shared_folder / "thrust_and_cub", build)


def test_results_match_the_standard_librarys(device, program):
    assert succeed(device, program, *SIZES).splitlines() == [f"{name}: right" for name in ALGORITHMS] * len(
        SIZES
    )

from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import nvcc


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("services") / "services"
    nvcc("-arch=compute_86", "-cudart=shared", "-w", Path(__file__).with_name("services.cu"), "-o", built)
    return built


def test_heap_stack_registers_and_groups(device, program):
    deep = 0
    for _ in range(1500):
        deep = deep * 3 % 1000003 + 1
    assert succeed(device, program).splitlines() == [
        "overlaps: cudaSuccess 0",
        "exhaust: cudaSuccess 1 0 0 1",
        "registers: cudaSuccess 1 1 1",
        f"cooperate: cudaSuccess {sum(range(64, 128))} {sum(range(64))}",
        "shallow: cudaSuccess 13",
        f"deep: cudaSuccess {deep}",
    ]

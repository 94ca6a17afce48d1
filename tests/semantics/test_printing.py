from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import nvcc
from zluda_py import lowering
from zluda_py.images import find_ptx
from zluda_py.kernel_ir.nodes import Op
from zluda_py.ptx_parser import Module


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("printing") / "printing"
    nvcc("-arch=compute_86", "-cudart=shared", "-w", Path(__file__).with_name("printing.cu"), "-o", built)
    return built


def test_literal_and_written_formats_print_as_on_the_host(device, program):
    *lines, counts = succeed(device, program).splitlines()
    assert lines == 3 * lines[:6]
    assert counts == "19 19"  # of the arguments


@pytest.mark.parametrize(("kernel", "parses"), [("literal", False), ("written", True)])
def test_a_kernel_parses_only_formats_that_are_no_literals(program, kernel, parses):
    (text,) = find_ptx(program)
    comparisons = (node for node in lowering.lower(Module(text), kernel).nodes() if node.op is Op.ICMP)
    assert any(node.operands[1].detail == ord("%") for node in comparisons) == parses

"""What nvcc makes of ordinary C++ gives the host's results."""

import re
from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import nvcc

SOURCE = Path(__file__).with_name("language.cu")
CASES = re.findall(r"^CASE\((\w+)", SOURCE.read_text(), re.MULTILINE)


@pytest.fixture(scope="module", params=["-O2", "-G"])
def program(request, tmp_path_factory):
    built = tmp_path_factory.mktemp("language") / "language"
    # Without contraction on either side, the two round alike.
    exact = ["-fmad=false", "-Xcompiler", "-ffp-contract=off"]
    nvcc(request.param, *exact, "-arch=compute_86", "-cudart=shared", "-w", SOURCE, "-o", built)
    return built


def test_the_device_agrees_with_the_host(device, program):
    assert succeed(device, program).splitlines() == [f"{case} ok" for case in CASES]

from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import nvcc

PARTS = """geometries mipmaps gather offsets_and_comparison cubemap_gradients seamless_cubemap formats pitched
    surfaces reductions_and_queries"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("textures") / "sampling"
    source = Path(__file__).with_name("sampling.cu")
    nvcc("-arch=compute_86", "-cudart=shared", "--extended-lambda", source, "-o", output)
    return output


def test_results_match_the_programming_guides_formulas(device, program):
    assert succeed(device, program).splitlines() == [f"{part}: 0 wrong" for part in PARTS.split()]

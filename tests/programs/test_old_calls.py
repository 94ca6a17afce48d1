from pathlib import Path

import pytest

from tests.conformance.headers import HEADERS
from tests.support.programs import succeed
from tests.support.toolchain import cc, cuda_include
from zluda_py import config
from zluda_py.runtime_api.library import CUDA_11, CUDA_12


@pytest.mark.parametrize(("version", "soname"), [(11, CUDA_11), (12, CUDA_12)])
@pytest.mark.parametrize(
    "area", [pytest.param("device", marks=pytest.mark.needs_simulator), "memory", "graph"]
)
def test_older_runtimes_keep_their_calls(device, area, version, soname, tmp_path):
    source, program = Path(__file__).with_name(f"old_{area}_calls.c"), tmp_path / "program"
    cc(f"-I{HEADERS[soname]}", f"-I{cuda_include()}", source, config.NATIVE_LIBRARIES / soname, "-o", program)
    assert succeed(device, program, ZLUDA_PY_DEVICE_COUNT="2") == f"CUDA {version}\n"

from pathlib import Path

import pytest

from tests.support.programs import CUDA_11_ROOT, CUDA_12_ROOT, succeed
from tests.support.toolchain import cc, cuda_include
from zluda_py import config
from zluda_py.runtime_api.library import CUDA_11, CUDA_12


@pytest.mark.parametrize(
    ("version", "root", "soname"), [(11, CUDA_11_ROOT, CUDA_11), (12, CUDA_12_ROOT, CUDA_12)]
)
def test_older_runtimes_keep_their_signatures(device, version, root, soname, tmp_path):
    source, program = Path(__file__).with_name("old_memory_calls.c"), tmp_path / "program"
    cc(f"-I{root}/include", f"-I{cuda_include()}", source, config.NATIVE_LIBRARIES / soname, "-o", program)
    assert succeed(device, program) == f"CUDA {version}\n"

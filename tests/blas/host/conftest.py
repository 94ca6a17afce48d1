import pytest

from tests.support.cpu import HOST
from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.core.streams import Stream
from zluda_py.cpu_backend.device import CpuDevice


@pytest.fixture
def stream():
    """On a CPU device in this process, beside numpy's OpenBLAS. Its six threads divide work both ways."""
    context = Context(Gpu(0, CpuDevice(HOST, threads=6)))
    context.open()
    yield Stream(context)
    context.close()

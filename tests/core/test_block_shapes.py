"""Which code a launch on an AMD GPU gets: that for its shape of block, or that for any."""

import pytest

from tests.simulator import harness
from tests.support.launcher import kernel_text
from zluda_py.amdgpu_backend.device import open_devices
from zluda_py.compiler import client
from zluda_py.core import occupancy
from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.core.kernels import FunctionAttribute
from zluda_py.core.modules import CodeLibrary

PTX = kernel_text("st.global.u32 [%out], %t;").encode()


@pytest.fixture
def function(monkeypatch):
    monkeypatch.setattr("zluda_py.core.context._arrange_shutdown", lambda: None)
    harness.start()
    context = Context(Gpu(0, open_devices(simulated=True)[0]))
    context.open()
    yield CodeLibrary(lambda: PTX).module(context).function("k")
    context.close()


def code_for(function, threads):
    return function.prepare((1, 1, 1), (threads, 1, 1), 0, bytes(16)).code


def test_only_the_first_four_shapes_are_compiled_for(function, monkeypatch, tmp_path):
    requests, ask = [], client.ask
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(client, "ask", lambda request, ptx: requests.append(request) or ask(request, ptx))
    function.set_attribute(FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 100)
    for threads in (1, 2, 3, 4, 5, 6, 1):
        code_for(function, threads)
    assert function.attributes()[FunctionAttribute.NUM_REGS] > 0
    blocks = [request.arguments[1].block for request in requests if request.question == "kernel"]
    assert blocks == [(1, 1, 1), (2, 1, 1), (3, 1, 1), (4, 1, 1), None]


def test_a_launch_has_the_occupancy_that_the_program_was_told(function, monkeypatch):
    hungry = code_for(function, 64)
    monkeypatch.setattr(
        function.context.device, "resident_blocks", lambda kernel, *_: 1 if kernel is hungry.kernel else 2
    )
    assert occupancy.active_blocks(function, 64, 0) == 2
    assert code_for(function, 64) is function.general_code()
    assert code_for(function, 32) is not function.general_code()

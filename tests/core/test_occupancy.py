"""What it costs to ask about a kernel."""

from zluda_py.compiler import client
from zluda_py.core import occupancy
from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.core.kernels import FunctionAttribute
from zluda_py.core.modules import CodeLibrary
from zluda_py.cpu_backend.device import open_devices

PTX = b""".version 7.1
.target sm_86
.address_size 64
.entry idle() {
    .shared .b32 words[100]; .local .b32 own[10];
    st.shared.b32 [words], 1; st.local.b32 [own], 1;
}
"""


def test_only_a_launch_compiles_for_the_cpu(monkeypatch, tmp_path):
    questions, ask = [], client.ask
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("zluda_py.core.context._arrange_shutdown", lambda: None)
    monkeypatch.setattr(
        client, "ask", lambda request, ptx: questions.append(request.question) or ask(request, ptx)
    )
    context = Context(Gpu(0, open_devices()[0]))
    context.open()
    try:
        function = CodeLibrary(lambda: PTX).module(context).function("idle")
        function.set_attribute(FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 100)
        assert occupancy.best_block(function, lambda _: 0, 0) == (1024, 1)
        assert function.attributes()[FunctionAttribute.SHARED_SIZE_BYTES] == 400
        assert (questions.count("footprint"), questions.count("kernel")) == (1, 0)

        function.prepare((1, 1, 1), (96, 1, 1), 0, b"")
        code = function.kernel.code(context.device.target((96, 1, 1)))
        assert function.footprint() == (code.shared_size, code.local_size, code.registers)
        assert (questions.count("footprint"), questions.count("kernel")) == (1, 1)
    finally:
        context.close()

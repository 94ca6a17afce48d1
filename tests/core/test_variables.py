"""Initial values that nvcc does not write, on a real CPU device."""

import ctypes
from types import SimpleNamespace

import pytest

from zluda_py.artifacts import ModuleSummary, Relocation, VariableImage
from zluda_py.core import address_space
from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.core.modules import CodeLibrary
from zluda_py.cpu_backend.device import open_devices
from zluda_py.errors import CudaError

IMAGES = {
    "ping": VariableImage(16, 8, False, b"", (Relocation(0, 8, "pong", 4, 0),)),
    "pong": VariableImage(16, 4096, False, b"12345678", (Relocation(8, 8, "ping", -1, 0),)),
    "byte": VariableImage(2, 1, False, b"ab", (Relocation(1, 1, "ping", 0, 8),)),
    "shared": VariableImage(4, 4, True, b"", ()),
    "huge": VariableImage(1 << 60, 8, False, b"", ()),
    "leads_to_huge": VariableImage(8, 8, False, b"", (Relocation(0, 8, "huge", 0, 0),)),
}


@pytest.fixture
def new_module(monkeypatch):
    monkeypatch.setattr("zluda_py.core.context._arrange_shutdown", lambda: None)
    library = CodeLibrary(bytes)
    library.program = SimpleNamespace(
        variable=IMAGES.get, summary=lambda: ModuleSummary((), (*IMAGES,), 80, 70)
    )
    gpu, contexts = Gpu(0, open_devices()[0]), []

    def in_new_context():
        contexts.append(Context(gpu))
        contexts[-1].open()
        return library.module(contexts[-1])

    yield in_new_context
    library.unload()
    for context in contexts:
        context.close()


def word_at(address):
    return ctypes.c_uint64.from_address(address).value


def test_variables_may_point_at_each_other(new_module):
    module = new_module()
    ping, pong = module.variable("ping").address, module.variable("pong").address
    assert (word_at(ping), word_at(ping + 8)) == (pong + 4, 0)
    assert (ctypes.string_at(pong, 8), word_at(pong + 8)) == (b"12345678", ping - 1)
    assert pong % 4096 == 0


def test_a_relocation_may_take_one_byte_of_an_address(new_module):
    module = new_module()
    value = ctypes.string_at(module.variable("byte").address, 2)
    assert value == bytes([ord("a"), module.variable("ping").address >> 8 & 0xFF])


def test_only_managed_variables_are_the_same_in_every_context(new_module):
    first, second = new_module(), new_module()
    assert first.variable("shared").address == second.variable("shared").address
    assert first.variable("ping").address != second.variable("ping").address


def test_a_failure_leaves_nothing_allocated(new_module):
    module = new_module()
    before = len(address_space._by_landmark)
    with pytest.raises(CudaError, match="OUT_OF_MEMORY"):
        module.variable("leads_to_huge")
    assert len(address_space._by_landmark) == before

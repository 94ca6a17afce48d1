import ctypes
import os
import subprocess
import sys
import threading
import time

import pytest

from zluda_py.cpu_backend.device import open_devices
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status


@pytest.fixture
def cpu():
    return open_devices()[0]


def hold(queue):
    """Blocks the queue until the event that this gives is set."""
    gate = threading.Event()
    queue.call(lambda: gate.wait(60))
    return gate


@pytest.mark.parametrize("element_size", [1, 2, 4])
def test_fill_then_copy(cpu, element_size):
    queue, memory = cpu.create_queue(), cpu.allocate(64, MemoryKind.DEVICE)
    result = ctypes.create_string_buffer(64)
    value = bytes(range(1, element_size + 1))
    queue.fill(memory, 0, 4, 16)
    queue.fill(memory, int.from_bytes(value, "little"), element_size, 5)
    queue.copy(ctypes.addressof(result), memory, 64)
    queue.synchronize()
    assert memory % 256 == 0
    assert result.raw == (value * 5).ljust(64, b"\0")
    cpu.free(memory, MemoryKind.DEVICE)
    queue.destroy()


def test_a_wait_is_for_the_record_before_it(cpu):
    first, second, third = (cpu.create_queue() for _ in range(3))
    marker, order = cpu.create_marker(), []
    assert marker.reached()
    gate = hold(first)
    first.call(lambda: order.append("first"))
    first.record(marker)
    second.wait(marker)
    second.call(lambda: order.append("second"))
    assert not marker.reached()
    third.record(marker)
    marker.synchronize()
    marker.destroy()
    assert not second.idle()
    gate.set()
    second.synchronize()
    assert order == ["first", "second"]
    assert second.idle()


def test_markers_tell_the_time(cpu):
    queue, start, end = cpu.create_queue(), cpu.create_marker(), cpu.create_marker()
    queue.record(start)
    gate = hold(queue)
    queue.call(lambda: time.sleep(0.01))
    queue.record(end)
    with pytest.raises(CudaError) as failure:
        end.milliseconds_since(start)
    assert failure.value.status is Status.NOT_READY
    gate.set()
    end.synchronize()
    assert end.milliseconds_since(start) >= 10


def test_memory_is_accounted_for(cpu):
    before = cpu.free_memory()
    memory = cpu.allocate(8 << 20, MemoryKind.DEVICE)
    assert cpu.free_memory() <= before - (8 << 20)
    cpu.free(memory, MemoryKind.DEVICE)
    assert cpu.free_memory() == before
    with pytest.raises(CudaError) as failure:
        cpu.allocate(cpu.info.total_memory + 1, MemoryKind.DEVICE)
    assert failure.value.status is Status.OUT_OF_MEMORY


def test_thread_count(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CPU_THREADS", "3")
    assert open_devices()[0].info.multiprocessors == 3
    monkeypatch.setenv("ZLUDA_PY_CPU_THREADS", "many")
    with pytest.raises(CudaError, match="ZLUDA_PY_CPU_THREADS"):
        open_devices()
    monkeypatch.delenv("ZLUDA_PY_CPU_THREADS")
    assert open_devices()[0].info.multiprocessors == len(os.sched_getaffinity(0))


FORKING_HOST = """
import os, sys
from zluda_py.cpu_backend.device import open_devices
from zluda_py.errors import CudaError

(cpu,) = open_devices()
inherited = cpu.create_queue()
inherited.call(lambda: print("parent", flush=True))
inherited.synchronize()
if os.fork() == 0:
    try:
        inherited.call(print)
    except CudaError as error:
        print(error.status.name)
    fresh = cpu.create_queue()
    fresh.call(lambda: print("child", flush=True))
    fresh.synchronize()
    os._exit(0)
os.wait()
print(sorted({"numpy", "llvmlite"} & set(sys.modules)))
"""


def test_a_forked_child_needs_queues_of_its_own_and_no_host_needs_llvm():
    result = subprocess.run([sys.executable, "-c", FORKING_HOST], capture_output=True, text=True, timeout=60)
    assert result.stdout.split() == ["parent", "NOT_INITIALIZED", "child", "[]"], result.stderr

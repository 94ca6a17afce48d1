"""What `zluda_py.device` promises, held against every device."""

import ctypes
import functools
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zluda_py.compiler import Program
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status

# Through dynamic shared memory, each block reverses its part of `data` and adds `addend`.
REVERSE = Program(b"""
.version 8.0
.target sm_86
.address_size 64
.extern .shared .align 4 .b8 tile[];
.visible .entry reverse(.param .u64 data, .param .u32 addend)
{
    .reg .u32 thread, threads, block, index, value, amount, slot, base;
    .reg .u64 address;
    mov.u32 thread, %tid.x;
    mov.u32 threads, %ntid.x;
    mov.u32 block, %ctaid.x;
    mad.lo.u32 index, block, threads, thread;
    ld.param.u64 address, [data];
    ld.param.u32 amount, [addend];
    mad.wide.u32 address, index, 4, address;
    ld.global.u32 value, [address];
    mov.u32 base, tile;
    mad.lo.u32 slot, thread, 4, base;
    st.shared.u32 [slot], value;
    bar.sync 0;
    sub.u32 index, threads, thread;
    mad.lo.u32 slot, index, 4, base;
    ld.shared.u32 value, [slot+-4];
    add.u32 value, value, amount;
    st.global.u32 [address], value;
    ret;
}""")


@functools.cache
def device_for(choice):
    if choice == "cpu":
        from zluda_py.cpu_backend.device import open_devices

        return open_devices()[0]
    from tests.simulator import harness
    from zluda_py.amdgpu_backend.device import open_devices

    if choice == "hip":
        return open_devices(simulated=False)[0]
    harness.start()
    target = choice.partition(":")[2] or harness.DEFAULT_TARGET
    return open_devices(simulated=True)[harness.ALL_TARGETS.index(target)]


class Bench:
    """Hands out a device's resources, and takes them back at the end of the test."""

    def __init__(self, device):
        self.device = device
        self._queues, self._gates, self._releases, self._released_in_time = [], [], [], []

    def queue(self, high_priority=False):
        self._queues.append(self.device.create_queue(high_priority))
        return self._queues[-1]

    def marker(self):
        marker = self.device.create_marker()
        self._releases.append(marker.destroy)
        return marker

    def allocate(self, size, kind=MemoryKind.DEVICE):
        address = self.device.allocate(size, kind)
        self._releases.append(lambda: self.device.free(address, kind))
        return address

    def pinned_words(self, count):
        address = self.allocate(4 * count, MemoryKind.PINNED)
        words = np.ctypeslib.as_array((ctypes.c_uint32 * count).from_address(address))
        words[:] = 0
        return words

    def store(self, queue, words, index, value):
        """By way of device memory, because a fill of host memory may make the caller wait."""
        scratch = self.allocate(4)
        queue.fill(scratch, value, 4, 1)
        queue.copy(words.ctypes.data + 4 * index, scratch, 4)

    def hold(self, queue):
        """Stops the queue until the returned event is set."""
        gate = threading.Event()
        self._gates.append(gate)
        queue.call(lambda: self._released_in_time.append(gate.wait(10)))
        return gate

    def close(self):
        for gate in self._gates:
            gate.set()
        for queue in self._queues:
            queue.synchronize()
            queue.destroy()
        for release in self._releases:
            release()
        assert all(self._released_in_time), "a call waited for a queue that was being held"


@pytest.fixture
def bench(device):
    bench = Bench(device_for(device))
    yield bench
    bench.close()


def test_describes_itself(bench, device):
    info = bench.device.info
    assert ("simulated" in info.name) == device.startswith("sim")
    assert len(info.uuid) == 16
    assert info.multiprocessors >= 1
    assert info.max_threads_per_multiprocessor >= 1024
    assert info.max_shared_per_block >= 48 * 1024
    assert 0 < bench.device.free_memory() <= info.total_memory


@pytest.mark.parametrize("kind", MemoryKind)
@pytest.mark.parametrize("size", [1, 1001, 3_000_001])
def test_copies_from_pageable_memory_and_back(bench, kind, size):
    sent = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    received, again = np.zeros((2, size), np.uint8)
    first, second = bench.allocate(size, kind), bench.allocate(size + 1)
    assert first % 256 == second % 256 == 0
    queue = bench.queue()
    queue.copy(first, sent.ctypes.data, size)
    queue.copy(second + 1, first, size)
    queue.copy(received.ctypes.data, second + 1, size)
    queue.copy(again.ctypes.data, received.ctypes.data, size)
    queue.synchronize()
    assert np.array_equal(again, sent)


def test_too_large_an_allocation_fails_alone(bench):
    with pytest.raises(CudaError) as failure:
        bench.allocate(1 << 50)
    assert failure.value.status == Status.OUT_OF_MEMORY
    assert bench.allocate(16)


@pytest.mark.parametrize(("element_size", "value"), [(1, 0xFE), (2, 0xFEDC), (4, 0xFEDCBA98)])
def test_fills_exactly_the_range(bench, element_size, value):
    result = np.ones(1000, f"u{element_size}")
    memory, queue = bench.allocate(result.nbytes), bench.queue()
    queue.fill(memory, 0, 1, result.nbytes)
    queue.fill(memory + 3 * element_size, value, element_size, 990)
    queue.copy(result.ctypes.data, memory, result.nbytes)
    queue.synchronize()
    assert result.tolist() == [0] * 3 + [value] * 990 + [0] * 7


@pytest.mark.parametrize("kind", MemoryKind)
def test_copies_rows_between_pitches(bench, kind):
    source, result = np.arange(300 * 7).astype(np.uint8).reshape(300, 7), np.zeros((300, 6), np.uint8)
    first, second, queue = bench.allocate(300 * 9, kind), bench.allocate(300 * 32), bench.queue()
    queue.copy_rows(first + 1, 9, source.ctypes.data, 7, 5, 300)
    queue.copy_rows(second, 32, first + 1, 9, 5, 300)
    queue.copy_rows(first + 2, 9, second, 32, 5, 300)
    queue.copy_rows(result.ctypes.data, 6, first + 2, 9, 5, 300)
    queue.synchronize()
    assert (result[:, :5] == source[:, :5]).all() and not result[:, 5].any()


@pytest.mark.parametrize("kind", MemoryKind)
def test_kernels_run_in_order_on_every_kind_of_memory(bench, kind):
    blocks, threads = 5, 96
    data = np.arange(blocks * threads, dtype=np.uint32).reshape(blocks, threads)
    expected = data[:, ::-1] + 111
    memory, queue = bench.allocate(data.nbytes, kind), bench.queue()
    kernel = bench.device.load(REVERSE.kernel("reverse", bench.device.target((threads, 1, 1))))
    queue.copy(memory, data.ctypes.data, data.nbytes)
    for addend in (1, 10, 100):
        queue.launch(
            kernel, (blocks, 1, 1), (threads, 1, 1), 4 * threads, struct.pack("QI4x", memory, addend)
        )
    queue.copy(data.ctypes.data, memory, data.nbytes)
    queue.synchronize()
    kernel.unload()
    assert np.array_equal(data, expected)


def test_a_host_function_runs_between_its_neighbours(bench):
    words, queue, seen = bench.pinned_words(1), bench.queue(), []

    def look():
        time.sleep(0.02)
        seen.append((int(words[0]), threading.current_thread() is threading.main_thread()))

    bench.store(queue, words, 0, 1)
    queue.call(look)
    bench.store(queue, words, 0, 2)
    queue.synchronize()
    assert (seen, words[0]) == ([(1, False)], 2)


def test_synchronize_waits_for_a_host_function(bench):
    queue, done = bench.queue(), []
    queue.call(lambda: done.append(time.sleep(0.05)))
    queue.synchronize()
    assert done


def test_a_held_queue_stops_neither_the_caller_nor_another_queue(bench):
    words, held, other = bench.pinned_words(2), bench.queue(), bench.queue(high_priority=True)
    assert held.idle()
    gate = bench.hold(held)
    assert not held.idle()
    bench.store(held, words, 0, 1)
    bench.store(other, words, 1, 2)
    other.synchronize()
    assert words.tolist() == [0, 2]
    gate.set()
    held.synchronize()
    assert held.idle()
    assert words.tolist() == [1, 2]


def test_an_unrecorded_marker_counts_as_reached(bench):
    marker, queue = bench.marker(), bench.queue()
    assert marker.reached()
    marker.synchronize()
    queue.wait(marker)
    queue.synchronize()
    assert queue.idle()


def test_a_wait_is_for_the_record_that_came_before_it(bench):
    words, passed, marker = bench.pinned_words(1), bench.allocate(4), bench.marker()
    producer, consumer, bystander = bench.queue(), bench.queue(), bench.queue(high_priority=True)
    gate = bench.hold(producer)
    producer.fill(passed, 7, 4, 1)
    producer.record(marker)
    assert not marker.reached()
    consumer.wait(marker)
    consumer.copy(words.ctypes.data, passed, 4)
    bystander.record(marker)
    marker.synchronize()
    assert marker.reached()
    assert not consumer.idle()
    gate.set()
    consumer.synchronize()
    assert words[0] == 7


def test_a_marker_can_be_destroyed_while_queues_hold_it(bench):
    words, marker = bench.pinned_words(1), bench.device.create_marker()
    producer, consumer = bench.queue(), bench.queue()
    gate = bench.hold(producer)
    producer.record(marker)
    consumer.wait(marker)
    bench.store(consumer, words, 0, 1)
    marker.destroy()
    assert words[0] == 0
    gate.set()
    consumer.synchronize()
    assert words[0] == 1


def test_markers_measure_the_work_between_them(bench):
    start, end, queue = bench.marker(), bench.marker(), bench.queue()
    before = time.monotonic()
    queue.record(start)
    queue.call(lambda: time.sleep(0.03))
    queue.record(end)
    end.synchronize()
    assert 29 <= end.milliseconds_since(start) <= (time.monotonic() - before) * 1000 + 1


def test_many_threads_share_a_queue(bench):
    words, queue = bench.pinned_words(200), bench.queue()

    def store(index):
        queue.fill(words.ctypes.data + 4 * index, index + 1, 4, 1)
        queue.synchronize()
        return words[index]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(store, range(200))) == list(range(1, 201))


def test_a_cooperative_launch_takes_as_many_blocks_as_are_resident(bench):
    device, queue, block = bench.device, bench.queue(), (256, 1, 1)
    kernel = device.load(REVERSE.kernel("reverse", device.target(block)))
    blocks = device.resident_blocks(kernel, 256, 1024) * device.info.multiprocessors
    words = bench.pinned_words(256 * blocks)
    arguments = struct.pack("QI4x", words.ctypes.data, 7)
    queue.launch_cooperative(kernel, (blocks, 1, 1), block, 1024, arguments)
    queue.synchronize()
    kernel.unload()
    assert set(words) == {7}


def test_kernels_reach_registered_memory(bench):
    device, queue, block = bench.device, bench.queue(), (32, 1, 1)
    kernel = device.load(REVERSE.kernel("reverse", device.target(block)))
    words = np.arange(32, dtype=np.uint32)
    address = device.register(words.ctypes.data, words.nbytes)
    queue.launch(kernel, (1, 1, 1), block, 128, struct.pack("QI4x", address, 0))
    queue.synchronize()
    device.unregister(words.ctypes.data)
    kernel.unload()
    assert list(words) == list(range(32))[::-1]


def test_isolating_a_queue_keeps_its_order(bench):
    queue, words = bench.queue(), bench.pinned_words(1)
    gate = bench.hold(queue)
    queue.isolate()
    bench.store(queue, words, 0, 1)
    time.sleep(0.03)
    assert words[0] == 0
    gate.set()
    queue.synchronize()
    assert words[0] == 1


def test_a_block_that_needs_most_of_the_registers_is_resident(bench):
    """CUB divides by this number."""
    device, words = bench.device, range(220)
    program = Program(
        f"""
        .version 8.0
        .target sm_86
        .address_size 64
        .visible .entry hungry(.param .u64 data) .maxntid 512
        {{
            .reg .u32 %r<{len(words)}>;
            .reg .u64 address;
            ld.param.u64 address, [data];
            mov.u32 %r0, %tid.x;
            mad.wide.u32 address, %r0, 4, address;
            {"".join(f"ld.volatile.global.u32 %r{n}, [address+{4 * n}];" for n in words)}
            {"".join(f"st.volatile.global.u32 [address+{4 * n}], %r{n};" for n in words)}
        }}""".encode()
    )
    kernel = device.load(program.kernel("hungry", device.target((512, 1, 1))))
    assert device.resident_blocks(kernel, 512, 0) == 1
    kernel.unload()

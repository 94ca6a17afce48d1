"""HIP's own services on the stand-in HSA runtime. Fills and device copies run HIP's blit kernels."""

import ctypes

import numpy as np
import pytest

from tests.simulator.harness import DEFAULT_TARGET, TARGETS, check, download, hip, sample_kernels, upload, use

NOT_READY = hip.hipError_t.hipErrorNotReady


on_every_target = pytest.mark.parametrize("target", TARGETS)


@pytest.fixture
def target():
    return DEFAULT_TARGET


@pytest.fixture(autouse=True)
def kernels(target):
    use(target)
    return sample_kernels(target=target)


@pytest.fixture
def streams():
    created = [check(hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)) for _ in range(2)]
    yield created
    for stream in created:
        check(hip.hipStreamDestroy(stream))


@pytest.fixture
def pinned():
    """Four words that the host and the GPU share."""
    address = int(check(hip.hipHostMalloc(16, 0)))
    words = np.ctypeslib.as_array((ctypes.c_uint32 * 4).from_address(address))
    words[:] = 0
    yield words
    words[:] = 1  # a failed test must not leave a kernel waiting
    check(hip.hipDeviceSynchronize())
    check(hip.hipHostFree(address))


def noise(*shape):
    return np.random.default_rng(3).integers(0, 256, shape, np.uint8)


@on_every_target
def test_the_device_says_that_it_is_simulated(target):
    assert check(hip.hipDeviceGetName(64, TARGETS.index(target))).decode() == f"Simulated AMD {target}"


@on_every_target
@pytest.mark.parametrize("offset, count", [(0, 1), (4, 1001), (12, 300_000)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
def test_fills(dtype, offset, count):
    expected = noise(1 << 21)
    address, value = upload(expected), 0x12345678 % (np.iinfo(dtype).max + 1)
    check(getattr(hip, f"hipMemsetD{np.iinfo(dtype).bits}")(address + offset, value, count))
    expected[offset:].view(dtype)[:count] = value
    assert (download(address, np.empty_like(expected)) == expected).all()
    check(hip.hipFree(address))


@on_every_target
@pytest.mark.parametrize("size", [1, 77, 4096, 3_000_001])
def test_copies_to_within_and_from_the_device(size):
    data = noise(size + 8)
    source, destination = upload(data), upload(np.zeros_like(data))
    check(hip.hipMemcpyDtoD(destination + 3, source + 5, size))
    assert (download(destination, np.empty_like(data)) == np.pad(data[5:-3], (3, 5))).all()


@on_every_target
def test_pitched_copies():
    data, out = noise(20, 64), np.zeros((20, 32), np.uint8)
    first, second = upload(np.zeros((20, 128), np.uint8)), upload(np.zeros((20, 50), np.uint8))
    for destination, source in [
        ((first, 128), (data.ctypes.data, 64)),
        ((second, 50), (first, 128)),
        ((out.ctypes.data, 32), (second, 50)),
    ]:
        check(hip.hipMemcpy2D(*destination, *source, 28, 20, hip.hipMemcpyKind.hipMemcpyDefault))
    assert (out == np.pad(data[:, :28], ((0, 0), (0, 4)))).all()


def test_kernels_reach_registered_host_memory(kernels):
    values = np.arange(4096, dtype=np.uint32)
    check(hip.hipHostRegister(values.ctypes.data, values.nbytes, 0))
    kernels.launch("add", 16, 256, int(check(hip.hipHostGetDevicePointer(values.ctypes.data, 0))), 5)
    check(hip.hipDeviceSynchronize())
    check(hip.hipHostUnregister(values.ctypes.data))
    assert (values == np.arange(4096) + 5).all()


def test_memory_is_counted_and_runs_out():
    _, free_before, total = hip.hipMemGetInfo()
    address = check(hip.hipMalloc(64 << 20))
    assert hip.hipMemGetInfo()[1] == free_before - (64 << 20)
    assert hip.hipMalloc(total - (1 << 20))[0] == hip.hipError_t.hipErrorOutOfMemory
    check(hip.hipFree(address))
    assert hip.hipMemGetInfo()[1] == free_before


def test_streams_run_beside_the_host_and_each_other(kernels, streams, pinned):
    flag, out = pinned.ctypes.data, pinned[1:].ctypes.data
    kernels.launch("await_flag", 1, 1, flag, out, stream=streams[0])
    assert hip.hipStreamQuery(streams[0])[0] == NOT_READY
    kernels.launch("store", 1, 1, flag, 42, stream=streams[1])
    check(hip.hipStreamSynchronize(streams[0]))
    assert pinned[1] == 42


@on_every_target
def test_events_order_streams_and_measure_time(kernels, streams, pinned):
    start, end = (check(hip.hipEventCreate()) for _ in range(2))
    check(hip.hipEventRecord(start, streams[0]))
    kernels.launch("await_flag", 1, 1, pinned.ctypes.data, pinned[1:].ctypes.data, stream=streams[0])
    check(hip.hipEventRecord(end, streams[0]))
    check(hip.hipStreamWaitEvent(streams[1], end, 0))
    kernels.launch("add", 1, 1, pinned[1:].ctypes.data, 100, stream=streams[1])
    assert hip.hipEventQuery(end)[0] == NOT_READY
    pinned[0] = 7
    check(hip.hipStreamSynchronize(streams[1]))
    assert pinned[1] == 107
    check(hip.hipEventSynchronize(end))
    assert check(hip.hipEventElapsedTime(start, end)) > 0


def test_more_launches_than_the_ring_holds(kernels, streams, pinned):
    for _ in range(20_000):
        kernels.launch("add", 1, 1, pinned.ctypes.data, 1, stream=streams[0])
    check(hip.hipStreamSynchronize(streams[0]))
    assert pinned[0] == 20_000


@on_every_target
def test_a_kernel_calls_the_host_to_print(kernels, capfd):
    kernels.launch("greet", 1, 2)
    check(hip.hipDeviceSynchronize())
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == "lane 0 says hello\nlane 1 says hello\n"


def test_there_can_be_more_allocations_than_linux_allows_mappings():
    addresses = [int(check(hip.hipMalloc(100))) for _ in range(70_000)]
    for address in addresses[0], addresses[-1]:
        check(hip.hipMemset(address, 7, 100))
        assert np.all(download(address, np.zeros(100, np.uint8)) == 7)
    for address in addresses:
        check(hip.hipFree(address))

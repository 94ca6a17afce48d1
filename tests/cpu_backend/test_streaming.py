"""Stores that bypass the cache, loads that are foreseen, and where large arrays lie."""

import ctypes
import mmap
import struct

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text
from zluda_py.artifacts import Target
from zluda_py.cpu_backend import runtime
from zluda_py.cpu_backend.abi import TRAILS, BlockField, Executable
from zluda_py.cpu_backend.codegen import compile_kernel
from zluda_py.ptx_parser import Module

THREADS = 96
COPY = """mad.wide.u32 %rd0, %g, 4, %a; ld.global.u32 %r0, [%rd0];
    mad.wide.u32 %rd1, %g, 4, %b; st.global.u32 [%rd1], %r0;"""


def run_block(body, source, destination, processor, streams, block=(THREADS, 1, 1)):
    """Gives the words that the kernel keeps: the bytes that it could have streamed, and its first trail."""
    code = compile_kernel(Module(module_text(body).encode()), "k", Target("cpu", processor, block=block))
    executable = Executable.from_bytes(code.binary)
    fields = ctypes.create_string_buffer(BlockField.TRAILS + 40 * TRAILS)
    struct.pack_into("3I", fields, BlockField.GRID, 1, 1, 1)
    struct.pack_into("I", fields, BlockField.STREAMS, streams)
    arguments = np.array([source.ctypes.data, destination.ctypes.data], np.uint64)
    workspace = aligned_zeros(executable.workspace_size)
    start = runtime.map_code(executable.image, len(executable.image))
    entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(start + executable.entry)
    entry(arguments.ctypes.data, fields, workspace.ctypes.data, None)
    runtime.unmap_code(start, len(executable.image))
    return struct.unpack_from("6q", fields, BlockField.STORED)


def aligned_zeros(count):
    return np.frombuffer(mmap.mmap(-1, 4 * count), np.uint32)


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("block", [(THREADS, 1, 1), (16, 6, 1)], ids=["whole warps", "rows"])
@pytest.mark.parametrize("words", [1, 4])
@pytest.mark.parametrize("misalignment", [0, 8])
def test_whole_and_partial_warps_at_any_alignment(processor, block, words, misalignment):
    running = THREADS - 11
    source, memory = np.arange(1, 1 + THREADS * words, dtype=np.uint32), aligned_zeros(1024)
    type, values = ("v4.u32", "{%r4, %r5, %r6, %r7}") if words == 4 else ("u32", "%r4")
    body = f"""setp.ge.u32 %p0, %g, {running}; @%p0 ret;
        mad.wide.u32 %a, %g, {4 * words}, %a; ld.global.{type} {values}, [%a];
        mad.wide.u32 %b, %g, {4 * words}, %b; st.global.{type} [%b], {values};"""
    cached, *_ = run_block(body, source, memory[misalignment:], processor, True, block)
    assert cached == (source.nbytes if misalignment else source[-32 * words :].nbytes)
    expected = np.zeros_like(memory)
    expected[misalignment:][: running * words] = source[: running * words]
    assert np.array_equal(memory, expected)


@pytest.mark.parametrize(
    ("rest", "may_stream"),
    [
        ("bar.sync 0; membar.cta; red.global.add.u32 [%a], 0;", True),
        ("membar.gl;", False),
        ("st.volatile.global.u32 [%a], 0;", False),
        ("red.release.gpu.global.add.u32 [%a], 0;", False),
        ("ld.global.u32 %r1, [%b+4]; st.global.u32 [%a], %r1;", False),
    ],
    ids=["within the block", "fence", "volatile", "release", "read back"],
)
def test_results_that_are_soon_read_stay_in_the_cache(rest, may_stream):
    stored, *_ = run_block(COPY + rest, aligned_zeros(THREADS), aligned_zeros(THREADS), PROCESSORS[0], False)
    assert stored == 4 * THREADS * may_stream


def test_a_grid_stride_loop_is_followed():
    source, destination = np.arange(5 * THREADS, dtype=np.uint32), aligned_zeros(5 * THREADS)
    body = f"""mov.u32 %r1, %nctaid.x; NEXT: {COPY} mad.lo.u32 %g, %r1, {THREADS}, %g;
        setp.lt.u32 %p0, %g, {len(source)}; @%p0 bra NEXT;"""
    _, _, step, _, period, jump = run_block(body, source, destination, PROCESSORS[0], False)
    assert (step, period, jump) == (4 * THREADS, 4, 4 * (32 - 4 * THREADS))
    assert np.array_equal(destination, source)


def test_a_launch_that_is_large_enough_to_stream():
    count = 5 << 20
    source, destination = np.arange(count, dtype=np.uint32), aligned_zeros(count)
    launch(module_text(COPY), source, destination, block=(256, 1, 1), grid=(count // 256, 1, 1))
    assert np.array_equal(destination, source)


def test_large_allocations_start_at_different_places_in_a_page():
    before = runtime.allocated()
    addresses = [runtime.allocate(8 << 20, True) for _ in range(3)]
    assert len({address % mmap.PAGESIZE for address in addresses}) == 3
    assert not any(address % 512 for address in addresses)
    for address in addresses:
        runtime.free(address, True)
    assert runtime.allocated() == before

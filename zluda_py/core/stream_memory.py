"""Waits for a value in memory, and writes of one, in a stream's order.

Each is a kernel of one thread. HIP's own waits compare without CUDA's wrap-around, and a host function that
waited would hold up the one thread that HIP has for them all.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from zluda_py.core.context import Context
from zluda_py.core.modules import CodeLibrary
from zluda_py.core.operations import Operation
from zluda_py.device import Queue


class Condition(IntEnum):
    GEQ = 0  # the difference, taken as signed, is not negative
    EQ = 1
    AND = 2
    NOR = 3


_WRITE, _FENCE = 4, 5
_ONE = (1, 1, 1)

# A 32-bit wait moves both words to the upper half, where the same comparisons serve.
_PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.entry memory_operation(.param .u64 address, .param .u64 value, .param .u32 action, .param .u32 size) {
    .reg .b64 %address, %value, %seen, %result;
    .reg .b32 %action, %size, %word;
    .reg .pred %wide, %is, %met;
    ld.param.u64 %address, [address];
    ld.param.u64 %value, [value];
    ld.param.u32 %action, [action];
    ld.param.u32 %size, [size];
    setp.eq.u32 %wide, %size, 8;
    fence.sc.sys;
    setp.lt.u32 %is, %action, 4;
    @%is bra WAIT;
    setp.ne.u32 %is, %action, 4;
    @%is ret;
    cvt.u32.u64 %word, %value;
    @%wide st.release.sys.global.u64 [%address], %value;
    @!%wide st.release.sys.global.u32 [%address], %word;
    ret;
WAIT:
    @!%wide shl.b64 %value, %value, 32;
POLL:
    @%wide ld.acquire.sys.global.u64 %seen, [%address];
    @!%wide ld.acquire.sys.global.u32 %word, [%address];
    @!%wide mov.b64 %seen, {0, %word};
    sub.s64 %result, %seen, %value;
    setp.ge.s64 %met, %result, 0;
    setp.eq.u32 %is, %action, 1;
    @%is setp.eq.u64 %met, %result, 0;
    setp.eq.u32 %is, %action, 2;
    and.b64 %result, %seen, %value;
    @%is setp.ne.u64 %met, %result, 0;
    setp.eq.u32 %is, %action, 3;
    or.b64 %result, %seen, %value;
    @!%wide or.b64 %result, %result, 0xffffffff;
    @%is setp.ne.s64 %met, %result, -1;
    @%met ret;
    nanosleep.u32 1000;
    bra POLL;
}
"""
_library = CodeLibrary(lambda: _PTX)


class _Wait(NamedTuple):
    polling: Operation

    def enqueue(self, queue: Queue) -> None:
        queue.isolate()
        self.polling.enqueue(queue)


def wait(context: Context, address: int, value: int, size: int, condition: Condition) -> Operation:
    """`size` is 4 or 8, and the address one that the context's kernels reach."""
    return _Wait(_launch(context, address, value, condition, size))


def write(context: Context, address: int, value: int, size: int) -> Operation:
    """Whoever sees the value also sees the stream's earlier writes."""
    return _launch(context, address, value, _WRITE, size)


def fence(context: Context) -> Operation:
    return _launch(context, 0, 0, _FENCE, 0)


def is_ours(library: CodeLibrary) -> bool:
    return library is _library


def _launch(context: Context, address: int, value: int, action: int, size: int) -> Operation:
    function = _library.module(context).function("memory_operation")
    return function.prepare(_ONE, _ONE, 0, struct.pack("<2Q2I", address, value, action, size))

"""Device malloc and free: next fit over a list of blocks, under one lock. `artifacts` gives the layout."""

from collections.abc import Iterator
from contextlib import contextmanager

from zluda_py.artifacts import HEAP_BLOCK_HEADER_SIZE, HEAP_HEADER_SIZE, HEAP_SYMBOL
from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import PRED, U64
from zluda_py.semantics.value import Value

_NEXT, _END = 8, 16
_IN_USE = 1


@contextmanager
def _holding(m: Machine, lock: Pointer) -> Iterator[None]:
    """The warp stays in the loop until all its lanes have had their turn, so none waits on a halted one."""
    waiting = m.cell(m.constant(PRED, 1))
    with m.loop() as leave_if:
        with m.when(waiting.get()), m.when(lock.atomic("cmpxchg", m.u32(0), m.u32(1)).eq(0)):
            m.fence("acquire", "device")
            yield
            m.fence("release", "device")
            lock.store(m.u32(0), ordering="monotonic", scope="device")
            waiting.set(0)
        leave_if(m.ballot(waiting.get()).eq(0))


def malloc(m: Machine, size: Value) -> Value:
    heap, result = m.symbol(HEAP_SYMBOL), m.cell(m.constant(U64, 0))
    end = (heap + _END).load(U64)
    needed = (size + 2 * HEAP_BLOCK_HEADER_SIZE - 1) & -HEAP_BLOCK_HEADER_SIZE
    with m.when(size < end), _holding(m, heap):
        position, searched = m.cell((heap + _NEXT).load(U64)), m.cell(m.constant(U64, HEAP_HEADER_SIZE))
        with m.loop() as leave_if:
            block = heap + position.get()
            header = _merge_free_blocks(m, block, heap + end)
            length, fits = header & ~_IN_USE, ~header.bit(0) & (header >= needed)
            with m.when(fits):
                with m.when(length > needed):
                    (block + needed).store(length - needed)
                block.store(needed | _IN_USE)
                result.set((block + HEAP_BLOCK_HEADER_SIZE).address)
            following = position.get() + fits.select(needed, length)
            position.set(following.eq(end).select(HEAP_HEADER_SIZE, following))
            searched.set(searched.get() + length)
            leave_if(fits | (searched.get() >= end))
        (heap + _NEXT).store(position.get())
    return result.get()


def _merge_free_blocks(m: Machine, block: Pointer, end: Pointer) -> Value:
    """Has a free block absorb the free ones after it, and gives its header."""
    header = m.cell(block.load(U64))
    with m.when(~header.get().bit(0)), m.loop() as leave_if:
        following = block + header.get()
        leave_if(following.address.eq(end.address))
        length = following.load(U64)
        leave_if(length.bit(0))
        header.set(header.get() + length)
        block.store(header.get())
    return header.get()


def free(m: Machine, address: Value) -> None:
    """Needs no lock, because malloc never writes the header of a block that is in use."""
    with m.when(address.ne(0)):
        m.fence("release", "device")
        Pointer(Space.GLOBAL, address - HEAP_BLOCK_HEADER_SIZE).atomic("and", address.like(~_IN_USE))

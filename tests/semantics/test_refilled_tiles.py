"""A tile of shared memory that is filled again with no barrier after its reads, as real programs do."""

import numpy as np
import pytest

from tests.support.launcher import kernel_text
from zluda_py.kernel_ir.nodes import Op
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

THREADS, ROUNDS = 128, 4


def reversing_kernel(second_tile=0, after_reads=""):
    """Reverses rows of the input through a tile, two rows a turn. The reads are under nested conditions."""
    rows = (
        f"""ld.global.u32 %r6, [%in]; st.shared.u32 [%r3+{tile}], %r6; bar.sync 0;
        setp.eq.u32 %p0, %t, 1000; @%p0 bra skipped{row}; setp.eq.u32 %p0, %t, 1001;
        @!%p0 ld.shared.u32 %r7, [%r4+{tile}]; st.global.u32 [%out], %r7; skipped{row}: {after_reads}
        add.u64 %in, %in, {4 * THREADS}; add.u64 %out, %out, {4 * THREADS};"""
        for row, tile in enumerate([0, second_tile])
    )
    body = f"""mov.u32 %r5, tiles; mad.lo.u32 %r3, %r2, 4, %r5;
        xor.b32 %r4, %r2, {THREADS - 1}; mad.lo.u32 %r4, %r4, 4, %r5; mov.u32 %r8, 0;
        again: {" ".join(rows)}
        add.u32 %r8, %r8, 2; setp.lt.u32 %p1, %r8, {ROUNDS}; @%p1 bra again;"""
    return kernel_text(body, before=".shared .align 4 .b8 tiles[16384];")


def test_every_warp_reads_the_tile_before_it_is_filled_again(gpu):
    given = np.arange(ROUNDS * THREADS, dtype=np.uint32).reshape(ROUNDS, THREADS)
    _, found = gpu.launch(reversing_kernel(), given, np.zeros_like(given), block=THREADS)
    assert np.array_equal(found, given[:, ::-1])


@pytest.mark.parametrize(
    ("choices", "barriers"),
    [({}, 4), ({"second_tile": 8192}, 2), ({"after_reads": "bar.sync 0;"}, 4)],
    ids=["racy", "two tiles in turn", "its own barriers"],
)
def test_only_a_racy_kernel_gets_more_barriers(choices, barriers):
    kernel = lower(Module(reversing_kernel(**choices).encode()), "k")
    assert sum(node.op is Op.BARRIER for node in kernel.nodes()) == barriers

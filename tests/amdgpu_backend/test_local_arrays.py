"""A short local array stays in registers though its indices vary, as that of CUDA's `sinf` does."""

import numpy as np

from tests.support.launcher import kernel_text
from zluda_py.amdgpu_backend import codegen
from zluda_py.ptx_parser import Module

STORES = "".join(f"add.u32 %r4, %t, {100 * i}; st.local.u32 [words+{4 * i}], %r4;" for i in range(7))
NEIGHBOURS = f"""
    .local .align 4 .b8 words[28];
    {STORES}
    ld.global.u32 %r5, [%in];
    sub.s32 %r5, 6, %r5;
    mov.u64 %rd1, words;
    mad.wide.s32 %rd1, %r5, 4, %rd1;
    ld.local.u32 %r6, [%rd1];
    ld.local.u32 %r7, [%rd1+-4];
    st.global.v2.u32 [%out], {{%r6, %r7}};
"""


def test_it_needs_no_scratch():
    module = Module(kernel_text(NEIGHBOURS, record=(4, 8)))
    assert b".private_segment_fixed_size: 0" in codegen.emit(module, ["k"], "gfx1100", "asm")


def test_each_thread_reads_its_own_elements(gpu):
    threads = np.arange(32, dtype=np.uint32)
    last = threads + 100 * (6 - threads % 6)
    assert np.array_equal(gpu.run(NEIGHBOURS, threads % 6, words=2), np.stack([last, last - 100], 1))

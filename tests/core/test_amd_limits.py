"""Where compute capability 8.6 promises more than an AMD GPU has, the error names the cause."""

from contextlib import closing

import numpy as np
import pytest

from tests.support.launcher import DriverError, Launcher, kernel_text

FILL = "mov.u32 %r3, big; mad.lo.u32 %r3, %t, 4, %r3; ld.u32 %r4, [%in]; add.u32 %r4, %r4, %r3;"


def using(space, size):
    body = f"""{FILL} st.{space}.u32 [%r3], 7; bar.sync 0; ld.{space}.u32 %r4, [%r4]; st.u32 [%out], %r4;"""
    return kernel_text(f".{space} .align 4 .b8 big[{size}]; {body}")


REFUSALS = [
    (
        using("shared", 70_000),
        {},
        "LAUNCH_OUT_OF_RESOURCES",
        "70000 bytes of shared memory a block, and gfx942",
    ),
    (using("local", 200_000), {}, "LAUNCH_OUT_OF_RESOURCES", "200000 bytes of local memory a thread"),
    (kernel_text(""), {"shared": 80_000}, "INVALID_VALUE", "80000 bytes of shared memory, and this device"),
    (kernel_text(""), {"grid": 1 << 27}, "NOT_SUPPORTED", "fewer than 2^32 threads"),
]


def test_a_kernel_gets_all_that_there_is_and_is_told_why_not_more(capfd):
    arrays = np.zeros(32, np.uint32), np.zeros(32, np.uint32)
    with closing(Launcher("sim:gfx942")) as gpu:  # which has the least
        for space, size in ("shared", 64 << 10), ("local", 127 << 10):
            assert np.all(gpu.launch(using(space, size), *arrays)[1] == 7)
        for ptx, launch, status, cause in REFUSALS:
            with pytest.raises(DriverError, match=status):
                gpu.launch(ptx, *arrays, **launch)
            assert cause in capfd.readouterr().err

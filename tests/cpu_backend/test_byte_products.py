"""dp4a, which each kind of processor does in its own way."""

import itertools

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text
from tests.support.devices import missing_flags

SIGNS = list(itertools.product("us", repeat=2))
VNNI = "x86-64-v4+avx512vnni"
# A host with AVX-512 simulates nothing.
RUNNABLE = {*PROCESSORS, "x86-64-v4", *[VNNI] * bool(missing_flags("x86-64-v4"))}


@pytest.mark.parametrize("processor", sorted(RUNNABLE))
def test_every_signedness_with_extreme_bytes_and_totals(processor):
    random = np.random.default_rng(0)
    given = random.integers(256, size=(1024, 4, 4), dtype=np.uint8)
    given[:512] = random.choice([0, 1, 127, 128, 255], (512, 4, 4))
    given[:4, :2] = np.array(list(itertools.product([128, 255], repeat=2)))[..., None]
    results = np.zeros((1024, 4), np.uint32)
    products = (f"dp4a.{a}32.{b}32 %r{4 + n}, %r0, %r1, %r2;" for n, (a, b) in enumerate(SIGNS))
    body = f"""mad.wide.u32 %a, %g, 16, %a; ld.global.v4.u32 {{%r0, %r1, %r2, %r3}}, [%a];
        {" ".join(products)}
        mad.wide.u32 %b, %g, 16, %b; st.global.v4.u32 [%b], {{%r4, %r5, %r6, %r7}};"""
    launch(module_text(body), given, results, processor=processor, grid=(32, 1, 1))
    numbers = {"u": given.astype(np.int64), "s": given.view(np.int8).astype(np.int64)}
    totals = given.view(np.uint32)[:, 2, 0]
    expected = [(totals + (numbers[a][:, 0] * numbers[b][:, 1]).sum(1)) % 2**32 for a, b in SIGNS]
    assert np.array_equal(results.T, expected)

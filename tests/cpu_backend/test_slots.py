"""Matrix products share their operands' slots, and lose them to one another."""

import numpy as np
import pytest

from tests.support.cpu import launch, module_text
from zluda_py.cpu_backend import slots

# Each adds the product of an A and a B to one of two sums.
PRODUCTS = [(0, 0, 0), (0, 1, 1), (1, 1, 0), (1, 1, 0), (0, 0, 1), (1, 0, 1), (0, 1, 0)]


@pytest.mark.parametrize("count", [6, 7, 9, slots.COUNT])
def test_a_row_of_products_in_a_loop(count, monkeypatch):
    monkeypatch.setattr(slots, "COUNT", count)
    found, slot_for = [], slots._Holders.slot_for
    monkeypatch.setattr(
        slots._Holders, "slot_for", lambda *given: found.append(slot_for(*given)) or found[-1]
    )
    factors = np.random.default_rng(0).integers(-128, 128, (32, 4, 4), np.int8)
    sums = ["{%r4, %r5}", "{%r6, %r7}"]
    products = (
        f"mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {sums[c]}, {{%r{a}}}, {{%r{2 + b}}}, {sums[c]};"
        for a, b, c in PRODUCTS
    )
    body = f"""mad.wide.u32 %a, %t, 16, %a; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%a];
        {" ".join(f"mov.b32 %r{n}, 0;" for n in range(4, 9))}
        AGAIN: {" ".join(products)} add.u32 %r8, %r8, 1; setp.lt.u32 %p0, %r8, 3; @%p0 bra AGAIN;
        mad.wide.u32 %b, %t, 16, %b; st.global.v4.b32 [%b], {{%r4, %r5, %r6, %r7}};"""
    results = np.zeros((32, 2, 2), np.int32)
    launch(module_text(body), factors, results)

    matrices = factors.astype(np.int32).transpose(1, 0, 2).reshape(4, 8, 16)
    expected = np.zeros((2, 8, 8), np.int32)
    for a, b, c in PRODUCTS:
        expected[c] += 3 * matrices[a] @ matrices[2 + b].T
    assert np.array_equal(results.transpose(1, 0, 2).reshape(2, 8, 8), expected)
    copied = sum(not is_there for _, is_there in found) - 2 * len(PRODUCTS)
    assert copied == 8 if count > 20 else 8 < copied < 4 * len(PRODUCTS)

"""Branches on `index < bound` and its kin, whose lanes scalar code finds."""

import itertools
import operator

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text

RELATIONS = ("lt", "le", "gt", "ge")


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("type", ["u32", "s32", "u64", "s64"])
@pytest.mark.parametrize(
    ("block", "stride", "alignment"),
    [((32, 1, 1), 1, 32), ((16, 2, 1), 3, 64), ((32, 1, 1), 1, 1)],
    ids=["whole warp", "rows", "may overflow"],
)
def test_each_relation_at_the_edges_of_the_range(processor, type, block, stride, alignment):
    """A block has a start and a bound. Each comparison that holds sets a byte."""
    bits, dtype = int(type[1:]), np.dtype(f"{'i' if type[0] == 's' else 'u'}{int(type[1:]) // 8}")
    edges = [0, 128, 2 ** (bits - 1) - 64, 2 ** (bits - 1) - 5, 2 ** (bits - 1), 2**bits - 64, 2**bits - 5]
    distances = [-1, 0, 1, 2, 3, 15, 30, 31, 32, 45, 46, 2 ** (bits - 1), 2 ** (bits - 1) + 7]
    pairs = [(e & -alignment, (e & -alignment) + d & 2**bits - 1) for e in edges for d in distances]
    cases = np.array(pairs, f"u{bits // 8}").view(dtype)
    start, bound, index = (f"%r{'d' * (bits == 64)}{n}" for n in (5, 6, 7))
    body = f"""mov.u32 %r0, %ctaid.x; mad.wide.u32 %a, %r0, {bits // 4}, %a; mad.wide.u32 %b, %g, 16, %b;
        ld.global.v2.b{bits} {{{start}, {bound}}}, [%a]; and.b{bits} {start}, {start}, {-alignment};
        mov.u32 %r0, %tid.x; cvt.u{bits}.u32 {index}, %r0;
        mad.lo.u{bits} {index}, {index}, {stride}, {start};"""
    comparisons = list(itertools.product(RELATIONS, (1, -1)))
    for place, (relation, order) in enumerate(comparisons):
        body += f"""setp.{relation}.{type} %p0, {", ".join((index, bound)[::order])};
            @%p0 st.global.u8 [%b+{place}], 1;"""
    body += f"""setp.lt.{type} %p0, {index}, {bound}; setp.gt.and.u32 %p0, %r0, 2, %p0;
        @%p0 st.global.u8 [%b+{len(comparisons)}], 1;"""
    results = np.zeros((len(cases), 32, 16), np.uint8)
    launch(module_text(body), cases, results, processor=processor, block=block, grid=(len(cases), 1, 1))

    columns = np.arange(32, dtype=dtype) % block[0]
    operands = (cases[:, :1] + stride * columns, cases[:, 1:])
    expected = [getattr(operator, relation)(*operands[::order]) for relation, order in comparisons]
    expected.append(expected[0] & (columns > 2))
    assert np.array_equal(results[..., : len(expected)], np.stack(expected, -1))

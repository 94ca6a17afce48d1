"""Vectors of values that are loaded and stored without being sorted into lanes, and those that must be."""

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text
from zluda_py.cpu_backend import body

THREADS, RUNNING = 96, 75
FOUR = "{%r4, %r5, %r6, %r7}"


def each(instruction):
    return "".join(instruction.replace("#", f"%r{4 + word}").replace("@", str(word)) for word in range(4))


# What happens to the four words, what that gives, and whether they can stay unsorted.
CASES = {
    "copy": ("", lambda x: x, True),
    "alike": (each("mad.lo.u32 #, #, #, %x2;"), lambda x: x * x + 16, True),
    "through shared memory": (
        f"""mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 16, %r1;
        st.shared.v4.u32 [%r1], {FOUR}; ld.shared.v4.u32 {FOUR}, [%r1];""",
        lambda x: x,
        True,
    ),
    "narrower": (
        "ld.global.v4.u8 {%h0, %h1, %h2, %h3}, [%rd1];" + each("cvt.u32.u16 %r1, %h@; add.u32 #, #, %r1;"),
        lambda x: x + x.view(np.uint8).reshape(-1, 4)[:THREADS],
        True,
    ),
    "swapped": ("mov.u32 %r1, %r4; mov.u32 %r4, %r5; mov.u32 %r5, %r1;", lambda x: x[:, [1, 0, 2, 3]], False),
    "other constants": (each("add.u32 #, #, 1@;"), lambda x: x + np.arange(10, 14), False),
    "the thread's own": (each("add.u32 #, #, %t;"), lambda x: x + np.arange(THREADS)[:, None], False),
    "one seen again": (
        "add.u32 %r1, %r5, 7;",
        lambda x: np.stack([x[:, 0], x[:, 1], x[:, 1] + 7, x[:, 3]], 1),
        False,
    ),
    "one seen later": (
        "add.u32 %r1, %r5, 7;",
        lambda x: np.stack([x[:, 0], x[:, 1], x[:, 1] + 7, x[:, 3]], 1),
        False,
    ),
}
ENDINGS = {
    "one seen again": "st.global.u32 [%b+8], %r1;",
    "one seen later": "bar.sync 0; st.global.u32 [%b+8], %r1;",
}


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("name", CASES)
def test_results_reach_their_own_threads(processor, name, monkeypatch):
    work, meaning, is_unsorted = CASES[name]
    found, find = [], body.unsorted_accesses
    monkeypatch.setattr(body, "unsorted_accesses", lambda *given: found.append(find(*given)) or found[-1])
    source = np.random.default_rng(0).integers(0, 1 << 32, (THREADS, 4), np.uint32)
    results = np.zeros_like(source)
    text = f"""setp.ge.u32 %p0, %t, {RUNNING}; @%p0 ret; mad.wide.u32 %rd0, %t, 16, %a;
        mad.wide.u32 %rd1, %t, 4, %a; mad.wide.u32 %b, %t, 16, %b;
        ld.global.v4.u32 {FOUR}, [%rd0]; {work} st.global.v4.u32 [%b], {FOUR};
        {ENDINGS.get(name, "")}"""
    module = module_text(text, f".shared .align 16 .b8 tile[{source.nbytes}];")
    launch(module, source, results, processor=processor, block=(16, THREADS // 16, 1))
    assert np.array_equal(results[:RUNNING], meaning(source)[:RUNNING].astype(np.uint32))
    assert not results[RUNNING:].any()
    assert any(found) == is_unsorted

import pytest

from tests.support.launcher import kernel_text
from zluda_py.kernel_ir.nodes import Op, Space
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

WINDOWS = ".shared .b32 ours[8]; .local .b32 mine[8]; cvta.shared.u64 %rd4, ours; cvta.local.u64 %rd5, mine;"
TEST = "setp.eq.u32 %p0, %t, 0;"


def lowered(body, **options):
    return lower(Module(kernel_text(body)), "k", **options)


@pytest.mark.parametrize(
    ("address", "space"),
    [
        ("mov.u64 %rd6, %out;", Space.GLOBAL),
        ("ld.u64 %rd6, [%in];", Space.GLOBAL),
        ("mad.wide.u32 %rd6, %t, 4, %rd4;", Space.SHARED),
        (
            "mov.u64 %rd6, %rd5; on: add.u64 %rd6, %rd6, 4; setp.lt.u64 %p1, %rd6, %in; @%p1 bra on;",
            Space.LOCAL,
        ),
        ("add.u64 %rd7, %rd4, 8; sub.u64 %rd7, %rd7, %rd4; add.u64 %rd6, %out, %rd7;", Space.GLOBAL),
        (f"{TEST} selp.u64 %rd6, %rd4, %out, %p0;", Space.GENERIC),
        (f"{TEST} mov.u64 %rd6, %rd4; on: @%p0 bra off; mov.u64 %rd6, %rd5; bra on; off:", Space.GENERIC),
        ("st.u64 [%in], %rd4; ld.u64 %rd6, [%in+8];", Space.GENERIC),
    ],
)
def test_a_generic_store_gets_its_space_only_when_that_is_certain(address, space):
    *_, store = (
        node for node in lowered(f"{WINDOWS} {address} st.u32 [%rd6], 1;").nodes() if node.op is Op.STORE
    )
    assert store.detail.space is space


def test_a_known_block_shape_decides_branches():
    body = "mov.u32 %r4, %ntid.x; setp.gt.u32 %p0, %r4, 64; @%p0 st.u32 [%out], 1;"
    assert len(lowered(body).blocks) == 3
    assert [node.op for node in lowered(body, block=(64, 1, 1)).nodes()] == []


@pytest.mark.parametrize(
    ("step", "pauses"),
    [
        ("ld.volatile.u32 %r4, [%in];", True),
        ("atom.cas.b32 %r4, [%in], 0, 1;", True),
        ("ld.u32 %r4, [%in];", False),
        ("red.add.u32 [%in], 1; add.u32 %r4, %r4, 1;", False),
    ],
)
def test_only_loops_that_watch_other_threads_pause(step, pauses):
    kernel = lowered(f"on: {step} setp.lt.u32 %p0, %r4, 9; @%p0 bra on;")
    assert any(node.op is Op.PAUSE for node in kernel.nodes()) == pauses

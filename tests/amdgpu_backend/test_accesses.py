"""The instructions that accesses, arguments, launch bounds and divisions become."""

import re
from collections import Counter

import numpy as np
import pytest

from tests.support.launcher import kernel_text
from zluda_py.amdgpu_backend import codegen
from zluda_py.ptx_parser import Module

TILE = ".shared .align 4 .b8 tile[4096];"


def assembly(body, processor="gfx942", *, bounds="", **text):
    ptx = kernel_text(body, **text).replace(".u64 out)", f".u64 out) {bounds}")
    return codegen.emit(Module(ptx.encode()), ["k"], processor, "asm").decode()


def count(text, prefix):
    mnemonics = Counter(re.findall(r"^\t([a-z]\w+)", text, re.MULTILINE))
    return sum(number for name, number in mnemonics.items() if name.startswith(prefix))


def figure(text, name):
    return int(re.search(rf"\.{name}:? +(\d+)", text)[1])


def summed(load, offsets):
    return "".join(f"{load.format(offset)}; add.f32 %f0, %f0, %f1;" for offset in offsets)


@pytest.mark.parametrize("processor", ["gfx1100", "gfx942"])
def test_generic_accesses_are_not_flat(processor):
    body = """mov.u64 %rd1, tile; cvta.shared.u64 %rd1, %rd1; mad.wide.u32 %rd1, %r2, 4, %rd1;
        ld.u32 %r4, [%in]; st.u32 [%rd1], %r4; bar.sync 0; ld.u32 %r4, [%rd1+4]; st.u32 [%out], %r4;"""
    text = assembly(body, processor, before=TILE)
    assert (count(text, "flat_"), count(text, "global_"), count(text, "ds_")) == (0, 2, 2)


def test_a_pointer_that_a_loop_moves_keeps_wide_loads_and_immediate_offsets():
    body = f"""
    next: {summed("ld.global.f32 %f1, [%in+{}]", (0, 4, 8, 12, 256))}
        add.u64 %in, %in, 512; setp.lt.f32 %p0, %f0, 100.0; @%p0 bra next;
        st.global.f32 [%out], %f0;"""
    text = assembly(body)
    assert (count(text, "global_load"), count(text, "global_load_dwordx4")) == (2, 1)
    assert len(set(re.findall(r"global_load\S+ \S+ (\S+),", text))) == 1


def test_neighbours_in_shared_memory_are_loaded_together_inside_a_loop():
    body = f"""mov.u32 %r4, tile; mad.lo.u32 %r4, %r2, 32, %r4;
    next: st.shared.f32 [tile], %f0; bar.sync 0; {summed("ld.shared.f32 %f1, [%r4+{}]", range(0, 32, 4))}
        setp.lt.f32 %p0, %f0, 100.0; @%p0 bra next;
        st.global.f32 [%out], %f0;"""
    text = assembly(body, "gfx1100", before=TILE)
    assert count(text, "ds_load") == count(text, "ds_load_b128") == 2


def test_a_base_and_a_short_offset_need_no_wide_addition():
    body = "ld.param.u64 %rd1, [out]; mad.wide.u32 %rd1, %r2, 4, %rd1; st.global.u32 [%rd1+64], %r2;"
    assert re.search(r"global_store_dword v\d+, v\d+, s\[\d+:\d+\] offset:64", assembly(body))


def test_uniform_data_that_nothing_writes_is_loaded_by_the_scalar_unit():
    body = """st.global.u32 [%out], %t; ld.param.u64 %rd1, [in]; mad.wide.u32 %rd1, %r0, 4, %rd1;
        ld.global{}.u32 %r4, [%rd1]; st.global.u32 [%out+4], %r4;"""
    assert count(assembly(body.format(".nc")), "global_load") == 0
    assert count(assembly(body.format("")), "global_load") == 1


def test_a_kernel_of_known_shape_asks_for_nothing_but_its_arguments():
    text = assembly("st.global.u32 [%out], %t;", bounds=".reqntid 128")
    assert figure(text, "kernarg_segment_size") == 16
    unused = ("user_sgpr_dispatch_ptr", "user_sgpr_queue_ptr", "system_sgpr_workgroup_id_y")
    assert not any(figure(text, f"amdhsa_{name}") for name in (*unused, "system_vgpr_workitem_id"))
    assert count(text, "s_load") == 1


@pytest.mark.parametrize(
    ("bounds", "fits"),
    [
        ("", False),
        (".maxntid 256", True),
        (".reqntid 16, 16", True),
        (".maxntid 256 .minnctapersm 2", True),
        (".maxntid 256 .minnctapersm 4", False),
        (".maxntid 256 .maxnreg 128", True),
        (".maxntid 256 .maxnreg 64", False),
    ],
)
def test_launch_bounds_decide_whether_a_thread_gets_more_than_128_registers(bounds, fits):
    words = range(140)
    body = ".reg .b32 %w<140>;" + "".join(f"ld.volatile.global.u32 %w{n}, [%in+{4 * n}];" for n in words)
    body += "".join(f"st.volatile.global.u32 [%out+{4 * n}], %w{n};" for n in words)
    text = assembly(body, bounds=bounds)
    assert (figure(text, "vgpr_count") > 128, figure(text, "private_segment_fixed_size") == 0) == (fits, fits)


def test_a_float_reduction_does_not_ask_for_the_old_value():
    text = assembly("ld.global.f32 %f0, [%in]; red.global.add.f32 [%out], %f0;")
    returns = ["sc0" in line for line in re.findall(r"global_atomic_add_f32.*", text)]
    assert returns == [False]


def test_float_additions_flush_on_both_sides_of_the_shortcut(gpu):
    """The largest subnormal changes a sum with up to about 2^-102."""
    addends = np.float32(2.0) ** np.arange(-112, -96, dtype=np.float32)
    body = "ld.f32 %f0, [%in]; st.u32 [%out], 0x807FFFFF; red.global.add.f32 [%out], %f0;"
    assert np.array_equal(gpu.run(body, addends, dtype=np.float32), addends)


def test_signed_divisions_by_one_number_share_a_reciprocal():
    body = """ld.param.u32 %r4, [in]; ld.global.v2.u32 {%r5, %r6}, [%out];
        div.s32 %r5, %r5, %r4; rem.s32 %r6, %r6, %r4; st.global.v2.u32 [%out], {%r5, %r6};"""
    assert count(assembly(body), "v_rcp") == 1


def test_a_shared_scalar_does_not_misalign_an_array_or_add_padding():
    body = f"""st.shared.u32 [flag], %t; st.shared.u32 [tile+64], %t; bar.sync 0;
        mov.u32 %r4, tile; mad.lo.u32 %r4, %r2, 16, %r4;
        {summed("ld.shared.f32 %f1, [%r4+{}]", range(0, 16, 4))} st.global.f32 [%out], %f0;"""
    text = assembly(body, before=f".shared .u32 flag; {TILE}")
    assert count(text, "ds_read") == count(text, "ds_read_b128") == 1
    assert figure(text, "group_segment_fixed_size") == 4100


@pytest.mark.parametrize(("pragma", "stores"), [("", 4), ('.pragma "nounroll";', 1)])
def test_a_loop_stays_rolled_if_its_author_says_so(pragma, stores):
    body = f"""mov.u32 %r4, 0;
    next: {pragma} st.global.u32 [%out], %r4; add.u64 %out, %out, 256;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 4; @%p0 bra next;"""
    assert count(assembly(body), "global_store") == stores


ROWS = """ld.param.u64 %rd1, [in]; cvt.s64.s32 %rd2, %t; mov.u32 %r4, 0; mov.u32 %r7, 0;
    ld.global.u32 %r8, [%out];
    next: .pragma "nounroll";
    cvt.s64.s32 %rd3, %r4; sub.s64 %rd3, %rd3, %rd2; add.s64 %rd3, %rd3, 31; mul.lo.s64 %rd3, %rd3, 12;
    add.s64 %rd3, %rd1, %rd3; ld.global.u32 %r5, [%rd3+4]; mad.lo.u32 %r7, %r7, 3, %r5;
    add.u32 %r4, %r4, 2; setp.lt.s32 %p0, %r4, %r8; @%p0 bra next;
    st.global.u32 [%out], %r7;"""


def test_a_loop_keeps_the_fixed_part_of_an_address_outside():
    loop = re.search(r"Inner Loop Header.*s_cbranch", assembly(ROWS), re.DOTALL)[0]
    assert count(loop, "v_sub") == 0
    assert count(loop, "global_load") == 1


def test_a_regrouped_address_is_the_same(gpu):
    table = np.arange(64 * 3, dtype=np.uint32).reshape(64, 3) ** 2
    _, out = gpu.launch(kernel_text(ROWS), table, np.full(32, 32, np.uint32))
    expected = np.zeros(32, np.uint32)
    for step in range(0, 32, 2):
        expected = expected * 3 + table[step - np.arange(32) + 31, 1]
    assert np.array_equal(out, expected)

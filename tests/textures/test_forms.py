"""We translate, or refuse by name, every texture and surface form that ptxas accepts."""

import re
from itertools import product

import numpy as np
import pytest

from tests.support.launcher import DriverError
from tests.support.legal_forms import legal_forms, module_text, untranslated
from zluda_py.errors import UnsupportedPtx
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

GEOMETRIES = "1d 2d 3d a1d a2d cube acube"
CLAMPS = "- trap clamp zero"
TYPES = "b8 b16 b32 b64 u8 u16 u32 s32 u64 s64 f16 f16x2 f32 f64"
QUERIES = """width height depth channel_data_type channel_order normalized_coords array_size num_mipmap_levels
    num_samples force_unnormalized_coords filter_mode addr_mode_0 addr_mode_1 addr_mode_2 memory_layout"""
VECTORS = ["%r1", "{%r1}", "{%r1, %r2}", "{%r1, %r2, %r3, %r4}"]
PLACES = [f"[%rd1, {vector}]" for vector in VECTORS]
LINE, PLANE = PLACES[1:3]
LOOKUPS = [f"D, {place}" for place in PLACES]
OPTIONS = [", %f1", *(f", {vector}{compare}" for vector in VECTORS[1:] for compare in ("", ", %f1"))]
EXTRAS = [f"D|%p1, {PLACES[3]}{option}" for option in OPTIONS]

# Each row is the choices for an opcode and its modifiers (- for none), and operand lists to try.
FAMILIES = [
    (["tex", GEOMETRIES, "v4.f32", "s32 f32"], LOOKUPS + EXTRAS),
    (["tex", "2dms a2dms", "v4.f32", "s32 f32"], LOOKUPS[-1:]),  # shorter vectors crash ptxas
    (["tex", "- base", "1d", "- v2 v4", TYPES, "s32 u32 f32 f16"], [f"D, {LINE}"]),
    (
        ["tex.level", GEOMETRIES, "v4.u32", "s32 f32"],
        [f"D, {PLACES[3]}, %r5{o}" for o in ("", *OPTIONS[::2])],
    ),
    (["tex.grad", GEOMETRIES, "v4.s32", "s32 f32"], [f"D, {PLACES[3]}, {v}, {v}" for v in VECTORS]),
    (["tld4", "r", GEOMETRIES, "v4.f32.f32"], LOOKUPS + EXTRAS),
    (["tld4", "- g b a", "2d", "v2 v4", TYPES, "s32 f32"], [f"D, {PLANE}"]),
    (["txq suq", "- level", QUERIES, "b32 u32"], ["%r1, [%rd1]", "%r1, [%rd1], %r2"]),
    (["istypep", "texref samplerref surfref"], ["%p1, %rd1"]),
    (["suld", "b p", GEOMETRIES, "b32.trap"], LOOKUPS),
    (["suld", "b p", "1d", "- v2 v4", TYPES, "zero"], [f"D, {LINE}"]),
    (["suld.b.2d", "- ca cg cs lu cv wb wt", "b32", CLAMPS], [f"D, {PLANE}"]),
    (["sust sured.add", "b p", GEOMETRIES, "b32 u32", "trap"], [f"{place}, D" for place in PLACES]),
    (["sust", "b p", "1d", "- v2 v4", TYPES, "zero"], [f"{LINE}, D"]),
    (["sust", "b p", "2d", "- ca cg cs lu cv wb wt", "b32", CLAMPS], [f"{PLANE}, D"]),
    (["sured", "b p", "add min max and or", "1d", TYPES, "- clamp"], [f"{LINE}, D"]),
]
REFUSED = re.compile(
    r"""2dms | force_unnormalized_coords | sust\.p.*\.b(8|16|64)\b
    | \.(2d|3d|a.d|a?cube)\..*\[%rd1,.%r1\]   # a scalar for several coordinates
    | grad\.a?cube.*\{%r1(,.%r2)?\};          # too short a gradient""",
    re.VERBOSE,
)


def candidates():
    for choices, operand_lists in FAMILIES:
        for chosen, operands in product(product(*map(str.split, choices)), operand_lists):
            form = ".".join(part for part in chosen if part != "-")
            width = re.search(r"\.[busf](\d+x?)", form + ".b32")[1]
            name = {"8": "%h", "16": "%h", "64": "%rd"}.get(width, "%r")
            count = int(re.search(r"\.v(\d)", form + ".v1")[1])
            data = ", ".join(f"{name}{8 + index}" for index in range(count))
            yield f"{form} {operands.replace('D', f'{{{data}}}')};"


def test_every_legal_form_translates_or_is_refused_by_name(tmp_path):
    legal = list(legal_forms(list(candidates()), "sm_89", tmp_path, ""))
    assert len(legal) >= 300
    gaps = list(untranslated([form for form in legal if not REFUSED.search(form)], "sm_89", ""))
    assert not gaps, "\n".join(gaps)
    for form in filter(REFUSED.search, legal):
        with pytest.raises(UnsupportedPtx, match="not supported"):
            lower(Module(module_text([form], "sm_89", "")), "k")


@pytest.mark.parametrize("handle", ["0", "%in"])
def test_what_is_not_a_texture_fails_the_launch(gpu, handle):
    with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
        body = f"mov.u64 %rd1, {handle}; tex.1d.v4.s32.s32 {{%r1, %r2, %r3, %r4}}, [%rd1, {{%t}}];"
        gpu.run(body, np.zeros(32, np.uint64))

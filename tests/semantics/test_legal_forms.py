"""Of the instructions that are not functions of their operands, we translate every form that ptxas accepts.

The candidates are a generous superset, written without regard to our spellings.
"""

import re
from itertools import product

import pytest

from tests.support.legal_forms import legal_forms, untranslated

TYPES = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64"
SPACES = "- global shared shared::cta shared::cluster local const"
ORDERS = "- weak volatile relaxed acquire release acq_rel sc"
SCOPES = "- cta cluster gpu sys"
CACHES = "- ca cg cs lu cv wb wt"
EVICTIONS = "- " + " ".join(
    f"L{n}::evict_{when}" for n in "12" for when in ("normal", "unchanged", "first", "last")
)
UPDATES = "and or xor cas exch add inc dec min max"
SHARED = "- shared shared::cta shared::cluster"

# Each row is an opcode, the choices for each modifier (- for none), and operand lists to try.
# D stands for a register of the last modifier's type, or a vector of them.
LOAD, STORE = ["D, [%in]", "D, [%in], %rd1"], ["[%in], D", "[%in], D, %rd1"]
ATOM = ["D, [%in], D", "D, [%in], D, D", "D, [%in], D, %rd1"]
BARRIER = ["1", "%r1, 64", "%r2, 1, %p0", "%r2, 1, %r3, !%p0", "%p1, 1, %p0", "%p1, 1, 64, %p0"]
FAMILIES = [
    *(
        row
        for opcode, operands in (("ld", LOAD), ("ldu", LOAD), ("st", STORE))
        for row in (
            (opcode, [SPACES, "- v2 v4 v8", TYPES], operands[:1]),
            (opcode, ["- mmio", ORDERS, SCOPES, "- global shared", "- v2", "u32"], operands[:1]),
            (opcode, ["global", CACHES, "- nc", EVICTIONS + " L1::no_allocate", "u32"], operands[:1]),
            (opcode, ["- volatile", "- global", "- L2::cache_hint", "- L2::64B L2::256B", "u32"], operands),
        )
    ),
    *(
        row
        for opcode, operands in (("atom", ATOM), ("red", STORE))
        for row in (
            (opcode, ["global", UPDATES, "- noftz", "- v2 v4 v8", TYPES], operands[:2]),
            (opcode, [ORDERS, SCOPES, SPACES, "add", "u32"], operands[:1]),
            (opcode, ["- global", UPDATES, "L2::cache_hint", "u32 b32"], operands),
        )
    ),
    ("mov", ["- v2 v4", TYPES + " pred"], ["D, D"]),
    ("cvta", ["- to", SPACES + " param param::entry", "u32 u64"], ["D, D"]),
    ("isspacep", [SPACES + " param param::entry"], ["%p0, %in", "%p0, %r1"]),
    ("fence membar", [ORDERS, "- proxy", SCOPES + " gl alias async", "- global shared::cta"], [""]),
    ("bar barrier", ["- cta", "sync arrive red", "- popc and or", "- aligned", "- u32 pred"], BARRIER),
    ("bar", ["warp", "sync"], ["-1", "%r1"]),
    (
        "shfl",
        ["- sync", "up down bfly idx", "b32 f32"],
        ["%r1, %r2, 1, 31, -1", "%r1|%p0, %f2, %r3, %r4, %r5"],
    ),
    ("vote", ["sync", "all any uni ballot", "pred b32"], ["D, %p1, -1", "D, !%p1, %r1"]),
    ("match", ["any all", "sync", "b32 b64 u32"], ["%r1, D, -1", "%r1|%p0, D, %r2", "_|%p0, D, %r2"]),
    ("redux", ["sync", UPDATES, "- abs", "- NaN", "u32 s32 b32 f32 u64"], ["D, D, -1"]),
    ("activemask", ["b32"], ["D"]),
    ("elect", ["sync"], ["%r1|%p0, -1", "_|%p0, %r1"]),
    (
        "mbarrier",
        [
            "init inval arrive arrive_drop expect_tx complete_tx test_wait try_wait",
            "- noComplete expect_tx parity",
            "- release.cta relaxed.cta acquire.cta acquire.cluster",
            SHARED,
            "b64",
        ],
        [
            *(f"{result}[%in]{count}" for result in ("", "_, ", "%rd1, ") for count in ("", ", 2")),
            *(f"%p0, [%in], {state}" for state in ("%rd1", "%r1", "%rd1, 9")),
        ],
    ),
    ("mbarrier", ["pending_count", "b64"], ["%r1, %rd1"]),
    (
        "cp",
        ["async", "ca cg", SHARED, "global", "- L2::cache_hint", "- L2::128B"],
        [
            f"[%r1], [%in], {size}{rest}"
            for size in (4, 16)
            for rest in ("", ", 2", ", %p0", ", %rd1", ", %r2, %rd1")
        ],
    ),
    ("cp", ["async", "commit_group wait_group wait_all"], ["", "1"]),
    ("cp", ["async.mbarrier.arrive", "- noinc", SHARED, "b64"], ["[%in]"]),
    (
        "prefetch prefetchu applypriority discard",
        [SPACES, EVICTIONS + " L1 L2 tensormap"],
        ["[%in]", "[%in], 128"],
    ),
    (
        "createpolicy",
        ["fractional range range.global cvt", EVICTIONS + " L2", EVICTIONS, "b64"],
        ["D", "D, 0.5", "D, %f1", "D, D", "D, [%in], 128, %r1"],
    ),
    ("stacksave stackrestore alloca nanosleep", ["u32 u64"], ["D", "D, 8", "D, D, 16"]),
    ("trap brkpt pmevent griddepcontrol", ["- mask wait launch_dependents"], ["", "1"]),
]
SPECIAL_REGISTERS = """tid.x tid.w ntid.z ctaid.y nctaid.z laneid warpid nwarpid smid nsmid gridid lanemask_eq
    lanemask_le lanemask_lt lanemask_ge lanemask_gt clock clock_hi clock64 pm0 pm7 pm3_64 envreg0 envreg31
    globaltimer globaltimer_lo globaltimer_hi reserved_smem_offset_begin reserved_smem_offset_end
    reserved_smem_offset_cap reserved_smem_offset_0 reserved_smem_offset_1 total_smem_size aggr_smem_size
    dynamic_smem_size current_graph_exec clusterid.x cluster_ctarank"""
REGISTERS = ".reg .b128 %q<8>;"
# Beyond sm_89, these are refused by name.
REFUSED = re.compile(r"atom.*\.b128")


def register_for(modifiers):
    type = modifiers[-1] if modifiers else ""
    width = "32" if type.endswith("x2") else re.sub(r"\D", "", type)
    name = {"": "%p", "8": "%h", "16": "%h", "64": "%rd", "128": "%q"}.get(width, "%r")
    count = next((int(modifier[1]) for modifier in modifiers if re.fullmatch(r"v\d", modifier)), 0)
    return "{" + ", ".join(f"{name}{index}" for index in range(count)) + "}" if count else f"{name}2"


def candidates():
    for opcodes, choices, operand_lists in FAMILIES:
        for opcode, *chosen in product(opcodes.split(), *map(str.split, choices)):
            modifiers = [modifier for modifier in chosen if modifier != "-"]
            for operands in operand_lists:
                yield f"{'.'.join([opcode, *modifiers])} {operands.replace('D', register_for(modifiers))};"
    for name, (type, register) in product(
        SPECIAL_REGISTERS.split(), [("16", "%h"), ("32", "%r"), ("64", "%rd")]
    ):
        yield f"mov.u{type} {register}1, %{name};"


@pytest.mark.parametrize(("target", "at_least"), [("sm_89", 1200), ("sm_120", 1800)])
def test_every_legal_form_translates(target, at_least, tmp_path):
    legal = legal_forms(list(candidates()), target, tmp_path, REGISTERS)
    wanted = [statement for statement in legal if not REFUSED.match(statement)]
    assert len(wanted) >= at_least
    assert list(untranslated(wanted, target, REGISTERS)) == []

"""Writes docs/instructions.md: `python -m tests.docs.instruction_page`."""

import re
from collections import Counter
from pathlib import Path

from sweep_tests.forms import legal_forms
from zluda_py.lowering.body import CONTROL_OPCODES
from zluda_py.semantics import SPELLINGS
from zluda_py.semantics.unsupported import missing_feature

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "instructions.md"

# The instructions of the PTX manual, by its chapters. One that several chapters describe is listed once.
MANUAL = {
    "Arithmetic": """add sub mul mad mul24 mad24 sad div rem abs neg min max popc clz bfind fns brev bfe bfi
        szext bmsk dp4a dp2a clmad add.cc addc sub.cc subc mad.cc madc testp copysign fma rcp sqrt rsqrt sin
        cos lg2 ex2 tanh""",
    "Comparison, logic and shifts": "set setp selp slct and or xor not cnot lop3 shf shl shr",
    "Data movement and conversion": """mov shfl shfl.sync prmt ld ld.global.nc ldu st st.async st.bulk
        multimem.ld_reduce multimem.st multimem.red prefetch prefetchu applypriority discard createpolicy
        isspacep cvta cvt cvt.pack mapa getctarank cp.async cp.async.commit_group cp.async.wait_group
        cp.async.wait_all cp.async.bulk cp.reduce.async.bulk cp.async.bulk.prefetch cp.async.bulk.tensor
        cp.reduce.async.bulk.tensor cp.async.bulk.prefetch.tensor cp.async.bulk.commit_group
        cp.async.bulk.wait_group multimem.cp.async.bulk multimem.cp.reduce.async.bulk tensormap.replace
        spcompress spdecompress fabric""",
    "Textures and surfaces": "tex tld4 txq istypep suld sust sured suq",
    "Control flow and the stack": "bra brx.idx call ret exit stacksave stackrestore alloca",
    "Synchronisation": """bar barrier bar.warp.sync barrier.cluster membar fence atom red red.async vote
        vote.sync match.sync activemask redux.sync griddepcontrol elect.sync mbarrier.init mbarrier.inval
        mbarrier.expect_tx mbarrier.complete_tx mbarrier.arrive mbarrier.arrive_drop cp.async.mbarrier.arrive
        mbarrier.test_wait mbarrier.try_wait mbarrier.pending_count mbarrier.check_layout
        tensormap.cp_fenceproxy clusterlaunchcontrol.try_cancel clusterlaunchcontrol.query_cancel""",
    "Matrices": """wmma.load wmma.store wmma.mma mma mma.sp ldmatrix stmatrix movmatrix wgmma.mma_async
        wgmma.mma_async.sp wgmma.fence wgmma.commit_group wgmma.wait_group tcgen05.alloc tcgen05.dealloc
        tcgen05.relinquish_alloc_permit tcgen05.ld tcgen05.st tcgen05.wait tcgen05.cp tcgen05.shift
        tcgen05.mma tcgen05.mma.sp tcgen05.mma.ws tcgen05.mma.ws.sp tcgen05.fence tcgen05.commit""",
    "Video": """vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2
        vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4""",
    "Miscellaneous": "brkpt nanosleep pmevent trap setmaxnreg",
}
# For each instruction that is not a function of its operands, a test that runs it.
RUN_BY = {
    "lowering/test_calls.py": "brx.idx call ret",
    "semantics/test_atomics.py": "atom red membar fence",
    "semantics/test_barriers.py": "bar barrier bra exit",
    "semantics/test_matrix_memory.py": "wmma.load wmma.store wmma.mma ldmatrix stmatrix movmatrix",
    "semantics/test_matrix_products.py": "mma mma.sp",
    "semantics/test_mbarrier.py": """mbarrier.init mbarrier.inval mbarrier.expect_tx mbarrier.complete_tx
        mbarrier.arrive mbarrier.arrive_drop cp.async.mbarrier.arrive mbarrier.test_wait mbarrier.try_wait
        mbarrier.pending_count""",
    "semantics/test_memory.py": """ld ld.global.nc ldu st prefetch prefetchu applypriority discard
        createpolicy isspacep cvta cp.async cp.async.commit_group cp.async.wait_group cp.async.wait_all
        stacksave stackrestore alloca griddepcontrol brkpt nanosleep pmevent trap setmaxnreg""",
    "semantics/test_warp.py": """shfl shfl.sync bar.warp.sync vote vote.sync match.sync activemask redux.sync
        elect.sync""",
    "textures/sampling.cu": "tex tld4 txq istypep suld sust sured suq",
}
INTRODUCTION = """# Instructions

Every instruction of the PTX manual, and how its translation is checked.
`python -m tests.docs.instruction_page` writes this page.

- **swept** ({swept}): each legal form is [compared with an oracle](precision.md), on `cpu` and `sim`.
- **tested** ({tested}): a test runs it on `cpu` and `sim`.
- **unsupported** ({unsupported}): it parses, and fails only a kernel that holds it.

[PTX](ptx.md) lists the few forms of supported instructions that are refused.
"""


def state_of(mnemonic):
    opcode, *modifiers = mnemonic.split(".")
    if feature := missing_feature(opcode, tuple(modifiers)):
        return "unsupported", feature
    assert opcode in SPELLINGS or opcode in CONTROL_OPCODES, f"{mnemonic} is neither translated nor refused"
    if forms := sum(
        form.opcode == opcode and set(modifiers) <= set(form.modifiers) for form in legal_forms()
    ):
        return "swept", f"{forms} form{'s' * (forms > 1)}"
    (test,) = (test for test, mnemonics in RUN_BY.items() if mnemonic in mnemonics.split())
    words = set(re.findall(r"\w+", (ROOT / "tests" / test).read_text()))
    assert words >= {opcode, *modifiers}, f"{test} does not spell {mnemonic}"
    return "tested", f"[{Path(test).name}](../tests/{test})"


def page():
    counts, lines = Counter(), []
    for chapter, mnemonics in MANUAL.items():
        lines += ["", f"## {chapter}", "", "| Instruction | State | |", "|---|---|---|"]
        for mnemonic in mnemonics.split():
            state, detail = state_of(mnemonic)
            counts[state] += 1
            lines.append(f"| `{mnemonic}` | {state} | {detail} |")
    return INTRODUCTION.format(**counts) + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

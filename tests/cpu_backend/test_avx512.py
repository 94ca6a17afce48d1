"""Code for AVX-512 by simulation, on any host: the simulation's own definitions, and whole programs."""

import llvmlite.binding as llvm
import numpy as np
import pytest

from tests.support import avx512
from tests.support.launcher import Launcher

WORDS, HALVES = "<16 x i32>", "<32 x i16>"


def folded(text):
    with llvm.parse_assembly(text) as module:
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_instruction_combine_pass()
        llvm.initialize_all_targets()
        machine = llvm.Target.from_triple(module.triple).create_target_machine()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
        (line,) = (line for line in str(module.get_function("f")).splitlines() if "  ret " in line)
        return line


@pytest.mark.parametrize(
    ("name", "types"),
    [("permvar.si.512", [WORDS] * 2), ("vpermi2var.d.512", [WORDS] * 3), ("pmaddw.d.512", [HALVES] * 2)],
)
def test_a_definition_gives_what_llvm_folds_the_intrinsic_to(name, types):
    """LLVM does not fold VPDPBUSD. `test_byte_products` runs it, and on some hosts the real one."""
    random = np.random.default_rng(0)

    def constant(type):
        element, dtype = ("i32", np.int32) if type == WORDS else ("i16", np.int16)
        return f"{type} <{', '.join(f'{element} {each}' for each in np.frombuffer(random.bytes(64), dtype))}>"

    function = f"{WORDS} @llvm.x86.avx512.{name}"
    text = f"""target triple = "x86_64-unknown-linux-gnu"\ndeclare {function}({", ".join(types)})
        define {WORDS} @f() {{ %x = call {function}({", ".join(map(constant, types))}) ret {WORDS} %x }}"""
    assert folded(avx512.without_intrinsics(text)) == folded(text) != f"  ret {WORDS} %x"


def test_a_program_and_its_compile_worker_simulate(monkeypatch):
    for name, value in avx512.environment("x86-64-v4+avx512vnni").items():
        monkeypatch.setenv(name, value)
    launcher, given = Launcher("cpu"), np.random.default_rng(0).permutation(32).astype(np.uint32)
    try:
        results = launcher.run(
            """ld.global.u32 %r1, [%in]; shfl.sync.idx.b32 %r2, %r1, %r1, 31, -1;
            dp4a.u32.u32 %r2, %r2, %r1, %t; st.global.u32 [%out], %r2;""",
            given,
        )
    finally:
        launcher.close()
    assert np.array_equal(results, given[given] * given + np.arange(32))

"""What keeps LLVM's time short: cuts in long blocks, and helpers that are compiled once."""

import numpy as np
import pytest

from tests.support.cpu import launch, module_text
from zluda_py.cpu_backend import cuts, machine_code
from zluda_py.cpu_backend.linker import link
from zluda_py.errors import CudaError

STEPS = 30
LONG_LOOP = module_text(f"""mov.u32 %r0, %t; and.b32 %r1, %t, 3; mad.wide.u32 %b, %t, 4, %b;
    AGAIN: {"mad.lo.u32 %r0, %r0, %r0, %t; xor.b32 %r0, %r0, 5;" * STEPS} st.global.u32 [%b], %r0;
    sub.u32 %r1, %r1, 1; setp.ge.s32 %p0, %r1, 0; @%p0 bra AGAIN;""")


@pytest.fixture
def compiled_texts(monkeypatch):
    """Each module as LLVM's passes left it."""
    texts, machine_of = [], machine_code._target_machine

    def recording(processor):
        machine = machine_of(processor)
        emit = type(machine).emit_object
        monkeypatch.setattr(machine, "emit_object", lambda m: texts.append(str(m)) or emit(machine, m))
        return machine

    monkeypatch.setattr(machine_code, "_target_machine", recording)
    return texts


@pytest.mark.parametrize("most_blocks", [0, 3000])
def test_a_loop_that_is_cut_into_pieces_gives_the_same(most_blocks, compiled_texts, monkeypatch):
    monkeypatch.setattr(cuts, "LONGEST_BLOCK", 7)
    monkeypatch.setattr(machine_code, "_MOST_BLOCKS_FOR_HOISTING", most_blocks)
    results, threads = np.zeros(64, np.uint32), np.arange(64, dtype=np.uint32)
    launch(LONG_LOOP, 0, results, block=(64, 1, 1))
    expected = threads
    for step in range(4 * STEPS):
        expected = np.where(step // STEPS <= threads % 4, (expected * expected + threads) ^ 5, expected)
    assert np.array_equal(results, expected)
    assert compiled_texts[-1].count("\ncut") >= 2 * STEPS // 7


def test_a_second_kernel_uses_the_helper_of_the_first(compiled_texts):
    machine_code._kept_object_file.cache_clear()
    counts = []
    for divisor in (7, 11):
        numbers = np.arange(32, dtype=np.uint64) << 40
        expected = numbers // divisor
        body = f"""mad.wide.u32 %a, %t, 8, %a; ld.global.u64 %rd0, [%a];
            div.u64 %rd0, %rd0, {divisor}; st.global.u64 [%a], %rd0;"""
        launch(module_text(body), numbers, 0)
        assert np.array_equal(numbers, expected)
        counts.append(len(compiled_texts))
    assert counts[0] > 1
    assert counts[1] == counts[0] + 1


def test_the_linker_names_a_function_that_no_object_file_has():
    text = "declare hidden void @g() define void @f() nounwind { call void @g() ret void }"
    with pytest.raises(CudaError, match="'g', which it lacks"):
        link([machine_code._object_file(text, "haswell")], "f")

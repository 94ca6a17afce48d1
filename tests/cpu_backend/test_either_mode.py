"""The approximations leave a kernel's flushes to the processor, and give the same bits there."""

import numpy as np
import pytest

from tests.support.cpu import launch, module_text
from zluda_py.cpu_backend import codegen, subnormals
from zluda_py.cpu_backend.machine import CpuMachine
from zluda_py.semantics.machine import Machine

# Both signs and every exponent, each with the extreme fractions and some others.
FRACTIONS = np.array([0, 1, 0x7FFFFF, 0x400000, 0x490FDB, 0x3504F3, 0x123456, 0x654321], np.uint32)
INPUTS = (np.arange(512, dtype=np.uint32)[:, None] << 23 | FRACTIONS).ravel()


def results_and_mode(instruction, monkeypatch):
    modes, results = [], np.zeros_like(INPUTS)
    leave = subnormals.leave_flushes_to_processor
    monkeypatch.setattr(subnormals, "_WORTHWHILE", 0)
    monkeypatch.setattr(codegen, "leave_flushes_to_processor", lambda k: modes.append(leave(k)) or modes[0])
    body = f"""mad.wide.u32 %a, %g, 4, %a; ld.global.b32 %r0, [%a]; {instruction}.f32 %r0, %r0;
        mad.wide.u32 %b, %g, 4, %b; st.global.b32 [%b], %r0;"""
    launch(module_text(body), INPUTS, results, grid=(len(INPUTS) // 32, 1, 1))
    return np.where(np.isnan(results.view(np.float32)), 0x7FFFFFFF, results), modes[0]


@pytest.mark.parametrize(
    ("instruction", "is_left"),
    [
        *((f"{name}.approx.ftz", True) for name in ("lg2", "sin", "cos")),
        *((f"{name}.approx", False) for name in ("lg2", "sin")),
        ("tanh.approx", True),
    ],
)
def test_the_bits_are_those_of_the_portable_definition(instruction, is_left, monkeypatch):
    ours, mode = results_and_mode(instruction, monkeypatch)
    for name in ("log2", "sine", "cosine", "tanh"):
        monkeypatch.setattr(CpuMachine, name, getattr(Machine, name))
    portable, portable_mode = results_and_mode(instruction, monkeypatch)
    assert (mode, portable_mode) == (is_left, False)
    assert np.array_equal(ours, portable)

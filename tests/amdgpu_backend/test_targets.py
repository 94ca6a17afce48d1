"""The table of processors, against the installed compiler."""

import contextlib
import re
from pathlib import Path

import pytest

from zluda_py.amdgpu_backend import comgr, device, hip_runtime
from zluda_py.amdgpu_backend.targets import PROCESSORS, Feature
from zluda_py.artifacts import Target
from zluda_py.compiler import Program
from zluda_py.errors import CudaError

VARIED = Path(__file__).with_name("varied.ptx").read_bytes()
RETURNING = ("glc", "sc0", "th:TH_ATOMIC_RETURN")

# A processor has the fact if LLVM's assembler takes one of these for it.
EVIDENCE = {
    Feature.SIGNED_DOT4: ["v_dot4c_i32_i8 v0, v1, v2"],
    Feature.UNSIGNED_DOT4: ["v_dot4_u32_u8 v0, v1, v2, v3"],
    Feature.MIXED_DOT4: ["v_dot4_i32_iu8 v0, v1, v2, v3"],
    Feature.SHORT_DOT2: ["v_dot2_i32_i16 v0, v1, v2, v3"],
    Feature.HALF_DOT2: ["v_dot2_f32_f16 v0, v1, v2, v3"],
    Feature.PERMLANE16: ["v_permlanex16_b32 v0, v1, s0, s1"],
    Feature.PERMLANE_SWAP: ["v_permlane16_swap_b32 v0, v1"],
    Feature.PACKED_F32: ["v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]"],
    Feature.GLOBAL_F32_REDUCTION: ["global_atomic_add_f32 v[0:1], v2, off"],
    Feature.GLOBAL_F32_ATOMIC: [f"global_atomic_add_f32 v3, v[0:1], v2, off {flag}" for flag in RETURNING],
    Feature.FLAT_F32_ATOMIC: ["flat_atomic_add_f32 v[0:1], v2"],
    Feature.GLOBAL_F64_ATOMIC: ["global_atomic_add_f64 v[0:1], v[2:3], off"],
    Feature.GLOBAL_F16X2_ATOMIC: [f"global_atomic_pk_add_f16 v3, v[0:1], v2, off {f}" for f in RETURNING],
    Feature.GLOBAL_BF16X2_ATOMIC: ["global_atomic_pk_add_bf16 v[0:1], v2, off"],
    "WMMA": [f"v_wmma_f32_16x16x16_f16 v[0:7], v[8:{8 + n}], v[16:{16 + n}], v[0:7]" for n in (3, 7)],
    "MFMA": ["v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]"],
    "time by message": ["s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)"],
    "waves of 64": ["v_add_co_u32 v0, s[0:1], v1, v2"],
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_a_row_is_true_and_compiles_or_names_the_rocm_that_it_needs(name, capfd):
    row, program = PROCESSORS[name], Program(VARIED)
    if name not in comgr.load().processors:
        assert row.first_rocm > ("6.3" if comgr.load().version >= (2, 8) else "6.0")
        with pytest.raises(CudaError, match=f"'{name}': it needs ROCm {row.first_rocm} or later"):
            program.kernel("varied", Target("amdgpu", name))
        return
    claimed = {
        row.matrix_units,
        "time by message" * row.reads_time_by_message,
        "waves of 64" * row.pairs_warps,
    }
    assert assembled_facts(name, capfd) == row.features | claimed - {None, ""}
    assert f"--{name}".encode() in program.kernel("varied", Target("amdgpu", name, block=(128, 1, 1))).binary


def assembled_facts(processor, capfd):
    lines = [(fact, line) for fact, spellings in EVIDENCE.items() for line in spellings]
    text = "\n".join(f'module asm "{line}"' for _, line in lines)
    with contextlib.suppress(CudaError):
        comgr.load().compile(f'target triple = "amdgcn-amd-amdhsa"\n{text}\n', processor)
    refused = set(map(int, re.findall(r"<inline asm>:(\d+):", capfd.readouterr().err)))
    return {fact for number, (fact, _) in enumerate(lines, start=1) if number not in refused}


@pytest.mark.parametrize("name", ["gfx1010", "gfx1030", "gfx1100", "gfx1201", "gfx908", "gfx942"])
def test_the_limit_of_local_memory_is_llvms(name):
    too_large = """target datalayout = "A5"
        define amdgpu_kernel void @k(i32 %i) {
            %frame = alloca [4000000 x i8], addrspace(5)
            %place = getelementptr i8, ptr addrspace(5) %frame, i32 %i
            store volatile i8 0, ptr addrspace(5) %place
            ret void
        }"""
    with pytest.raises(CudaError, match=rf"exceeds limit \({PROCESSORS[name].local_limit}\)"):
        comgr.load().compile(too_large, name)


def test_every_feature_is_checked():
    assert set(Feature) <= EVIDENCE.keys()


def test_an_unknown_processor_is_told_the_known_ones():
    with pytest.raises(CudaError, match=r"does not know the processor 'gfx906:xnack-' .*CDNA 3: gfx942"):
        Program(VARIED).kernel("varied", Target("amdgpu", "gfx906:xnack-"))


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (90500, "HIP 6.3 does not know the GPU gfx950: it needs ROCm 7.0 or later"),
        (90012, "a GPU is left out: zluda-py does not know the processor 'gfx90c'"),
    ],
)
def test_a_gpu_that_hip_passes_over_is_explained(version, message, tmp_path, monkeypatch, capfd):
    (tmp_path / "1").mkdir()
    (tmp_path / "1" / "properties").write_text(f"simd_count 64\ngfx_target_version {version}\n")
    monkeypatch.setattr(device, "TOPOLOGY", tmp_path)
    monkeypatch.setattr(device, "KERNEL_DRIVER", tmp_path)
    monkeypatch.setattr(hip_runtime, "start", lambda simulated: 0)
    monkeypatch.setattr(hip_runtime, "release", lambda: (6, 3))
    assert device.open_devices(simulated=False) == []
    assert message in capfd.readouterr().err

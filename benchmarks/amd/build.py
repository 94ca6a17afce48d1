"""A case's source through nvcc to PTX, and through hiprtc to a code object. Both are cached."""

import functools
import re
import tempfile
from pathlib import Path

from rocm.bindings import hiprtc

from benchmarks.amd.case import KERNELS
from tests.support.toolchain import cuda_tool, nvcc
from zluda_py import cache
from zluda_py.amdgpu_backend import hip_runtime, rocm

# By default both fuse multiplications with additions, round divisions correctly, and keep denormals.
NVCC_FAST_MATH = ["--use_fast_math"]
HIPRTC_FAST_MATH = ["-ffast-math", "-fgpu-flush-denormals-to-zero"]


def ptx_of(case):
    options = ["-ptx", "-arch=sm_86", *(NVCC_FAST_MATH if case.fast_math else [])]
    return _cached(_run_nvcc, cuda_tool("nvcc"), case.source, options)


def native_code_of(case, processor):
    options = [f"--offload-arch={processor}", "-std=c++17", "-O3"]
    options += HIPRTC_FAST_MATH if case.fast_math else []
    return _cached(_run_hiprtc, rocm.require().comgr, case.native_source, options)


def _cached(run, compiler, source, options):
    text = f'{(KERNELS / "bridge.h").read_text()}#line 1 "{source.name}"\n{source.read_text()}'
    text = re.sub(r'#include "(.+)"', lambda found: source.with_name(found[1]).read_text(), text)
    key = repr((__name__, compiler.resolve(), compiler.stat().st_mtime_ns, text, options))
    if (output := cache.get(key)) is None:
        output = run(text, options)
        cache.put(key, output)
    return output


def _run_nvcc(text, options):
    with tempfile.TemporaryDirectory() as scratch:
        source, ptx = Path(scratch, "kernel.cu"), Path(scratch, "kernel.ptx")
        source.write_text(text)
        nvcc(*options, "-o", ptx, source)
        return ptx.read_bytes()


@functools.cache
def _bind_hiprtc():
    hip_runtime.bind_hip_python(min(rocm.require().folder.glob("libhiprtc.so.*")), hiprtc.hiprtcVersion)


def _run_hiprtc(text, options):
    _bind_hiprtc()
    _, program = hiprtc.hiprtcCreateProgram(text.encode(), b"kernel.hip", 0, [], [])
    (failed,) = hiprtc.hiprtcCompileProgram(program, len(options), [option.encode() for option in options])
    if failed:
        log = bytearray(hiprtc.hiprtcGetProgramLogSize(program)[1])
        hiprtc.hiprtcGetProgramLog(program, log)
        raise RuntimeError(f"hiprtc failed:\n{log.decode()}")
    code = bytearray(hiprtc.hiprtcGetCodeSize(program)[1])
    hiprtc.hiprtcGetCode(program, code)
    return bytes(code)

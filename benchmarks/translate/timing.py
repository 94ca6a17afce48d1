"""The CPU time that one stage takes over one kernel."""

import importlib
import resource
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.translate.kernels import Kernel, count_instructions, module_of, text_alone
from tests.support.toolchain import cuda_tool, run_tool
from zluda_py import lowering
from zluda_py.artifacts import Target
from zluda_py.kernel_ir.nodes import WARP_SIZE
from zluda_py.ptx_parser import Module

LOWERING, PEER = "lowering", "ptxas"
USUAL_THREADS = 128
_SMALL_KERNEL = """.version 7.0
.target sm_70
.address_size 64
.visible .entry small(.param .u64 out) .maxntid 128, 1, 1 {
    .reg .b64 %rd<2>; .reg .b32 %r<2>; .reg .pred %p<2>;
    ld.param.u64 %rd1, [out]; mov.u32 %r1, %tid.x; setp.ne.u32 %p1, %r1, 0; @%p1 bra end;
    st.global.f32 [%rd1+4], 0f3F800000;
    end: ret;
}"""


class Result(NamedTuple):
    stage: str
    kernel: str
    instructions: int
    seconds: float
    failure: str


def prepare(stage: str) -> None:
    """Loads the stage's libraries, as a worker does once, and forgets what earlier stages have parsed."""
    module_of.cache_clear()
    if stage != PEER:
        _translate(Module(_SMALL_KERNEL), "small", stage)


def measure(kernel: Kernel, stage: str) -> Result:
    module, instructions, seconds, failure = module_of(kernel.file, kernel.module), 0, 0.0, ""
    try:
        seconds = _time_peer(kernel, module) if stage == PEER else _time_ours(module, kernel.name, stage)
        instructions = count_instructions(module, kernel.name)
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    return Result(stage, str(kernel), instructions, seconds, failure)


def _time_ours(module: Module, name: str, stage: str) -> float:
    start = time.process_time()
    _translate(module, name, stage)
    return time.process_time() - start


def _translate(module: Module, name: str, stage: str) -> None:
    if stage == LOWERING:
        for symbol in lowering.lower(module, name).symbols:
            if symbol in module.variable_names:
                lowering.describe_variable(module, symbol)
        return
    # Code is made for one block shape, which only a launch would tell.
    signature = lowering.describe_kernel(module, name)
    warps = max((signature.max_threads or USUAL_THREADS) // WARP_SIZE, 1)
    backend = "amdgpu" if stage.startswith("gfx") else "cpu"
    target = Target(backend, stage, block=signature.required_block or (WARP_SIZE, warps, 1))
    importlib.import_module(f"zluda_py.{backend}_backend.codegen").compile_kernel(module, name, target)


def _time_peer(kernel: Kernel, module: Module) -> float:
    ptxas, target = cuda_tool("ptxas"), next(word for word in module.target if word.startswith("sm_"))
    architecture = target if int(target[3:].rstrip("af")) > 86 else "sm_86"
    with tempfile.TemporaryDirectory() as scratch:
        ptx = Path(scratch, "kernel.ptx")
        ptx.write_bytes(text_alone(kernel))
        start = _time_of_children()
        run_tool(ptxas, f"-arch={architecture}", "-o", ptx.with_suffix(".cubin"), ptx)
        return _time_of_children() - start


def _time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

"""From PTX to LLVM IR, assembly or a code object for an AMD GPU."""

from collections.abc import Sequence
from typing import Literal

from zluda_py.amdgpu_backend import comgr, loop_errata, sdwa_errata
from zluda_py.amdgpu_backend.divisions import divide_magnitudes
from zluda_py.amdgpu_backend.loop_addresses import regroup_loop_addresses
from zluda_py.amdgpu_backend.machine import AmdMachine
from zluda_py.amdgpu_backend.matrix_pass import use_matrix_units
from zluda_py.amdgpu_backend.matrix_units import runs_on_unit
from zluda_py.amdgpu_backend.naming import symbol_name
from zluda_py.amdgpu_backend.regions import cut_long_blocks
from zluda_py.amdgpu_backend.selection import select_instructions
from zluda_py.amdgpu_backend.targets import processor_named
from zluda_py.amdgpu_backend.turns import take_turns
from zluda_py.amdgpu_backend.writer import KernelWriter
from zluda_py.artifacts import DEFAULT_STACK_SIZE, Dim3, Footprint, KernelCode, Target
from zluda_py.kernel_ir.nodes import Kernel, Op
from zluda_py.lowering import lay_out, lower
from zluda_py.ptx_parser import Module


def compile_kernel(module: Module, name: str, target: Target) -> KernelCode:
    kernel = _lower(module, name, target.processor, target.block, target.stack_size)
    compiler = comgr.load()
    llvm_ir, options = _comgr_input([kernel], target.processor)
    binary = compiler.compile(llvm_ir, target.processor, options)
    registers = compiler.kernel_metadata(binary, symbol_name(name))["vgpr_count"]
    return KernelCode(name, binary, kernel.symbols, kernel.shared_size, kernel.local_size, registers)


def measure_kernel(module: Module, name: str, target: Target) -> Footprint:
    machine = AmdMachine.on(processor_named(target.processor))
    kernel = lay_out(module, name, machine, target.block, target.stack_size)
    return Footprint(kernel.shared_size, kernel.local_size, 0)


def emit(
    module: Module, names: Sequence[str], processor: str, form: Literal["llvm", "asm", "object"]
) -> bytes:
    """Several kernels in one file, for people to read."""
    kernels = [_lower(module, name, processor) for name in names]
    if form == "llvm":
        return _llvm_module(kernels, processor).encode()
    llvm_ir, options = _comgr_input(kernels, processor)
    if form == "asm":
        return comgr.load().assembly(llvm_ir, processor, options).encode()
    return comgr.load().compile(llvm_ir, processor, options)


def _lower(
    module: Module, name: str, processor: str, block: Dim3 | None = None, stack_size: int = DEFAULT_STACK_SIZE
) -> Kernel:
    machine = AmdMachine.on(processor_named(processor))
    kernel = lower(module, name, machine, block, stack_size)
    machine.processor.require_room(kernel.shared_size, kernel.local_size)
    take_turns(kernel, machine.processor)
    use_matrix_units(kernel, machine)
    regroup_loop_addresses(kernel, machine())
    divide_magnitudes(kernel, machine())
    select_instructions(kernel, machine())
    cut_long_blocks(kernel)
    return kernel


def _comgr_input(kernels: Sequence[Kernel], processor: str) -> tuple[str, list[str]]:
    llvm_ir, options = _llvm_module(kernels, processor), _options(kernels)
    options += sdwa_errata.options(comgr.load(), processor_named(processor))
    if any(map(loop_errata.is_at_risk, kernels)):
        return loop_errata.mend(comgr.load(), llvm_ir, processor, options)
    return llvm_ir, options


def _llvm_module(kernels: Sequence[Kernel], processor: str) -> str:
    writers = [KernelWriter(kernel, processor_named(processor)) for kernel in kernels]
    definitions = [writer.write() for writer in writers]
    declarations = {text: None for writer in writers for text in writer.declarations.values()}
    return "\n".join([_MODULE_HEADER, *definitions, *declarations, ""])


_MODULE_HEADER = """\
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"""


def _options(kernels: Sequence[Kernel]) -> list[str]:
    # With this pass, LLVM 19 drops the masks of a 64-bit (x & 0xFFFFFF) * (y & 0xFFFFFF) + z.
    options = ["-amdgpu-codegenprepare-mul24=0"]
    options.append("-instcombine-code-sinking=0")  # it would scatter the loads of arguments before they merge
    options.append("-disable-promote-alloca-to-lds")  # the launch's dynamic shared memory lies there
    # For each load, LLVM would search far back for an equal one, which nvcc has done already.
    options += ["-memdep-block-scan-limit=20", "-memdep-block-number-limit=20"]
    if any(node.op is Op.ATOMIC and node.type.is_float for kernel in kernels for node in kernel.nodes()):
        # It would turn a wave's equal float additions into one multiplication, which rounds differently.
        options.append("-amdgpu-atomic-optimizer-strategy=None")
    words = [word for option in options for word in ("-mllvm", option)]
    if any(runs_on_unit(node) for kernel in kernels for node in kernel.nodes()):
        # It pairs up the arithmetic on distant products, whose results then wait in registers, and spill.
        words.append("-fno-slp-vectorize")
    return words

"""Compiles a kernel to machine code for the CPU. This runs in the compile worker."""

import functools
from typing import Any

import llvmlite.binding as llvm

from zluda_py.artifacts import Dim3, Footprint, KernelCode, Target
from zluda_py.cpu_backend.abi import Executable
from zluda_py.cpu_backend.addressing import rewrite_addressing
from zluda_py.cpu_backend.isa import isa_of
from zluda_py.cpu_backend.linker import link
from zluda_py.cpu_backend.machine import CpuMachine
from zluda_py.cpu_backend.preparation import prepare
from zluda_py.cpu_backend.rounds import ENTRY
from zluda_py.cpu_backend.subnormals import define_zeroing_entry, leave_flushes_to_processor
from zluda_py.cpu_backend.vectors import Module
from zluda_py.cpu_backend.warps import WarpEmitter
from zluda_py.errors import CudaError
from zluda_py.kernel_ir.nodes import Kernel
from zluda_py.lowering import lay_out, lower
from zluda_py.ptx_parser import Module as PtxModule
from zluda_py.status import Status

# A thread has no registers of its own here. This many never limits the size of a block.
_REPORTED_REGISTERS = 32


def compile_kernel(module: PtxModule, name: str, target: Target) -> KernelCode:
    if target.block is None:
        raise CudaError(
            Status.INVALID_VALUE, "code for the CPU is made for one block shape, and none was given"
        )
    kernel = lower(module, name, machine=CpuMachine, block=target.block, stack_size=target.stack_size)
    binary = _executable(kernel, target.processor, target.block).to_bytes()
    return KernelCode(
        name, binary, kernel.symbols, kernel.shared_size, kernel.local_size, _REPORTED_REGISTERS
    )


def measure_kernel(module: PtxModule, name: str, target: Target) -> Footprint:
    kernel = lay_out(module, name, CpuMachine, target.block, target.stack_size)
    return Footprint(kernel.shared_size, kernel.local_size, _REPORTED_REGISTERS)


def _executable(kernel: Kernel, processor: str, block: Dim3) -> Executable:
    isa = isa_of(processor)
    zeroes_subnormals = bool(isa.architecture.sets_float_mode) and leave_flushes_to_processor(kernel)
    prepare(kernel)
    functions = Module(isa, zeroes_subnormals)
    emitter = WarpEmitter(kernel, block, rewrite_addressing(kernel, block), functions)
    emitter.emit()
    name = define_zeroing_entry(functions, ENTRY) if zeroes_subnormals else ENTRY
    stand_ins = isa.architecture.stand_ins
    functions.declarations |= {name: stand_ins[name] for name in stand_ins if name in functions.declarations}
    image, entry = link(_object_file(functions.text(), processor), name)
    return Executable(entry, emitter.rounds.workspace_size, emitter.flow.pauses, image)


def _object_file(text: str, processor: str) -> bytes:
    machine = _target_machine(processor)
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    with llvm.create_context() as context, llvm.parse_assembly(header + text, context) as module:
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_simplify_cfg_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
        return bytes(machine.emit_object(module))


@functools.cache
def _target_machine(processor: str) -> Any:
    # Scheduling takes time quadratic in a block's length, and does nothing for a processor that reorders.
    llvm.set_option("zluda-py", "-enable-misched=false")
    # Sinking spreads sums over the blocks of later accesses, and spills every term on the way.
    llvm.set_option("zluda-py", "-disable-machine-sink")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    name, plus, extension = processor.partition("+")
    triple = isa_of(processor).architecture.triple
    return llvm.Target.from_triple(triple).create_target_machine(
        "generic" if triple.startswith(name) else name,
        plus + extension,
        opt=2,
        reloc="pic",
        codemodel="small",
    )

"""Has LLVM turn a kernel's functions into object files."""

import functools
import re
from typing import Any

import llvmlite.binding as llvm

from zluda_py.cpu_backend.cuts import cut_long_blocks
from zluda_py.cpu_backend.isa import isa_of
from zluda_py.cpu_backend.vectors import Module

_FUNCTIONS_KEPT = 1024
# What LLVM hoists out of the loop over the warps is live in every block, and the cost of that is quadratic.
_MOST_BLOCKS_FOR_HOISTING = 3000
_OPTIONS = (
    # Scheduling takes time quadratic in a block's length, and does nothing for a processor that reorders.
    "-enable-misched=false",
    # Sinking spreads sums over the blocks of later accesses, and spills every term on the way.
    "-disable-machine-sink",
    "-instcombine-code-sinking=false",
    # Otherwise CodeGenPrepare goes over the whole function again for each block that an address moves on.
    "-cgpp-huge-func=0",
)
_INTERNAL = "define internal "
_FUNCTION_NAME = re.compile(r'@(?:"([^"]+)"|([\w.]+))\(')


def object_files(module: Module, processor: str) -> list[bytes]:
    """Helpers and routines are the same in many kernels, so each is compiled alone, and kept."""
    stand_ins = module.isa.architecture.stand_ins
    declarations = {name: stand_ins.get(name, text) for name, text in module.declarations.items()}
    own, apart = [], {}
    for name, text in module.definitions.items():
        header = text[: text.index(" {\n")]
        if header.startswith(_INTERNAL) and " noinline " in header:
            declarations[name] = header.replace(_INTERNAL, "declare hidden ")
            apart[name] = text.replace(_INTERNAL, "define hidden ", 1)
        else:
            own.append(cut_long_blocks(name, text))

    def with_callees(name: str, text: str) -> str:
        callees = {quoted or plain for quoted, plain in _FUNCTION_NAME.findall(text)} - {name}
        return "\n".join([cut_long_blocks(name, text), *(declarations[each] for each in sorted(callees))])

    kept = [_kept_object_file(with_callees(name, text), processor) for name, text in apart.items()]
    return [_object_file("\n".join([*own, *declarations.values()]), processor), *kept]


def _object_file(text: str, processor: str) -> bytes:
    machine = _target_machine(processor)
    _allow_hoisting(text.count(":\n") <= _MOST_BLOCKS_FOR_HOISTING)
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


_kept_object_file = functools.lru_cache(_FUNCTIONS_KEPT)(_object_file)


@functools.lru_cache(maxsize=1)  # only a change needs passing on
def _allow_hoisting(is_allowed: bool) -> None:
    llvm.set_option("zluda-py", f"-disable-machine-licm={int(not is_allowed)}")


@functools.cache
def _target_machine(processor: str) -> Any:
    for option in _OPTIONS:
        llvm.set_option("zluda-py", option)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    name, plus, extension = processor.partition("+")
    triple = isa_of(processor).architecture.triple
    model = "generic" if triple.startswith(name) else name
    return llvm.Target.from_triple(triple).create_target_machine(
        model, plus + extension, opt=2, reloc="pic", codemodel="small"
    )

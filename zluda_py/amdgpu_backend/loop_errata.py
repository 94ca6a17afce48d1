"""Works around three faults of LLVM 19 in loops that threads leave by several ways.

They arise after the optimiser, when the code generator adds lane masks to the control flow, so no shape of
our IR avoids them. We stop the code generator there, mend its IR, and let it go on.
"""

import re
from collections.abc import Collection

from zluda_py.amdgpu_backend.comgr import Comgr
from zluda_py.kernel_ir.graph import loops
from zluda_py.kernel_ir.nodes import Kernel

_PHI_PASS = "amdgpu-rewrite-undef-for-phi"
_STOP = ["-mllvm", f"-stop-after={_PHI_PASS}"]
_RESUME = ["-Xclang", "-disable-llvm-passes", "-mllvm", f"-start-before={_PHI_PASS}"]

_FUNCTION = re.compile(r"^define .*\n(?:(?!}).*\n)*+}", re.MULTILINE)
_VALUE_USE = re.compile(r"%([\w.]++)(?! =)")
_BREAK = re.compile(r"  %(\d+) = (call i\d+ @llvm\.amdgcn\.if\.break.*)")
_LATCH = re.compile(r"%\d+ = call i1 @llvm\.amdgcn\.loop.*%break(\d+)\)")
_CROWDED_PREDICATE = re.compile(r"  %(\S++) = phi i1 ((?:\[ .*? \](?:, )?){3,})")
_INCOMING = re.compile(r"\[ (\S+), %(\S+) \]")
_BLOCK_OPENING = re.compile(r" = phi |@llvm\.amdgcn\.end\.cf")


def is_at_risk(kernel: Kernel) -> bool:
    """The optimiser can turn any branch in a loop into a second way out."""
    return any(sum(block.condition is not None for block in loop) > 1 for _, loop in loops(kernel))


def mend(compiler: Comgr, llvm_ir: str, processor: str, options: list[str]) -> tuple[str, list[str]]:
    """Gives half-compiled IR, and the options that finish compiling it."""

    def through_phi_pass(text: str, options: list[str]) -> str:
        # A code generator that is stopped writes YAML, whose first document is the IR.
        documents = compiler.assembly(text, processor, options + _STOP)
        return documents.split("--- |", 1)[1].partition("\n...\n")[0].replace("\n  ", "\n")

    resuming = options + _RESUME
    before = _FUNCTION.sub(_break_at_latches, through_phi_pass(llvm_ir, options))
    # A uniform phi of one value and `undef` must become that value, or its scalar register is overwritten on
    # the other path. The pass for that runs once, but each replacement can make a later phi uniform.
    while (after := through_phi_pass(before, resuming)).count(" = phi ") < before.count(" = phi "):
        before = after
    return _FUNCTION.sub(_widen_crowded_predicates, after), resuming


def _prefix_uses(prefix: str, names: Collection[str], text: str) -> str:
    pieces = _VALUE_USE.split(text)
    pieces[1::2] = [f"%{prefix}{name}" if name in names else f"%{name}" for name in pieces[1::2]]
    return "".join(pieces)


def _break_at_latches(function: re.Match[str]) -> str:
    """Computes the mask of the lanes that leave a loop at its latch.

    LLVM does it beside the condition. If that is in an inner loop, it misses the lanes that left it early.
    Its own calls stay, unused, so that the values after them keep their numbers.
    """
    calls = dict(_BREAK.findall(function[0]))
    text = _prefix_uses("break", calls, function[0])
    return _LATCH.sub(lambda latch: f"%break{latch[1]} = {calls[latch[1]]}\n  {latch[0]}", text)


def _widen_crowded_predicates(function: re.Match[str]) -> str:
    """Turns a phi of three or more predicates into one of integers.

    As a mask, it loses the lanes that came by one of the ways. Here too LLVM's own value stays, unused.
    """
    header, _, body = function[0].removesuffix("\n}").partition("\n")
    names = {name for name, _ in _CROWDED_PREDICATE.findall(body)}
    if not names:
        return function[0]
    body = _prefix_uses("narrow.", names, body)
    blocks = {text.partition(":")[0]: text.split("\n") for text in body.split("\n\n")}
    for lines in blocks.values():
        for name, incoming in _CROWDED_PREDICATE.findall("\n".join(lines)):
            sources = _INCOMING.findall(incoming)
            for value, source in dict.fromkeys(sources):
                blocks[source].insert(-1, f"  %wide.{name}.{source} = zext i1 {value} to i32")
            widened = ", ".join(f"[ %wide.{name}.{source}, %{source} ]" for _, source in sources)
            opening = max(index for index, line in enumerate(lines) if _BLOCK_OPENING.search(line))
            lines.insert(opening + 1, f"  %narrow.{name} = icmp ne i32 %wide.{name}, 0")
            lines.insert(1, f"  %wide.{name} = phi i32 {widened}")
    return "\n".join([header, *(line for lines in blocks.values() for line in lines), "}"])

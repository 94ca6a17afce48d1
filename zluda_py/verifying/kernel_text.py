"""Reads and rewrites a kernel's PTX as text. Parsing it would take as long as compiling it."""

import re
from typing import NamedTuple

from zluda_py.artifacts import Dim3
from zluda_py.ptx_parser import Module

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NAME = re.compile(rb"[A-Za-z_$%][\w$]*")
_INDEX = re.compile(rb"%(?:tid|ctaid|clusterid)\b")
_READ_OF_INDEX = re.compile(rb"\bmov\.[usb]32\s+([%\w$]+)\s*,\s*%(tid|ctaid)\.([xyz])\s*;")
_GUARDED_READ = re.compile(rb"@!?[%\w$]+\s+" + _READ_OF_INDEX.pattern)
_KNOWS_ITS_LANE = re.compile(
    rb"%lane|\b(?:shfl|vote|match|redux|activemask|elect|w?mma|\w\w\w?matrix|bar\.warp)\b"
)
_COMPUTES = rb"\b(?!ld\.|st\.|mov\.|reg\b|param\b)[a-z]\w*(?:\.[\w:]+)*\.%s(?:x2)?\b"


class Traits(NamedTuple):
    floats: tuple[str, ...]  # the types that it computes in; merely moving a float is exact
    reads_clock: bool
    has_atomics: bool


def code_of(module: Module, kernel: str) -> dict[str, bytes]:
    """The kernel and the functions that it names, directly or through others or a table."""
    found: dict[str, bytes] = {}
    pending = [kernel]
    while pending:
        if (name := pending.pop()) not in found:
            found[name] = _COMMENT.sub(b"", module.text_of(name))
            names = {word.decode() for word in _NAME.findall(found[name])}
            pending += (each for each in names if each in module.entries and each not in module.kernel_names)
            if b".callprototype" in found[name]:  # the pointer may come from anywhere
                pending += module.function_names
    return found


def traits_of(module: Module, kernel: str) -> Traits:
    text = b"\n".join(code_of(module, kernel).values())
    return Traits(
        tuple(name for name in ("f32", "f64", "f16", "bf16") if re.search(_COMPUTES % name.encode(), text)),
        bool(re.search(rb"%(?:clock|globaltimer)", text)),
        bool(re.search(rb"\b(?:atom|red|sured)\.|\bmalloc\b", text)),
    )


def reordered(ptx: bytes, module: Module, kernel: str, block: Dim3) -> bytes | None:
    """The module, with blocks and threads numbered backwards. A kernel without races cannot tell.

    None if the kernel reads its indices in a way that compilers do not.
    """
    text = b"\n".join(code_of(module, kernel).values())
    if len(_INDEX.findall(text)) != len(_READ_OF_INDEX.findall(text)) or _GUARDED_READ.search(text):
        return None
    keeps_lanes = bool(_KNOWS_ITS_LANE.search(text))
    keeps_threads = b"%warpid" in text or (keeps_lanes and block[0] % 32)

    def backwards(read: re.Match[bytes]) -> bytes:
        register, index, axis = read.groups()
        if index == b"tid" and keeps_threads:
            return read[0]
        steps = b"mov.u32 %%__last, %%n%s.%s; sub.u32 %%__last, %%__last, 1;" % (index, axis)
        steps += b" sub.u32 %s, %%__last, %s;" % (register, register)
        if (index, axis) == (b"tid", b"x") and keeps_lanes:
            steps += b" xor.b32 %s, %s, 31;" % (register, register)
        return b"%s { .reg .b32 %%__last; %s }" % (read[0], steps)

    return _READ_OF_INDEX.sub(backwards, ptx)

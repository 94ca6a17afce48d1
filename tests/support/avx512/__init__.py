"""Lets a host with only AVX2 run the code that is generated for AVX-512.

LLVM compiles each module for the processor that was asked for, and that code is dropped. The same IR, with
plain definitions in place of the 512-bit intrinsics, is then compiled for AVX2.
"""

import functools
import os
import re
from pathlib import Path

PROCESSORS = ("x86-64-v4", "x86-64-v4+avx512vnni", "skylake-avx512", "znver4")
# With this on its path, a process and its compile workers simulate too.
PACKAGES = Path(__file__).with_name("site-packages")

_DECLARATION = re.compile(r"^declare [^@\n]*@llvm\.x86\.avx512\.([\w.]+)\(.*$", re.MULTILINE)
_WORDS = "<16 x i32>"


def _picking(length):
    """Each result is the element of %table that the low bits of its index name."""
    lines = [f"%wrapped = and {_WORDS} %indices, splat (i32 {length - 1})"]
    for lane in range(16):
        so_far = f"%result{lane - 1}" if lane else "poison"
        lines += [
            f"%index{lane} = extractelement {_WORDS} %wrapped, i32 {lane}",
            f"%word{lane} = extractelement <{length} x i32> %table, i32 %index{lane}",
            f"%result{lane} = insertelement {_WORDS} {so_far}, i32 %word{lane}, i32 {lane}",
        ]
    return [*lines, f"ret {_WORDS} %result15"]


def _summing(count, extension_of_a, total):
    """Each result is `total` plus `count` products of neighbours in %a and %b. Those of %b are signed."""
    narrow, wide = f"<{16 * count} x i{32 // count}>", f"<{16 * count} x i32>"
    lines = [
        f"%wide_a = {extension_of_a} {narrow} %a to {wide}",
        f"%wide_b = sext {narrow} %b to {wide}",
        f"%products = mul {wide} %wide_a, %wide_b",
    ]
    for term in range(count):
        lines += [
            f"%term{term} = shufflevector {wide} %products, {wide} poison, {_listed(term, count, 16)}",
            f"%sum{term} = add {_WORDS} {f'%sum{term - 1}' if term else total}, %term{term}",
        ]
    return [*lines, f"ret {_WORDS} %sum{count - 1}"]


def _listed(first, step, count):
    return f"<{count} x i32> <{', '.join(f'i32 {first + step * index}' for index in range(count))}>"


# VPERMD, VPERMI2D, VPMADDWD and VPDPBUSD: their parameters and bodies.
_INTRINSICS = {
    "permvar.si.512": (f"{_WORDS} %table, {_WORDS} %indices", _picking(16)),
    "vpermi2var.d.512": (
        f"{_WORDS} %low, {_WORDS} %indices, {_WORDS} %high",
        [f"%table = shufflevector {_WORDS} %low, {_WORDS} %high, {_listed(0, 1, 32)}", *_picking(32)],
    ),
    "pmaddw.d.512": ("<32 x i16> %a, <32 x i16> %b", _summing(2, "sext", "zeroinitializer")),
    "vpdpbusd.512": (f"{_WORDS} %total, <64 x i8> %a, <64 x i8> %b", _summing(4, "zext", "%total")),
}


def environment(processor):
    """For a process whose CPU device is to run simulated code for `processor`."""
    path = os.pathsep.join(filter(None, [str(PACKAGES), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "_ZLUDA_PY_TEST_PROCESSOR": processor}


def without_intrinsics(text):
    def definition(declaration):
        parameters, body = _INTRINSICS[declaration[1]]
        header = f"define internal {_WORDS} @plain.{declaration[1]}({parameters}) alwaysinline {{"
        return "\n".join([header, *body, "}"])

    return _DECLARATION.sub(definition, text).replace("@llvm.x86.avx512.", "@plain.")


@functools.cache
def simulate():
    """Holds for this process, and for the target machines that it makes from here on."""
    import llvmlite.binding as llvm

    create = llvm.Target.create_target_machine

    class Simulating(llvm.TargetMachine):
        def emit_object(self, module):
            text = without_intrinsics(str(module))
            super().emit_object(module)
            with llvm.create_context() as context, llvm.parse_assembly(text, context) as plain:
                plain.verify()
                return self.avx2.emit_object(plain)

    def create_simulating(target, cpu="", features="", **options):
        machine = create(target, cpu, features, **options)
        if cpu in PROCESSORS:
            machine.__class__ = Simulating
            # Without the feature LLVM expands gathers, which takes it very long.
            machine.avx2 = create(target, "x86-64-v3", "+fast-gather", **options)
        return machine

    llvm.Target.create_target_machine = create_simulating

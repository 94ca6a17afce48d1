"""The machine code of a few lines of PTX, which take %a, %b and %c and give %d."""

import re
from collections import Counter

from tests.support.launcher import kernel_text
from zluda_py.amdgpu_backend import codegen
from zluda_py.ptx_parser import Module


def on_operands(lines):
    """The body of a kernel whose threads each have a record of four words."""
    loads = ".reg .b32 %a, %b, %c, %d; ld.global.v4.b32 {%a, %b, %c, %d}, [%in];"
    return f"{loads} {lines} st.global.b32 [%out], %d;"


def assembly(lines, processor):
    module = Module(kernel_text(on_operands(lines), record=(16, 4), target="sm_90"))
    return codegen.emit(module, ["k"], processor, "asm").decode()


def mnemonics(text):
    """Of the vector and LDS instructions, without the marks of their encodings, but for `_dpp`."""
    found = re.findall(r"(?:^\t|:: )((?:v|ds)_\w+)", text, re.MULTILINE)
    return Counter(re.sub(r"_e32|_e64|_dual|_num|_nc", "", name) for name in found)


def flushes_subnormals(text):
    return {"0": True, "3": False}[re.search(r"float_denorm_mode_32 (\d)", text)[1]]

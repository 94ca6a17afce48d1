"""Asks ptxas which statements are legal, and our compiler which of those it cannot translate."""

import re
import subprocess

from tests.support.launcher import kernel_text
from tests.support.toolchain import cuda_tool
from zluda_py.errors import PtxError
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module


def module_text(statements, target, registers):
    return kernel_text("\n".join([registers, *statements]), target=target).replace("8.7", "9.0", 1)


def legal_forms(statements, target, folder, registers):
    """ptxas reports every bad line up to a fatal one. A bad last line shows when it has seen them all."""
    while statements:
        text = module_text([*statements, "add.u32 %r1;"], target, registers)
        (folder / "k.ptx").write_text(text)
        command = [cuda_tool("ptxas"), f"-arch={target}", folder / "k.ptx", "-o", folder / "k.cubin"]
        diagnostics = subprocess.run(command, capture_output=True, text=True).stderr
        first_line = text.splitlines().index(statements[0]) + 1
        rejected = {
            int(line) - first_line for line in re.findall(r"line (\d+); (?:error|fatal)", diagnostics)
        }
        yield from (
            statement for index, statement in enumerate(statements[: max(rejected)]) if index not in rejected
        )
        statements = statements[max(rejected) + 1 :]


def untranslated(statements, target, registers):
    """Each with the reason."""
    for start in range(0, len(statements), 100):
        batch = statements[start : start + 100]
        while batch:
            text = module_text(batch, target, registers)
            try:
                lower(Module(text), "k")
                break
            except PtxError as error:
                failed = text.splitlines()[error.position.line - 1]
                yield f"{failed} {error.cause}"
                batch = batch[batch.index(failed) + 1 :]

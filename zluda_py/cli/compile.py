"""Translates a file's kernels ahead of time, to inspect them or to see that they translate."""

from pathlib import Path
from typing import Literal

import click

from zluda_py.errors import CudaError, PtxError
from zluda_py.status import Status

Form = Literal["llvm", "asm", "object"]


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--arch", required=True, metavar="gfxN", help="The AMD GPU to compile for, such as gfx1100.")
@click.option(
    "--emit",
    "form",
    type=click.Choice(["llvm", "asm", "object"]),
    default="object",
    show_default=True,
    help="LLVM IR, AMD assembly or a code object.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="By default text goes to stdout, and a code object to NAME.hsaco in the current folder.",
)
def compile(file: Path, arch: str, form: Form, output: Path | None) -> None:
    """Compile the kernels of FILE for an AMD GPU.

    FILE is PTX, or a fatbin, cubin, program or library that carries PTX. If it holds several modules,
    the output files are numbered.
    """
    results = _translate(file, arch, form)
    if output is None and form != "object":
        click.echo(b"\n".join(results), nl=False)
        return
    output = output or Path(f"{file.stem}.hsaco")
    for number, result in enumerate(results, start=1):
        path = output.with_stem(f"{output.stem}.{number}") if len(results) > 1 else output
        path.write_bytes(result)


def _translate(file: Path, arch: str, form: Form) -> list[bytes]:
    # Imported here, so that `zluda-py --help` does not wait for the compiler.
    from zluda_py import images, ptx_parser
    from zluda_py.amdgpu_backend import codegen

    try:
        modules = [ptx_parser.Module(text) for text in images.find_ptx(file)]
        results = [
            codegen.emit(module, list(module.kernel_names), arch, form)
            for module in modules
            if module.kernel_names
        ]
    except CudaError as error:
        if isinstance(error, PtxError) and error.position:
            line, column = error.position
            raise CudaError(error.status, f"{file}:{line}:{column}: {error.cause}") from None
        raise CudaError(error.status, f"{file}: {error}") from None
    if not results:
        raise CudaError(Status.NOT_FOUND, f"{file}: it has no kernels")
    return results

"""Which kernels of one module will not translate, and why."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from zluda_py import images, lowering
from zluda_py.artifacts import DEFAULT_STACK_SIZE
from zluda_py.checking.forms import ShortenedModule
from zluda_py.errors import CudaError, InvalidPtx, PtxError, UnsupportedPtx
from zluda_py.images import elf, fatbin
from zluda_py.images.extraction import has_ptx
from zluda_py.ptx_parser import Module
from zluda_py.semantics.machine import Machine
from zluda_py.status import Status


class Fault(NamedTuple):
    kernel: str | None  # None if the whole module fails to load
    cause: str
    line: int | None = None

    @staticmethod
    def of(kernel: str | None, error: CudaError) -> "Fault":
        if isinstance(error, PtxError):
            return Fault(kernel, error.cause, error.position.line if error.position else None)
        return Fault(kernel, str(error))


@dataclass
class ModuleReport:
    ptx_size: int = 0
    kernels: int = 0  # in the PTX
    faults: list[Fault] = field(default_factory=list)
    machine_code: list[str] = field(default_factory=list)  # the architectures, if there is code but no PTX
    machine_kernels: int = 0


KernelCheck = Callable[[bytes, Module], Iterable[Fault]]


def check_image(image: bytes, check_kernels: KernelCheck) -> ModuleReport:
    report = ModuleReport()
    try:
        files = list(fatbin.split(image)) if image.startswith(fatbin.MAGIC) else []
        try:
            text = images.extract_ptx(image)
        except CudaError as error:
            if error.status is not Status.NO_BINARY_FOR_GPU:
                raise
            if not files:
                _note_machine_code(report, [f"sm_{elf.architecture(image)}"], image)
            _note_files_without_ptx(report, files)
            return report
        if len(files) > 1:
            _note_files_without_ptx(report, [entries for entries in files if not has_ptx(entries)])
        report.ptx_size = len(text)
        module = Module(text)
        report.kernels = len(module.kernel_names)
        report.faults += check_kernels(text, module)
    except CudaError as error:
        report.faults.append(Fault.of(None, error))
    return report


def _note_files_without_ptx(report: ModuleReport, files: list[list[fatbin.Entry]]) -> None:
    for entries in files:
        architectures = [entry.describe() for entry in entries]
        if cubins := [entry for entry in entries if entry.kind == fatbin.Kind.CUBIN]:
            _note_machine_code(report, architectures, cubins[-1].contents())
        elif any(entry.kind == fatbin.Kind.LTO_IR for entry in entries):
            report.machine_code += architectures


def _note_machine_code(report: ModuleReport, architectures: list[str], cubin: bytes) -> None:
    """nvcc adds a cubin without kernels to every program, which is no obstacle."""
    if kernels := elf.kernel_names(cubin):
        report.machine_code += architectures
        report.machine_kernels += len(kernels)


def lower_each(text: bytes, module: Module) -> Iterable[Fault]:
    """Every instruction of every kernel."""
    variables = Variables(module)
    for name in module.kernel_names:
        if fault := _lower(module, name, variables):
            yield Fault.of(name, fault)


def lower_new_forms(text: bytes, module: Module) -> Iterable[Fault]:
    shortened = ShortenedModule(text)
    variables = Variables(shortened)
    for name in module.kernel_names:
        if not (forms := shortened.new_forms(name)):
            continue
        fault = _lower(shortened, name, variables)
        if fault is None:
            shortened.note_passed(forms)
        elif isinstance(fault, UnsupportedPtx) or (fault := _lower(module, name, Variables(module))):
            yield Fault.of(name, fault)  # only the whole text can show that PTX is invalid


def _lower(module: Module, name: str, variables: "Variables") -> CudaError | None:
    try:
        variables.require(lowering.lay_out(module, name, Machine, None, DEFAULT_STACK_SIZE).symbols)
    except CudaError as error:
        return error
    except Exception as error:
        return CudaError(Status.UNKNOWN, f"the compiler has a bug; please report it: {error!r}")
    return None


def load_fault(module: Module) -> Fault | None:
    """A small module is checked whole when a program loads it, and invalid PTX fails the load."""
    try:
        with suppress(UnsupportedPtx):
            lowering.check_module(module)
    except InvalidPtx as error:
        return Fault.of(None, error)
    return None


class Variables:
    """A kernel also needs the initial values of its variables, and of all that those point to."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._sound: set[str] = set()

    def require(self, symbols: Iterable[str]) -> None:
        pending, reached = list(symbols), set()
        while pending:
            symbol = pending.pop()
            if symbol not in self._sound and symbol not in reached and self._is_variable(symbol):
                reached.add(symbol)
                pending += (
                    each.symbol for each in lowering.describe_variable(self._module, symbol).relocations
                )
        self._sound |= reached

    def _is_variable(self, symbol: str) -> bool:
        return symbol.partition(":")[0] in self._module.entries  # the rest are the launch's own

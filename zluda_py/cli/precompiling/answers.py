"""Asks the compiler now whatever a run would ask it about a module or a kernel."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from zluda_py import artifacts
from zluda_py.artifacts import DEFAULT_STACK_SIZE, Dim3, Target
from zluda_py.cli.precompiling.sources import Source, Use
from zluda_py.compiler import Program
from zluda_py.core.attributes import MAX_BLOCK
from zluda_py.core.kernels import MOST_SHAPES, Kernel
from zluda_py.core.modules import THOROUGH_CHECK_LIMIT, CodeLibrary
from zluda_py.device import Device
from zluda_py.errors import CudaError, PtxError
from zluda_py.status import Status

_CONTEXTS_SYMBOLS = {
    artifacts.CHANNEL_SYMBOL,
    artifacts.HEAP_SYMBOL,
    artifacts.GRID_ID_SYMBOL,
    artifacts.GRID_WORKSPACE_SYMBOL,
}


class NotingProgram(Program):
    """Notes the entries that a run will need, so that it can be seen whether the cache kept them."""

    def __init__(self, ptx: bytes) -> None:
        super().__init__(ptx)
        self.keys: set[str] = set()

    def _answer(self, question: str, *arguments: object) -> Any:
        answer = super()._answer(question, *arguments)
        self.keys.add(self._key(question, arguments))
        return answer

    def _keep(self, key: str, content: bytes) -> None:
        super()._keep(key, content)
        self.keys.add(key)


class Outcome(NamedTuple):
    was_cached: bool
    is_guess: bool  # a launch in another shape of block will compile it again
    is_general: bool  # its launches will take the code for any shape


class Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.program = NotingProgram(source.text)
        self.kernel_names: tuple[str, ...] = ()
        self._library = CodeLibrary(lambda: source.text)
        self._library.program = self.program

    def prepare(self) -> None:
        """If this fails with `kernel_names` set, the kernels may still compile."""
        summary, uses = self.program.summary(), self.source.uses
        wanted = None if uses is None else {name for name, _ in uses}
        self.kernel_names = tuple(name for name in summary.kernels if wanted is None or name in wanted)
        if wanted is not None and not (self.kernel_names or self.source.is_traced):
            return
        for name in summary.variables:
            with contextlib.suppress(PtxError):  # it fails only the kernels that use it
                self.program.variable(name)
        if summary.variables:
            self.program.constant_size()
        if self.source.may_be_checked:
            if len(self.source.text) <= THOROUGH_CHECK_LIMIT:
                self.program.check()
            with contextlib.suppress(PtxError):  # likewise
                self.program.symbols()

    def compile(self, name: str, devices: Sequence[Device], blocks: Sequence[Dim3]) -> Outcome:
        """`blocks` are the shapes that the user expects, besides any that a trace shows."""
        kernel = Kernel(self._library, name)
        self.program.signature(name)  # so that a failure comes bare, as the later ones do
        blocks = [block for block in blocks if _takes(kernel, block)]
        uses = {
            stack_size: use for (other, stack_size), use in (self.source.uses or {}).items() if other == name
        }
        was_cached, is_guess, is_general = True, False, False
        for device in devices:
            for stack_size, use in (uses or {DEFAULT_STACK_SIZE: Use(is_asked_about=True)}).items():
                if wrong := next((block for block in use.blocks if not _takes(kernel, block)), None):
                    raise CudaError(Status.INVALID_VALUE, f"it cannot be launched in blocks of {wrong}")
                required = kernel.signature.required_block
                shapes = list(dict.fromkeys([required] if required else [*use.blocks, *blocks]))
                unknown = not (uses or required)
                targets = self._targets(kernel, device, shapes, use, unknown)
                targets = [target._replace(stack_size=stack_size) for target in targets]
                for target in targets:
                    was_cached &= self.program.has_kernel(name, target)
                    self._read_variables(self.program.kernel(name, target).symbols)
                usual = device.target(kernel.usual_block)._replace(stack_size=stack_size)
                if use.is_asked_about:
                    self.program.footprint(name, usual)
                if device.general_target and (unknown or len(shapes) > MOST_SHAPES):
                    self.program.offer_general_code(name, usual)
                is_guess |= unknown and not (shapes or device.general_target)
                is_general |= unknown and bool(device.general_target)
        return Outcome(was_cached, is_guess, is_general)

    @staticmethod
    def _targets(kernel: Kernel, device: Device, shapes: list[Dim3], use: Use, unknown: bool) -> list[Target]:
        if not (general := device.general_target):
            guessed = [_guess(kernel)] if unknown and not shapes else []
            early = [kernel.usual_block] if use.may_load_early else []
            return list(map(device.target, [*shapes, *guessed, *early]))
        # A run too makes code for only so many shapes. Occupancy and registers are those of general code.
        needs_general = use.is_asked_about or len(shapes) > MOST_SHAPES
        return [*map(device.target, shapes[:MOST_SHAPES]), *([general] if needs_general else [])]

    def _read_variables(self, symbols: Iterable[str]) -> None:
        """A function's own variables are not in the module's summary."""
        seen, pending = set(_CONTEXTS_SYMBOLS), list(symbols)
        while pending:
            if (symbol := pending.pop()) not in seen:
                seen.add(symbol)
                pending += (relocation.symbol for relocation in self.program.variable(symbol).relocations)


def _guess(kernel: Kernel) -> Dim3:
    """A launch bound is usually the size that its author launches with."""
    return (kernel.max_threads, 1, 1) if kernel.signature.max_threads else kernel.usual_block


def _takes(kernel: Kernel, block: Dim3) -> bool:
    fits = all(0 < size <= most for size, most in zip(block, MAX_BLOCK, strict=True))
    return (
        fits and math.prod(block) <= kernel.max_threads and kernel.signature.required_block in (None, block)
    )

"""Finds the modules in files and folders, and the uses of kernels in traces."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zluda_py import images
from zluda_py.artifacts import DEFAULT_STACK_SIZE, Dim3
from zluda_py.errors import CudaError
from zluda_py.images import elf, fatbin
from zluda_py.tracing import reading

Complain = Callable[[str], None]


@dataclass
class Use:
    """What a trace shows of one kernel, with one size of stack."""

    blocks: dict[Dim3, None] = field(default_factory=dict)  # in the order of their first launches
    is_asked_about: bool = False
    may_load_early: bool = False  # by cuFuncLoad, which knows no shape


Uses = dict[tuple[str, int], Use]  # by the kernel's name and the stack's size


@dataclass
class Source:
    """One module."""

    origin: Path
    text: bytes
    may_be_checked: bool  # a call that loads a module checks it; the runtime's registration does not
    uses: Uses | None = None  # None for every kernel
    is_traced: bool = False  # a run used it, if only for its variables


class Sources:
    """Each module once, however many files hold it."""

    def __init__(self, complain: Complain) -> None:
        self.by_digest: dict[str, Source] = {}
        self._complain = complain

    def add_path(self, path: Path) -> None:
        for file in self._files_under(path) if path.is_dir() else [path]:
            try:
                for text in images.find_ptx(file):
                    self.add(Source(file, text, not _is_host_binary(file)))
            except CudaError as error:
                self._complain(f"{file}: {error}")
            except OSError as error:
                self._note(error)

    def add(self, source: Source) -> Source:
        first = self.by_digest.setdefault(hashlib.sha256(source.text).hexdigest(), source)
        first.may_be_checked |= source.may_be_checked
        return first

    def _files_under(self, folder: Path) -> Iterator[Path]:
        seen = set()
        for parent, folders, names in os.walk(folder, onerror=self._note):
            folders.sort()
            for file in (Path(parent, name) for name in sorted(names)):
                try:
                    if file.is_file() and (real := file.resolve()) not in seen and _holds_gpu_code(file):
                        seen.add(real)
                        yield file
                except OSError as error:
                    self._note(error)

    def _note(self, error: OSError) -> None:
        self._complain(f"{error.filename}: {error.strerror}")


class Traces:
    """What some traces show, together."""

    def __init__(self, paths: list[Path]) -> None:
        self.files: dict[str, Path] = {}
        self.uses: dict[str | None, Uses] = {}  # by the module's digest
        self._calls: set[str] = set()
        for path in paths:
            for record in reading.read(path):
                self._note(record)
        if "cuFuncLoad" in self._calls:
            for uses in self.uses.values():
                for use in uses.values():
                    use.may_load_early = use.is_asked_about

    def select(self, sources: Sources, complain: Complain) -> None:
        """Adds the saved modules. Any other module, such as a rebuilt one, gets the uses by their names."""
        by_name: Uses = {}
        for uses in self.uses.values():
            _merge(by_name, uses)
        for digest, source in sources.by_digest.items():
            source.uses = {} if digest in self.files else dict(by_name)
        loads = any(word in name for name in self._calls for word in ("ModuleLoad", "LibraryLoad", "cuLink"))
        for digest, file in self.files.items():
            try:
                text = known.text if (known := sources.by_digest.get(digest)) else images.find_ptx(file)[0]
            except (CudaError, OSError) as error:
                complain(f"{file}: {getattr(error, 'strerror', error)}")
                continue
            source = sources.add(Source(file, text, loads))
            source.is_traced = True
            source.uses = _merge({}, source.uses or {}, self.uses.get(digest, {}))

    def kernel_names(self) -> set[str]:
        return {name for uses in self.uses.values() for name, _ in uses}

    def _note(self, record: reading.Record) -> None:
        if isinstance(record, reading.Call):
            self._calls.add(record.name)
        elif isinstance(record, reading.Module):
            self.files[record.digest] = record.file
        elif isinstance(record, (reading.Launch, reading.Query)):
            key = record.kernel, record.stack_size or DEFAULT_STACK_SIZE
            use = self.uses.setdefault(record.digest, {}).setdefault(key, Use())
            if isinstance(record, reading.Launch):
                use.blocks[record.block] = None
            else:
                use.is_asked_about = True


def is_trace(path: Path) -> bool:
    """No PTX or image starts like JSON."""
    return path.is_file() and _start_of(path).startswith(b"{")


def _merge(merged: Uses, *others: Uses) -> Uses:
    for uses in others:
        for key, use in uses.items():
            earlier = merged.get(key, Use())
            merged[key] = Use(
                earlier.blocks | use.blocks,
                earlier.is_asked_about or use.is_asked_about,
                earlier.may_load_early or use.may_load_early,
            )
    return merged


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(elf.HEADER.size)


def _is_host_binary(file: Path) -> bool:
    return file.is_file() and (start := _start_of(file)).startswith(elf.MAGIC) and not elf.is_cubin(start)


def _holds_gpu_code(file: Path) -> bool:
    """An object file's code is in what it was linked into, and may be incomplete alone."""
    start = _start_of(file)
    if not start.startswith(elf.MAGIC):
        return start.startswith(fatbin.MAGIC) or file.suffix == ".ptx"
    if file.suffix == ".o":
        return False
    try:
        return elf.is_cubin(start) or bool(elf.sections(file.read_bytes(), ".nv_fatbin"))
    except CudaError:  # such as a 32-bit program
        return False

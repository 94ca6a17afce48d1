"""Checks files and folders, with the libraries that they need."""

import functools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

from zluda_py.artifacts import Target
from zluda_py.checking import compiling, files, kernels, nvidia, search
from zluda_py.checking.judging import judge
from zluda_py.checking.kernels import Fault, ModuleReport
from zluda_py.checking.report import FileReport, Problem, Report, Verdict
from zluda_py.compiler.worker import collect_garbage_rarely
from zluda_py.core.modules import CHECK_LIMIT
from zluda_py.errors import CudaError
from zluda_py.ptx_parser import Module
from zluda_py.status import Status

# Called with a file's name, how many of its modules are done, and how many it has.
Progress = Callable[[str, float, int], None]

_MOST_PROCESSES = 16  # each may hold hundreds of megabytes
_HOST_KINDS = ("binary", "object", "archive")


class _Lead(NamedTuple):
    path: Path
    is_named: bool = False  # by the user, who is owed a word on it whatever it is
    needed_by: str | None = None
    rpath: tuple[str, ...] = ()  # of the files that led to it


def check(paths: Sequence[Path], compile_for: str | None, progress: Progress) -> Report:
    return _Survey(compile_for, progress).run(paths)


class _Survey:
    def __init__(self, compile_for: str | None, progress: Progress) -> None:
        self._report = Report(compile_for, 0, [], [])
        self._target: Target | None = compiling.target_named(compile_for) if compile_for else None
        self._progress = progress
        self._leads: deque[_Lead] = deque()
        self._read: list[tuple[FileReport, files.Contents, list[ModuleReport]]] = []
        self._not_found: set[str] = set()
        self._names_found: set[str] = set()

    def run(self, paths: Sequence[Path]) -> Report:
        self._leads += (_Lead(path, is_named=True) for path in paths if not os.path.isdir(path))
        for folder in filter(os.path.isdir, paths):
            found = search.files_in(folder, lambda error: self._fail(Path(error.filename), error))
            self._leads += map(_Lead, found)
        visited = set()
        while self._leads:
            lead = self._leads.popleft()
            if (real := os.path.realpath(lead.path)) not in visited:
                visited.add(real)
                self._visit(lead)
        defined = {name for _, contents, _ in self._read for name in contents.definitions}
        for report, contents, modules in self._read:
            judge(report, contents, modules, defined)
        self._report.files += (report for report, *_ in self._read if report.verdict is not Verdict.NO_CUDA)
        if not_found := sorted(self._not_found - self._names_found):
            self._report.unseen.append(f"needed libraries that were not found: {', '.join(not_found)}")
        return self._report

    def _visit(self, lead: _Lead) -> None:
        try:
            contents = files.read(lead.path, with_unlinked=lead.is_named)
        except (CudaError, OSError) as error:
            if lead.is_named or not isinstance(error, files.OtherKind):
                self._fail(lead.path, error)
            return
        self._report.files_read += 1
        self._names_found |= {lead.path.name, contents.soname}
        if nvidia.role_of(contents.soname):
            if not lead.is_named:
                return  # what needs it is told so
            contents.loader = {"soname": [contents.soname]}
        self._follow(lead, contents)
        modules = self._check_modules(lead.path.name, contents)
        contents.images = []
        self._read.append(
            (FileReport(str(lead.path), contents.kind, needed_by=lead.needed_by), contents, modules)
        )

    def _follow(self, lead: _Lead, contents: files.Contents) -> None:
        own, runpath = (
            search.folders_of(contents.loader.get(tag, []), lead.path) for tag in ("rpath", "runpath")
        )
        rpath = [*own, *lead.rpath]
        for name in contents.needed:
            if nvidia.role_of(name):
                continue
            if path := search.find_library(name, rpath, runpath):
                self._leads.append(_Lead(path.resolve(), needed_by=str(lead.path), rpath=tuple(rpath)))
            else:
                self._not_found.add(name)

    def _fail(self, path: Path, error: CudaError | OSError) -> None:
        cause = (error.strerror if isinstance(error, OSError) else None) or str(error)
        problem = Problem("unreadable", Verdict.UNREADABLE, cause, "")
        self._report.files.append(FileReport(str(path), verdict=problem.verdict, problems=[problem]))

    def _check_modules(self, name: str, contents: files.Contents) -> list[ModuleReport]:
        images, done = contents.images, 0.0
        reports: list[ModuleReport] = []

        def advance(share: float) -> None:
            nonlocal done
            done += share
            self._progress(name, done, len(images))

        check_kernels: kernels.KernelCheck = kernels.lower_new_forms
        if self._target:
            check_kernels = functools.partial(compiling.compile_each, self._target, advance)
        elif len(images) <= 2:  # a program of one file has a second, empty module
            check_kernels = _lower_all_if_small
        if contents.kind not in _HOST_KINDS:
            check_kernels = functools.partial(_after_load, check_kernels)
        check_image = functools.partial(kernels.check_image, check_kernels=check_kernels)
        if images:
            advance(0)
        for report in map(check_image, images) if self._target else _on_all_cores(check_image, images):
            reports.append(report)
            advance(len(reports) - done)
        return reports


def _lower_all_if_small(text: bytes, module: Module) -> Iterable[Fault]:
    return (kernels.lower_each if len(text) <= CHECK_LIMIT else kernels.lower_new_forms)(text, module)


def _after_load(check_kernels: kernels.KernelCheck, text: bytes, module: Module) -> Iterable[Fault]:
    """For an image that a program would hand to the driver."""
    fault = kernels.load_fault(module) if len(text) <= CHECK_LIMIT else None
    return [fault] if fault else check_kernels(text, module)


def _on_all_cores(
    check_image: Callable[[bytes], ModuleReport], images: list[bytes]
) -> Iterable[ModuleReport]:
    count = min(len(os.sched_getaffinity(0)), len(images) // 2, _MOST_PROCESSES)
    if count < 2:
        yield from map(check_image, images)
        return
    # Not forked: the progress bar has a thread, and the file's contents need not be in every process.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare_process)
    try:
        yield from pool.map(check_image, images)
    except BrokenProcessPool:
        raise CudaError(
            Status.UNKNOWN, "a process of the check was killed, perhaps for want of memory"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()

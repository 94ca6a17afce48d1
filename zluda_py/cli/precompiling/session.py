"""One run of `precompile`, from the paths to the report."""

import ctypes
import os
import time
from collections.abc import Sequence
from pathlib import Path

from zluda_py import cache, compiler, config
from zluda_py.amdgpu_backend import rocm
from zluda_py.artifacts import Dim3
from zluda_py.cli import terminal
from zluda_py.cli.cache import size_text
from zluda_py.cli.precompiling.answers import Module, Outcome
from zluda_py.cli.precompiling.sources import Sources, Traces, is_trace
from zluda_py.cli.precompiling.threads import as_finished
from zluda_py.compiler import client, notices
from zluda_py.core import gpus
from zluda_py.device import Device
from zluda_py.errors import CudaError
from zluda_py.status import Status

_ANY_BLOCK = (1, 1, 1)


class Session:
    def __init__(self, jobs: int) -> None:
        self.has_failed = False
        self._jobs = client.MOST_WORKERS = jobs
        self._progress = terminal.progress()
        self._start = time.monotonic()
        client.QUEUE_SECONDS = 0  # or short jobs would all take turns at one worker
        notices.enabled = False

    def run(self, paths: Sequence[Path], traces: Sequence[Path], choice: str, blocks: Sequence[Dim3]) -> None:
        _require_cache()
        traced = [*traces, *filter(is_trace, paths)]
        seen = Traces(traced) if traced else None
        devices = _distinct_devices(choice)
        with self._progress:
            modules = self._read([path for path in paths if path not in traced], seen)
            kernels = [(module, name) for module in modules for name in module.kernel_names]
            outcomes = self._compile(kernels, devices, blocks)
        if not kernels and not (seen and modules):
            if not self.has_failed:
                self._complain("the trace launches no kernel" if seen else "no kernels were found")
            return
        _require_kept(modules)
        compiler.stop_anticipating(devices[0].target(_ANY_BLOCK).backend)
        self._report(outcomes, len(kernels), devices)

    def _read(self, paths: Sequence[Path], traces: Traces | None) -> list[Module]:
        task = self._progress.add_task("Reading files", total=len(paths))
        sources = Sources(self._complain)
        for path in paths:
            sources.add_path(path)
            self._progress.advance(task)
        if traces:
            traces.select(sources, self._complain)
        modules = list(map(Module, sources.by_digest.values()))
        self._progress.reset(task, description="Reading modules", total=len(modules))
        for module, result in as_finished(Module.prepare, modules, self._jobs):
            if isinstance(result, CudaError):
                self._complain(f"{module.source.origin}: {result}")
            self._progress.advance(task)
        self._progress.remove_task(task)
        if traces:
            found = {name for module in modules for name in module.kernel_names}
            for name in sorted(traces.kernel_names() - found):
                self._complain(f"kernel {name}: its PTX was not found; name the file that holds it")
        return modules

    def _compile(
        self, kernels: list[tuple[Module, str]], devices: list[Device], blocks: Sequence[Dim3]
    ) -> list[Outcome]:
        def work(job: tuple[Module, str]) -> Outcome:
            return job[0].compile(job[1], devices, blocks)

        task, outcomes = self._progress.add_task("Compiling kernels", total=len(kernels)), []
        for (module, name), result in as_finished(work, kernels, self._jobs):
            if isinstance(result, CudaError):
                self._complain(f"{module.source.origin}: kernel {name}: {result}")
            else:
                outcomes.append(result)
            self._progress.advance(task)
        return outcomes

    def _report(self, outcomes: list[Outcome], total: int, devices: list[Device]) -> None:
        cached, seconds = sum(each.was_cached for each in outcomes), time.monotonic() - self._start
        processors = ", ".join(device.target(_ANY_BLOCK).processor for device in devices)
        counts = f"{len(outcomes) - cached} compiled, {cached} cached already, {total - len(outcomes)} failed"
        lines = [f"{_kernels(total)} for {processors} in {seconds:.1f} s: {counts}"]
        if general := sum(each.is_general for each in outcomes):
            lines += [f"Code for any shape of block, which may be slower, was kept for {_kernels(general)}."]
            lines += ["With --trace or --block, launches get code for their own shape."]
        if guessed := sum(each.is_guess for each in outcomes):
            lines += [f"The CPU's code is for one shape of block, which was guessed for {_kernels(guessed)}."]
            lines += ["A launch in another shape still compiles. --trace or --block gives the real ones."]
        terminal.console().print("\n".join(lines))

    def _complain(self, message: str) -> None:
        self.has_failed = True
        self._progress.console.print("zluda-py: " + "\n".join(map(terminal.printable, message.split("\n"))))


def _kernels(count: int) -> str:
    return f"{count} kernel{'' if count == 1 else 's'}"


def _distinct_devices(choice: str) -> list[Device]:
    """As a run would open them, one of each kind."""
    os.environ["ZLUDA_PY_DEVICE"] = choice
    if choice != "cpu":
        for library in rocm.preloads():
            ctypes.CDLL(str(library))
    gpus.initialize()
    return list({gpu.device.target(_ANY_BLOCK): gpu.device for gpu in gpus.all_gpus()}.values())


def _require_cache() -> None:
    """Before hours of work that could not be kept."""
    limit = cache.size_limit()
    cache.usage()
    cache.put(key := "can be written", b"")
    if not cache.has(key):
        cause = f"its limit is {size_text(limit)}" if limit < 1 << 12 else "it cannot be written"
        raise CudaError(
            Status.OPERATING_SYSTEM, f"the cache in {config.cache_folder()} keeps nothing: {cause}"
        )


def _require_kept(modules: list[Module]) -> None:
    keys = [key for module in modules for key in module.program.keys]
    if lost := sum(not cache.has(key) for key in keys):
        cause = (
            f"the cache lost {lost} of the {len(keys)} entries, so a run will still compile. Its limit is "
            f"{size_text(cache.size_limit())}: raise {config.CACHE_SIZE}, or make room on its disk."
        )
        raise CudaError(Status.OUT_OF_MEMORY, cause)

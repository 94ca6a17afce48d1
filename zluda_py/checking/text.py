"""A report in words. Each line comes with a style for the terminal."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from zluda_py.checking.report import FailingKernel, FileReport, Report, Verdict
from zluda_py.tracing import phrases

Line = tuple[str, str]

_STYLES = {
    Verdict.CLEAR: "bold green",
    Verdict.PARTIAL: "bold yellow",
    Verdict.NO_CUDA: "bold",
    Verdict.UNKNOWN: "bold",
}
_MEANINGS = {
    Verdict.NO_CUDA: "found no CUDA code, and no use of CUDA's libraries",
    Verdict.UNKNOWN: "it may use CUDA, but only in ways that a run can show",
    Verdict.CLEAR: "found no obstacle in what can be seen without running it",
    Verdict.PARTIAL: "some of it will fail, if the program uses that part",
    Verdict.BLOCKED: "it has CUDA code that cannot run as it is built",
    Verdict.UNREADABLE: "not every file could be checked",
}
_QUICK = (
    "Kernels were not compiled, and repeated forms of instruction may have been skipped. That misses a wrong "
    "name or constant in a repeat, a device's limits and its compiler's faults. --thorough compiles them all."
)
_MOST_NAMES, _MOST_CAUSES, _MOST_KERNELS = 12, 10, 3


def lines_of(report: Report, everything: bool) -> Iterator[Line]:
    for file in report.files:
        yield f"{file.path}: {file.verdict}", _STYLES.get(file.verdict, "bold red")
        for label, text in _rows(file, everything):
            yield f"  {label:<10} {text}", ""
        yield "", ""
    yield f"Verdict: {report.verdict}: {_MEANINGS[report.verdict]}.", _STYLES.get(report.verdict, "bold red")
    if len(report.files) > 1:
        for file in report.files:
            for problem in file.problems:
                if problem.verdict in (Verdict.BLOCKED, Verdict.UNREADABLE):
                    yield f"  {os.path.basename(file.path)}: {problem.message.partition(';')[0]}", ""
    if any(file.kernels for file in report.files):
        yield (f"Each kernel was compiled for {report.compiled_for}." if report.compiled_for else _QUICK), ""
    if report.verdict is Verdict.CLEAR and any(file.unseen for file in report.files):
        yield 'What is marked "not seen" may still fail; `zluda-py run --trace` shows it.', ""
    for text in report.unseen:
        yield f"Not seen: {text}.", ""
    if report.verdict is Verdict.NO_CUDA:
        yield "A script or a plug-in may still use CUDA; `zluda-py run --trace` shows that.", ""


def _rows(file: FileReport, everything: bool) -> Iterator[tuple[str, str]]:
    def listed(names: Sequence[str]) -> str:
        rest = 0 if everything else max(len(names) - _MOST_NAMES, 0)
        return ", ".join(names[: len(names) - rest]) + f" and {rest:,} more (--all lists them)" * bool(rest)

    if file.needed_by:
        yield "needed by", file.needed_by
    if file.runtime:
        yield "runtime", file.runtime
    if file.libraries:
        yield "libraries", ", ".join(file.libraries)
    if file.functions:
        names = f": {listed(file.functions)}" if everything else ""
        yield "functions", f"{len(file.functions)} imported, {len(file.missing_functions)} missing{names}"
    if file.modules_with_ptx:
        size = f"{file.ptx_bytes / 1e6:.0f} MB" if file.ptx_bytes >= 1e7 else f"{file.ptx_bytes:,} bytes"
        yield "PTX", f"{_count(file.kernels, 'kernel')} in {_count(file.modules_with_ptx, 'module')}, {size}"
    if file.kernels_without_ptx:
        yield (
            "no PTX",
            f"{_count(file.kernels_without_ptx, 'kernel')} in {_count(file.modules_without_ptx, 'module')}",
        )
    for problem in file.problems:
        yield "problem", problem.message + f": {listed(problem.names)}" * bool(problem.names)
        if problem.code in ("bad-module", "failing-kernels"):
            faults = [
                f for f in file.failing_kernels if bool(f.kernel) == (problem.code == "failing-kernels")
            ]
            yield from (("", line) for line in _causes(faults, everything))
        if problem.remedy:
            yield "remedy", problem.remedy
    for text in file.unseen:
        yield "not seen", text


def _causes(faults: list[FailingKernel], everything: bool) -> Iterator[str]:
    by_cause = defaultdict(list)
    for fault in faults:
        by_cause[fault.cause].append(fault)
    shown = 0
    for cause in sorted(by_cause, key=lambda cause: -len(by_cause[cause]))[
        : None if everything else _MOST_CAUSES
    ]:
        yield cause
        for fault in by_cause[cause][: None if everything else _MOST_KERNELS]:
            place = f"module {fault.module}" + f", line {fault.line}" * bool(fault.line)
            yield f"  {phrases.kernel(fault.kernel)} ({place})" if fault.kernel else f"  {place}"
            shown += 1
    if shown < len(faults):
        yield f"and {len(faults) - shown:,} more (--all lists them)"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

"""What a check finds. `--json` prints these records, so a change of meaning needs a new VERSION."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

VERSION = 1


class Verdict(StrEnum):
    """From the best to the worst."""

    NO_CUDA = "no-cuda"
    UNKNOWN = "unknown"
    CLEAR = "clear"
    PARTIAL = "partial"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.NO_CUDA)


@dataclass
class Problem:
    code: str
    verdict: Verdict
    message: str
    remedy: str
    names: list[str] = field(default_factory=list)


@dataclass
class FailingKernel:
    kernel: str | None  # None if the whole module fails to load
    module: int  # counted from 1
    line: int | None
    cause: str


@dataclass
class FileReport:
    path: str
    kind: str | None = None
    verdict: Verdict = Verdict.NO_CUDA
    needed_by: str | None = None
    runtime: str | None = None  # static or shared
    libraries: list[str] = field(default_factory=list)  # NVIDIA's
    functions: list[str] = field(default_factory=list)
    missing_functions: list[str] = field(default_factory=list)
    modules_with_ptx: int = 0
    modules_without_ptx: int = 0
    ptx_bytes: int = 0
    kernels: int = 0  # in the PTX
    kernels_without_ptx: int = 0
    failing_kernels: list[FailingKernel] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)


@dataclass
class Report:
    compiled_for: str | None  # None for the default check
    files_read: int
    files: list[FileReport]  # those that have to do with CUDA, or cannot be read
    unseen: list[str]

    @property
    def verdict(self) -> Verdict:
        return worst(file.verdict for file in self.files)

    def as_json(self) -> dict[str, Any]:
        return {"format": "zluda-py-check", "version": VERSION, "verdict": self.verdict, **asdict(self)}

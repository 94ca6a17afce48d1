"""What a check reports."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

# A problem keeps programs from running. With a warning they run, but perhaps not as the user means them to.
Level = Literal["ok", "note", "warning", "problem"]


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
    fix: str = ""
    output: Sequence[str] = ()  # the last words of a child process

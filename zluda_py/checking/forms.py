"""The quick check of kernels: the real lowering, of functions that are stripped of what is known to pass.

A statement's form is its text without the numbers of its registers and labels, its large constants and the
name of its function. A large library has millions of statements, but only thousands of forms.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

from zluda_py.ptx_parser import Module
from zluda_py.ptx_parser.source import Source

_REMARKS = re.compile(rb"//[^\n]*|\.loc[ \t][ \t\d]*+(?=\n|, function_name)[^\n]*")
# It starts with a digit and looks back, which is several times as fast as an alternative of prefixes.
_NUMBERS = re.compile(
    rb"""\d(?: (?<=%[a-z]\d)\d* | (?<=%[a-z]{2}\d)\d*            # registers
             | (?<=BB\d)[\d_]* | (?<=__tmp\d)\d*                 # labels
             | (?<=\+\d)\d*(?=\]) | (?<=\+-\d)\d*(?=\])          # offsets
             | (?<=,[ ]\d)\d{2,}\b | (?<=,[ ]-\d)\d{2,}\b        # constants
             | (?<=depot\d)\d* | (?<=<\d)\d*(?=>) )              # declarations""",
    re.VERBOSE,
)
_FLOATS = re.compile(rb" 0f[0-9A-F]{8}\b")
_NAMES = re.compile(rb"(?<![.\w$%])[A-Za-z_$%][\w$]*")
_INSTRUCTION = re.compile(rb"((?:\s++|[{}]|[\w$%]++\s*+:(?!:))*+)(?:@!?[%\w$]+\s+)?(?!call\b)[a-z][^\"]*")
_IDLE_SCOPE = re.compile(rb"(?<=[;{}:])\s*+\{(?:\s*+\.reg\b[^;{}]*+;)*+\s*+\}")

# The forms that have passed and name nothing of their module's, for each version, target and address size.
_passed_anywhere: dict[object, set[bytes]] = defaultdict(set)


class ShortenedModule(Module):
    """Its functions lack the instructions whose forms have passed. Lines keep their numbers."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._passed_anywhere = _passed_anywhere[self.version, self.target, self.address_size]
        self._passed_here: set[bytes] = set()
        self._names = {name.encode() for name in self.entries}
        functions = (self.entries[name] for name in (*self.kernel_names, *self.function_names))
        self._function_at = {(entry.start, entry.end): entry.name for entry in functions}
        self._source = _RewrittenSource(self._source.data, self._shortened)

    def new_forms(self, function: str) -> set[bytes]:
        _, forms = _statements(self.text_of(function), function)
        return set(forms) - self._passed_anywhere - self._passed_here

    def note_passed(self, forms: set[bytes]) -> None:
        for form in forms:
            is_local = b"call" in form or self._names_something(form)
            (self._passed_here if is_local else self._passed_anywhere).add(form)

    def _names_something(self, statement: bytes) -> bool:
        return not self._names.isdisjoint(_NAMES.findall(statement))

    def _shortened(self, start: int, end: int) -> bytes | None:
        if (function := self._function_at.get((start, end))) is None:
            return None
        text, forms = _statements(self.text_of(function), function)
        if b"/*" in text:  # a semicolon in it would pass for the end of a statement
            return None
        *statements, rest = text.split(b";")
        seen: set[bytes] = set()
        kept = []
        for statement, form in zip(statements, forms, strict=False):
            if (form in self._passed_anywhere or form in seen) and (
                found := _INSTRUCTION.fullmatch(statement)
            ):
                kept.append(found[1] + b"\n" * statement.count(b"\n", found.end(1)))
            else:
                kept.append(statement + b";")
                seen.add(form)
        head, brace, body = b"".join([*kept, rest]).partition(b"{")
        return head + brace + _IDLE_SCOPE.sub(lambda scope: b"\n" * scope[0].count(b"\n"), body)


class _RewrittenSource(Source):
    def __init__(self, data: bytes, rewrite: Callable[[int, int], bytes | None]) -> None:
        super().__init__(data)
        self._rewrite = rewrite

    def text(self, start: int, end: int) -> str:
        rewritten = self._rewrite(start, end)
        return super().text(start, end) if rewritten is None else rewritten.decode(errors="replace")


@lru_cache(maxsize=1)  # a function with new forms is shortened next
def _statements(text: bytes, function: str) -> tuple[bytes, list[bytes]]:
    """The text without comments and line info, and the form of each of its statements."""
    if b"/*" not in (bare := _REMARKS.sub(b"", text)):
        text = bare
    if function.startswith("_Z") and len(function) > 8:
        nameless = text.replace(function[2:].encode(), b"?")  # also within the names of its static variables
    else:
        nameless = text.replace(function.encode() + b"_param_", b"?")
    return text, _FLOATS.sub(b" 0f", _NUMBERS.sub(b"#", nameless)).split(b";")

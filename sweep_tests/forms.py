"""A form is an instruction with all its modifiers chosen, such as `add.rz.ftz.f32 d, a, b`.

A pattern stands for many forms. `add,sub -,ftz f32 : d, a, b` gives four: commas part the choices, and `-` is
the choice of nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from sweep_tests.formats import FORMATS, element, is_type, width

LEGAL_FORMS = Path(__file__).with_name("legal_forms.txt")
OPERAND = re.compile(r"(?<![.\w])[a-z]\b")

_COUNTS = {"shl": "b", "shr": "b", "bfe": "bc", "bfi": "ce", "szext": "b"}


@dataclass(frozen=True)
class Form:
    name: str
    operands: str
    target: str = ""  # the oldest that has it

    def __str__(self) -> str:
        return f"{self.name} {self.operands}"

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @cached_property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    @cached_property
    def modifiers(self) -> list[str]:
        return self.name.split(".")[1:]

    @cached_property
    def types(self) -> list[str]:
        return list(filter(is_type, self.modifiers))

    def choice(self, choices: str, default: str = "") -> str:
        return next((modifier for modifier in self.modifiers if modifier in choices.split()), default)

    @property
    def is_video(self) -> bool:
        return self.opcode.startswith("v")

    @property
    def is_approximate(self) -> bool:
        return "approx" in self or "full" in self

    @property
    def is_coarse(self) -> bool:
        """Whether it works on the upper words of f64s."""
        return self.name.endswith("approx.ftz.f64")

    @property
    def uses_carry(self) -> bool:
        return "cc" in self or self.opcode in ("addc", "subc", "madc")

    @property
    def allows_any_nan(self) -> bool:
        """Whether, where the result is NaN, any NaN of its format will do."""
        format = FORMATS.get(element(self.destinations.get("d", "")))
        copies = self.opcode in ("mov", "selp", "slct", "copysign", "set")
        canonical = "relu" in self or "NaN" in self or self.is_coarse
        return format is not None and format.has_nan and not copies and not canonical

    @cached_property
    def _sides(self) -> list[list[str]]:
        """The names of the destinations, and of the sources. The carry flag is `k` before and `n` after."""
        written, read = map(OPERAND.findall, re.split(r", (?![^{]*\})", self.operands, maxsplit=1))
        return [[*written, "n"], [*read, "k"]] if self.uses_carry else [written, read]

    @cached_property
    def destinations(self) -> dict[str, str]:
        """The type of each, by name."""
        return {name: self._type_of(name, self._sides[0]) for name in self._sides[0]}

    @cached_property
    def sources(self) -> dict[str, str]:
        return {name: self._type_of(name, self._sides[1]) for name in self._sides[1]}

    def _type_of(self, name: str, side: list[str]) -> str:
        opcode, first, last = self.opcode, self.types[0], self.types[-1]
        if name in "pqrkn":
            return "pred"
        if opcode == "mov":
            return first if len(side) == 1 else f"b{width(first) // len(side)}"
        if self.is_video or "pack" in self or name in _COUNTS.get(opcode, ""):
            return "b32"
        if name == "d" and opcode in ("popc", "clz", "bfind"):
            return "u32"
        if "wide" in self and name in "cd":
            return f"{first[0]}{2 * width(first)}"
        if opcode == "slct":
            return last if name == "c" else f"b{width(first)}"
        return first if name in "cd" else last


def choices_of(pattern: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """For each form, the word chosen in each place, and the operands."""
    words, _, operands = pattern.partition(" : ")
    for chosen in product(*(place.split(",") for place in words.split())):
        yield chosen, operands


def form_of(chosen: tuple[str, ...], operands: str, target: str = "") -> Form:
    return Form(".".join(word for word in chosen if word != "-"), operands, target)


@cache
def legal_forms() -> list[Form]:
    lines = (line.split(maxsplit=1) for line in LEGAL_FORMS.read_text().splitlines() if line[0] != "#")
    return [form_of(*choice, target) for target, pattern in lines for choice in choices_of(pattern)]


def form_counts() -> dict[str, int]:
    """How many forms of each opcode are swept."""
    return dict(sorted(Counter(form.opcode for form in legal_forms()).items()))

"""The `instruction` decorator, which ties a meaning to its syntax as the PTX manual spells it.

    @instruction("mad.mode{.sat}.type d, a, b, c", mode="hi lo", type="s32")
    def multiply_add(mode: str, sat: bool, a: Value, b: Value, c: Value) -> Value: ...

A modifier in braces is optional. One named by a keyword is a choice; any other stands for itself. `add|sub`
spells two opcodes. The function takes, by name, what it needs of: `m` (the Machine), `opcode`, `space`, each
choice (a PtxType if its name ends in `type`, else a string or None), each other modifier (a bool), and each
operand.

A first operand `d` or `p` is the destination, and the function returns it; for `d{|p}` it returns both.
    a          a Value of the type `type`       [a]      a Pointer into the space `ss`
    a:u32      of that type, or that choice's   a[4]     a list of Values; `a[]` has any length
    a:wide     of twice the width of `type`     a:imm    an int
    {, c}      optional, and None if absent     a.sel    with the selector of a video operand in `asel`
    a:any      of the type of its register
    [a, b]     a texture or surface, and a list of coordinates; `[a]:handle` has no coordinates
The lanes of an operand `members`, or all of them under `.sync.aligned`, meet before the function is called.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, TypeVar

from zluda_py.semantics.types import TYPES

Meaning = TypeVar("Meaning", bound=Callable[..., Any])

_MODIFIER = re.compile(r"(\{?)\.([\w:]+)")
_OPERAND = re.compile(
    r"(?P<optional>\{, )?(?P<address>\[)?(?P<name>\w+)(?P<selector>\.sel)?(?P<pair>\{\|\w+\})?"
    r"(?(address)(?:, (?P<coordinates>\w+))?\])(?:\[(?P<count>\d*)\])?(?::(?P<type>\w+))?"
)


class Slot(NamedTuple):
    name: str
    choices: tuple[str, ...]
    optional: bool
    is_flag: bool


@dataclass(frozen=True, slots=True)
class OperandSpelling:
    name: str
    type: str
    optional: bool
    is_address: bool
    coordinates: str | None
    count: int | None  # None for one value, 0 for any number
    has_selector: bool
    is_pair: bool


@dataclass(frozen=True, slots=True)
class Spelling:
    opcode: str
    text: str
    slots: tuple[Slot, ...]
    operands: tuple[OperandSpelling, ...]
    meaning: Callable[..., Any]
    wanted: frozenset[str]

    @property
    def has_destination(self) -> bool:
        return bool(self.operands) and self.operands[0].name in ("d", "p") and not self.operands[0].is_address

    def takes(self, operand_count: int) -> bool:
        return sum(not operand.optional for operand in self.operands) <= operand_count <= len(self.operands)

    def match(self, modifiers: tuple[str, ...]) -> dict[str, Any] | None:
        """As ptxas does, accepts modifiers in any order, except that the types keep theirs."""
        chosen: dict[str, str] = {}
        for modifier in modifiers:
            slot = next((s for s in self.slots if modifier in s.choices and s.name not in chosen), None)
            if slot is None:
                return None
            chosen[slot.name] = modifier
        if any(not slot.optional and slot.name not in chosen for slot in self.slots):
            return None
        types = [slot.name for slot in self.slots if slot.name.endswith("type")]
        if types != [name for name in chosen if name in types]:
            return None
        return {slot.name: _argument(slot, chosen.get(slot.name)) for slot in self.slots}

    def forms(self) -> Iterator[tuple[str, ...]]:
        """Every list of modifiers that it spells."""
        for choice in product(*(((None,) if s.optional else ()) + s.choices for s in self.slots)):
            yield tuple(filter(None, choice))


def _argument(slot: Slot, modifier: str | None) -> object:
    if slot.is_flag:
        return modifier is not None
    return TYPES[modifier] if modifier and slot.name.endswith("type") else modifier


SPELLINGS: dict[str, list[Spelling]] = {}


def instruction(text: str, /, **choices: str) -> Callable[[Meaning], Meaning]:
    head, _, tail = text.partition(" ")
    opcodes = re.split(r"[.{]", head, maxsplit=1)[0]
    slots = tuple(
        Slot(
            name.replace("::", "_"), tuple(choices.get(name, name).split()), bool(brace), name not in choices
        )
        for brace, name in _MODIFIER.findall(head)
    )
    operands = tuple(map(_operand_spelling, _OPERAND.finditer(tail)))

    def register(meaning: Meaning) -> Meaning:
        wanted = frozenset(inspect.signature(meaning).parameters)
        for opcode in opcodes.split("|"):
            spelled = opcode + text.removeprefix(opcodes)
            SPELLINGS.setdefault(opcode, []).append(
                Spelling(opcode, spelled, slots, operands, meaning, wanted)
            )
        return meaning

    return register


def _operand_spelling(found: re.Match[str]) -> OperandSpelling:
    return OperandSpelling(
        name=found["name"],
        type=found["type"] or "type",
        optional=bool(found["optional"]),
        is_address=bool(found["address"]),
        coordinates=found["coordinates"],
        count=None if found["count"] is None else int(found["count"] or 0),
        has_selector=bool(found["selector"]),
        is_pair=bool(found["pair"]),
    )

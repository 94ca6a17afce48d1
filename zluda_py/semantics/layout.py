"""Where one kernel's data goes. Room is given out as instructions ask for it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

_WIDEST_ACCESS = 16


def aligned(offset: int, alignment: int) -> int:
    return (offset + alignment - 1) & -alignment


@dataclass(slots=True)
class Arena:
    top: int = 0  # may be moved back, to use room again
    size: int = 0
    alignment: int = 16

    def allocate(self, size: int, alignment: int) -> int:
        offset = aligned(self.top, alignment)
        self.top = offset + size
        self.size = max(self.size, self.top)
        self.alignment = max(self.alignment, alignment)
        return offset

    @property
    def padded_size(self) -> int:
        return aligned(self.size, self.alignment)


@dataclass(slots=True)
class Layout:
    parameter_size: int = 0
    symbols: dict[str, int] = field(default_factory=dict)
    shared: Arena = field(default_factory=Arena)
    odd_shared: Arena = field(default_factory=Arena)  # follows `shared`, whose arrays it would misalign
    shared_offsets: dict[Hashable, int] = field(default_factory=dict)
    has_dynamic_shared: bool = False
    local: Arena = field(default_factory=Arena)
    stack_size: int = 0  # room after the fixed local variables, for recursion and alloca

    @property
    def argument_size(self) -> int:
        return aligned(self.parameter_size, 8) + 8 * len(self.symbols)

    @property
    def shared_size(self) -> int:
        """Programs ask for this size, so it is padded only where dynamic memory follows."""
        size = self.odd_shared_start + self.odd_shared.size if self.odd_shared.size else self.shared.size
        return aligned(size, self.shared.alignment) if self.has_dynamic_shared else size

    @property
    def odd_shared_start(self) -> int:
        return aligned(self.shared.size, _WIDEST_ACCESS)

    @property
    def local_size(self) -> int:
        return self.local.padded_size + self.stack_size

    def symbol_slot(self, name: str) -> int:
        """The offset, among the arguments, of a module variable's address."""
        return self.symbols.setdefault(name, self.argument_size)

    def shared_offset(self, owner: Hashable, size: int, alignment: int) -> tuple[int, bool]:
        """With whether it counts from `odd_shared_start`."""
        is_odd = size % _WIDEST_ACCESS != 0 and alignment <= _WIDEST_ACCESS
        if owner not in self.shared_offsets:
            self.shared_offsets[owner] = (self.odd_shared if is_odd else self.shared).allocate(
                size, alignment
            )
        return self.shared_offsets[owner], is_odd

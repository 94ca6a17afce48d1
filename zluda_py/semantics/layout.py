"""Where one kernel's data goes. Room is given out as instructions ask for it."""

from collections.abc import Hashable
from dataclasses import dataclass, field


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
        return self.shared.padded_size if self.has_dynamic_shared else self.shared.size

    @property
    def local_size(self) -> int:
        return self.local.padded_size + self.stack_size

    def symbol_slot(self, name: str) -> int:
        """The offset, among the arguments, of a module variable's address."""
        return self.symbols.setdefault(name, self.argument_size)

    def shared_offset(self, owner: Hashable, size: int, alignment: int) -> int:
        if owner not in self.shared_offsets:
            self.shared_offsets[owner] = self.shared.allocate(size, alignment)
        return self.shared_offsets[owner]

"""Objects that C callers name by opaque pointers."""

import itertools
from typing import ClassVar, Self

from zluda_py.errors import CudaError
from zluda_py.shim import shortcuts
from zluda_py.status import Status

# Handles look like aligned pointers but are only ever looked up, and none is used twice.
# So a stale or wild one gives an error code, and never another object.
_unused_handles = itertools.count(0x2DA0_0000_0000, 16)
_live: dict[int, "Handle"] = {}


class Handle:
    """An object gets its handle when first asked for it, and then lives until `retire`."""

    invalid_status: ClassVar[Status] = Status.INVALID_HANDLE
    _handle = 0
    retired = False
    is_remembered = False  # a shortcut's memo may rest on it

    @property
    def handle(self) -> int:
        if not self._handle:
            # Of two threads that come here at once, `setdefault` lets one win.
            handle = vars(self).setdefault("_handle", next(_unused_handles))
            if not self.retired:
                _live[handle] = self
        return self._handle

    def retire(self) -> None:
        """Makes the handle invalid for good."""
        self.retired = True
        _live.pop(self._handle, None)
        if self.is_remembered:
            shortcuts.forget()

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        found = _live.get(handle)
        if isinstance(found, cls):
            return found
        raise CudaError(cls.invalid_status)

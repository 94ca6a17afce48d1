"""The 64 bytes that a program passes to another process. They lead to pages that the exporter offers."""

import os
import struct
from enum import Enum
from typing import NamedTuple, Self

from zluda_py.errors import CudaError
from zluda_py.sharing.pages import Ticket
from zluda_py.status import Status

_LAYOUT = struct.Struct("=8s32s8sQQ")
SIZE = _LAYOUT.size


class Subject(Enum):
    MEMORY = b"zpy:mem1"
    EVENT = b"zpy:evt1"
    POOL_BLOCK = b"zpy:blk1"


class IpcHandle(NamedTuple):
    subject: Subject
    ticket: Ticket
    # For a block of a pool, where the ticket is that of its chunk:
    pool: bytes = b""
    offset: int = 0
    size: int = 0

    def __bytes__(self) -> bytes:
        return _LAYOUT.pack(self.subject.value, bytes(self.ticket), self.pool, self.offset, self.size)

    @classmethod
    def received(cls, data: bytes, subject: Subject) -> Self:
        tag, ticket, *block = _LAYOUT.unpack(data)
        if tag != subject.value:
            raise CudaError(Status.INVALID_HANDLE)
        handle = cls(subject, Ticket.at_start_of(ticket), *block)
        if handle.ticket.process == os.getpid():
            raise CudaError(Status.INVALID_CONTEXT)
        return handle

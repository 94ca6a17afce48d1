"""The device's half of printf and assert: it copies a record to the channel, and the host formats it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_

from zluda_py.artifacts import CHANNEL_HEADER_SIZE, CHANNEL_SYMBOL
from zluda_py.kernel_ir.nodes import Op, Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import PRED, U8, U32, U64
from zluda_py.semantics.value import Value
from zluda_py.status import Status

_USED, _CAPACITY, _DROPPED = 4, 8, 12
_STDOUT, _STDERR = 1, 2
_RECORD_HEADER_SIZE = 8
_ASSERTION = "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n"


class _Record:
    """Its fields are given twice: first to measure them, while `size` is zero, and then to store them."""

    def __init__(self, m: Machine) -> None:
        self.machine = m
        self.start = m.cell(m.constant(U64, 0))
        self.size = m.cell(m.u32(0))
        self.cursor = m.cell(m.u32(0))

    def put(self, value: Value) -> None:
        with self.machine.when(self.cursor.get() < self.size.get()):
            (Pointer(Space.GLOBAL, self.start.get()) + self.cursor.get()).store(value)
        self.cursor.set(self.cursor.get() + value.type.size)

    def put_text(self, text: str) -> None:
        encoded = text.encode() + b"\0"
        for start in range(0, len(encoded), 8):
            self.put(self.machine.constant(U64, int.from_bytes(encoded[start : start + 8], "little")))

    def put_string(self, address: Value) -> None:
        with self.machine.when(address.eq(0)):
            self.put_text("(null)")
        with self.machine.when(address.ne(0)):
            with _characters(address) as character:
                self.put(character)
            self.put(self.machine.constant(U8, 0))
            self.cursor.set((self.cursor.get() + 7) & -8)


@contextmanager
def _characters(address: Value) -> Iterator[Value]:
    m = address.machine
    position = m.cell(address)
    with m.loop() as leave_if:
        character = Pointer(Space.GENERIC, position.get()).load(U8)
        leave_if(character.eq(0))
        yield character
        position.set(position.get() + 1)


@contextmanager
def _record(m: Machine, stream: int) -> Iterator[_Record]:
    channel, record = m.symbol(CHANNEL_SYMBOL), _Record(m)
    with m.loop() as leave_if:
        record.cursor.set(_RECORD_HEADER_SIZE)
        yield record
        leave_if(record.size.get().ne(0))

        size, capacity = record.cursor.get(), (channel + _CAPACITY).load(U32)
        # A full channel is claimed no further, so that the count cannot wrap.
        used = channel + _USED
        is_full = used.load(U32, ordering="monotonic", scope="device", may_poll=False) >= capacity
        offset = used.atomic("add", is_full.select(0, size), may_poll=False)
        start = channel + CHANNEL_HEADER_SIZE + offset
        fits = ~is_full & (offset + size <= capacity)
        with m.when(~is_full & (offset + _RECORD_HEADER_SIZE <= capacity)):
            start.store_vector([fits.select(size, 0), m.u32(stream)])
        with m.when(~fits):
            (channel + _DROPPED).atomic("add", m.u32(1))
        leave_if(~fits)
        record.start.set(start.address)
        record.size.set(size)


def _is_one_of(character: Value, choices: str) -> Value:
    return reduce(or_, (character.eq(ord(choice)) for choice in choices))


def printf(m: Machine, format: Value, arguments: Value) -> Value:
    """Gives the number of arguments, or -1 for a null format."""
    count = m.cell(m.u32(-1))
    with m.when(format.ne(0)), _record(m, _STDOUT) as record:
        record.put_string(format)
        count.set(0)
        next_argument = m.cell(arguments)
        converting, is_long = m.cell(m.constant(PRED, 0)), m.cell(m.constant(PRED, 0))
        with _characters(format) as character:
            is_wide = _is_one_of(character, "speEfFgGaAn") | (is_long.get() & _is_one_of(character, "diouxX"))
            with m.when(converting.get() & (is_wide | _is_one_of(character, "*cdiouxX"))):
                size = is_wide.select(8, m.constant(U64, 4))
                argument = Pointer(Space.GENERIC, (next_argument.get() + size - 1) & -size)
                next_argument.set(argument.address + size)
                count.set(count.get() + 1)
                _put_argument(record, argument, is_wide, character.eq(ord("s")))
            continues = _is_one_of(character, "#-+ .*hlLjzt") | (character - ord("0") < 10)
            converting.set(converting.get().select(continues, character.eq(ord("%"))))
            is_long.set(converting.get() & (is_long.get() | _is_one_of(character, "lLjzt")))
    return count.get()


def _put_argument(record: _Record, argument: Pointer, is_wide: Value, is_string: Value) -> None:
    m = record.machine
    value = m.cell(argument.load(U32).to(U64))
    with m.when(is_wide):
        value.set(argument.load(U64))
    with m.when(is_string):
        record.put_string(value.get())
    with m.when(~is_string):
        record.put(value.get())


def assertion_failed(m: Machine, message: Value, file: Value, line: Value, function: Value, _: Value) -> None:
    m.end_with(_report_assertion, message, file, line, function)


def _report_assertion(m: Machine, message: Value, file: Value, line: Value, function: Value) -> None:
    with _record(m, _STDERR) as record:
        record.put_text(_ASSERTION)
        record.put_string(file)
        record.put(line.to(U64))
        record.put_string(function)
        for axis in range(3):
            record.put(m.pure(Op.BLOCK_ID, U32, detail=axis).to(U64))
        for axis in range(3):
            record.put(m.thread_id(axis).to(U64))
        record.put_string(message)
    m.fault(Status.ASSERT)

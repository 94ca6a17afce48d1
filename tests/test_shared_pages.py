import ctypes
import mmap
import os
import stat

import pytest

from zluda_py.errors import CudaError
from zluda_py.sharing import pages
from zluda_py.status import Status


def assert_invalid(ticket):
    with pytest.raises(CudaError) as refusal:
        ticket.read()
    assert refusal.value.status is Status.INVALID_HANDLE


def test_withdrawing_frees_the_pages_and_no_others():
    kept = pages.offer(4, b"kept")
    before = os.fstat(kept.descriptor).st_blocks
    ticket = pages.offer(3 * mmap.PAGESIZE, b"x" * 10000)
    assert pages.Ticket.at_start_of(bytes(ticket)).read().rstrip(b"\0") == b"x" * 10000
    pages.withdraw(ticket)
    assert_invalid(ticket)
    assert kept.read() == b"kept"
    assert os.fstat(kept.descriptor).st_blocks == before


def test_invalidating_leaves_the_pages_to_their_users():
    ticket = pages.offer(4, b"used")
    address = ticket.map()
    pages.invalidate(ticket)
    assert_invalid(ticket)
    assert ctypes.string_at(address, 4) == b"used"
    pages.discard(address, mmap.PAGESIZE)
    assert ctypes.string_at(address, 4) == bytes(4)
    pages.unmap(address, mmap.PAGESIZE)


@pytest.mark.parametrize(
    "damage",
    [
        {"token": bytes(8)},
        {"size": 1 << 30},
        {"offset": 0},
        {"offset": 2**64 - 1},
        {"descriptor": 1},
        {"process": -1},
    ],
    ids=str,
)
def test_a_damaged_ticket_is_invalid(damage):
    assert_invalid(pages.offer(4)._replace(**damage))


def test_the_file_has_no_name_and_is_its_users_alone():
    status = os.fstat(pages.offer(4).descriptor)
    assert (status.st_nlink, stat.S_IMODE(status.st_mode)) == (0, 0o600)

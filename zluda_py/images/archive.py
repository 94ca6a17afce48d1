"""Static libraries, in the format of GNU's ar."""

import struct
from collections.abc import Iterator

from zluda_py.images.faults import damaged

MAGIC = b"!<arch>\n"
_MEMBER_HEADER = struct.Struct("48x10s2x")  # the size, in decimal


def members(archive: bytes) -> Iterator[bytes]:
    """The archive's own tables are among them."""
    if not archive.startswith(MAGIC):
        raise damaged("it is not an archive")
    offset = len(MAGIC)
    while offset < len(archive):
        start = offset + _MEMBER_HEADER.size
        size = _MEMBER_HEADER.unpack_from(archive, offset)[0].strip() if start <= len(archive) else b""
        if not size.isdigit() or (end := start + int(size)) > len(archive):
            raise damaged("a member of the archive is cut off")
        yield archive[start:end]
        offset = end + end % 2

"""An entry is one file, named by the hash of its key, that holds a checksum and then the content.

The time of its last change is that of its last use.
"""

import contextlib
import hashlib
import os

from zluda_py import log
from zluda_py.cache.folder import CHECKSUM_SIZE, SUFFIX, count_addition, opener, private_folder, room_for
from zluda_py.cache.limit import size_limit
from zluda_py.errors import CudaError


def get(key: str) -> bytes | None:
    name = _file_name(key)
    try:
        with private_folder() as folder, open(name, "rb", opener=opener(folder)) as file:
            checksum, content = file.read(CHECKSUM_SIZE), file.read()
            with contextlib.suppress(OSError):  # a read-only cache still serves
                os.utime(file.fileno())
    except OSError:
        return None
    return content if checksum == _checksum(name, content) else None


def has(key: str) -> bool:
    """Reads nothing, so `get` may still find the entry damaged."""
    try:
        with private_folder() as folder:
            os.stat(_file_name(key), dir_fd=folder)
    except OSError:
        return False
    return True


def put(key: str, content: bytes) -> None:
    name, size, limit = _file_name(key), CHECKSUM_SIZE + len(content), _limit()
    if room_for(size) > limit:
        return
    draft = f"{name}.{os.urandom(8).hex()}.draft"
    with contextlib.suppress(OSError), private_folder() as folder:
        try:
            with open(draft, "xb", opener=opener(folder)) as file:
                file.write(_checksum(name, content) + content)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)
        else:
            count_addition(folder, name, size, limit)


def _limit() -> int:
    try:
        return size_limit()
    except CudaError as error:
        # The default might throw away what the user meant to keep.
        log.say_once(f"{error}; the cache has no limit in this run")
        return 1 << 62


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest() + SUFFIX


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()

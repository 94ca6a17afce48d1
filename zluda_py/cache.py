"""The on-disk cache. Any failure counts as a miss, so it can cost only time.

An entry is one file, named by the hash of its key, that holds a checksum and then the content.
"""

import contextlib
import functools
import hashlib
import os
import stat
from collections.abc import Iterator

from zluda_py import config, log

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def get(key: str) -> bytes | None:
    name = _file_name(key)
    try:
        with _private_folder() as folder, open(name, "rb", opener=_opener(folder)) as file:
            checksum, content = file.read(_CHECKSUM_SIZE), file.read()
    except OSError:
        return None
    return content if checksum == _checksum(name, content) else None


def put(key: str, content: bytes) -> None:
    name = _file_name(key)
    draft = f"{name}.{os.urandom(8).hex()}.draft"
    with contextlib.suppress(OSError), _private_folder() as folder:
        try:
            with open(draft, "xb", opener=_opener(folder)) as file:
                file.write(_checksum(name, content) + content)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _opener(folder: int) -> functools.partial[int]:
    return functools.partial(os.open, mode=0o600, dir_fd=folder)


@contextlib.contextmanager
def _private_folder() -> Iterator[int]:
    """A descriptor of the cache's folder, so that the folder which was checked is the one which is used."""
    try:
        path = config.cache_folder()
    except RuntimeError as error:
        raise FileNotFoundError("this user has no home folder") from error
    path.mkdir(0o700, parents=True, exist_ok=True)
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        status = os.fstat(folder)
        # Entries are code that we run.
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            log.say_once(
                f"the cache in {path} is not used, because other users can write to it. "
                "Run `chmod go-w` on it, or set ZLUDA_PY_CACHE_DIR to a folder of your own."
            )
            raise PermissionError(path)
        yield folder
    finally:
        os.close(folder)

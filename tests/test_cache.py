import os
import resource
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from zluda_py import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "new" / "cache"))
    return tmp_path / "new" / "cache"


def test_gives_back_what_was_put_under_the_same_key():
    cache.put("key", b"content")
    cache.put("empty", b"")
    assert [cache.get(key) for key in ("key", "empty", "other")] == [b"content", b"", None]


def test_is_private_whatever_the_umask(folder):
    umask = os.umask(0)
    try:
        cache.put("key", b"content")
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?", lambda data: data + b"\0"],
    ids=["emptied", "truncated", "changed", "extended"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    cache.put("key", b"content")
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("key") is None
    cache.put("key", b"content")
    assert cache.get("key") == b"content"


def test_an_entry_under_another_name_is_a_miss(folder):
    cache.put("first", b"1")
    cache.put("second", b"2")
    one, other = folder.iterdir()
    one.replace(other)
    assert cache.get("first") is cache.get("second") is None


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_not_used(folder, mode, capfd):
    cache.put("old", b"content")
    folder.chmod(mode)
    cache.put("new", b"content")
    assert cache.get("old") is None
    assert len(list(folder.iterdir())) == 1
    assert capfd.readouterr().err.count("other users can write") == 1


def test_another_users_folder_is_not_used(folder, monkeypatch):
    cache.put("key", b"content")
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.get("key") is None


def test_a_folder_that_cannot_be_made_is_a_miss(folder):
    folder.parent.write_text("a file in the way")
    cache.put("key", b"content")
    assert cache.get("key") is None


def test_a_write_that_runs_out_of_room_leaves_nothing(folder):
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        cache.put("key", bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(folder.iterdir()) == []


def test_a_reader_always_finds_a_whole_entry_among_writers():
    versions = [bytes([n]) * 200_000 for n in range(4)]

    def write_and_read(version):
        cache.put("key", version)
        return cache.get("key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 20)) <= set(versions)

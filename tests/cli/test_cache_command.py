"""`zluda-py cache`, and the limit on the cache's size."""

import hashlib
import os
import subprocess
import sys

import pytest

from tests.support.programs import run, succeed
from zluda_py import cache
from zluda_py.cache import folder as bookkeeping
from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def command(name, **environment):
    words = [sys.executable, "-m", "zluda_py", "cache", name]
    process = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    return process.returncode, process.stdout + process.stderr


def add_users_files(folder):
    """Old, large, and named much like ours."""
    (folder / ("1" * 64 + ".zluda-py")).mkdir()
    for name in ("notes.txt", "notes.draft", "notes.zluda-py", "2" * 64, f"{'1' * 64}.zluda-py/inner"):
        (folder / name).write_bytes(bytes(100_000))
        (folder / name).chmod(0o600)
        os.utime(folder / name, (1, 1))
    (folder / ("3" * 64 + ".zluda-py")).symlink_to("notes.txt")
    return set(folder.rglob("*"))


def test_info_and_clear_after_a_real_run(folder):
    assert "entries  0\n" in command("info")[1]
    assert command("clear") == (0, "deleted 0 entries, 0 bytes\n")
    assert not folder.exists()
    folder.mkdir(0o700)
    users = add_users_files(folder)
    succeed("cpu", DEMO_PROGRAM, DEMO_PTX)
    older = folder / ("4" * 64)
    older.write_bytes(hashlib.sha256(older.name.encode() + b"code").digest() + b"code")
    older.chmod(0o600)
    (folder / f"{'5' * 64}.zluda-py.{'6' * 16}.draft").write_text("left by a killed writer")
    ours = len(set(folder.rglob("*")) - users)
    assert ours > 4
    status, output = command("info", ZLUDA_PY_CACHE_SIZE="1.5g")
    assert (status, output.splitlines()[:2]) == (0, [f"folder   {folder}", f"entries  {ours}"])
    assert "limit    1.5 GiB" in output
    assert command("clear")[1].startswith(f"deleted {ours} entries, ")
    assert set(folder.rglob("*")) == users


@pytest.mark.parametrize("name", ["info", "clear"])
def test_an_unusable_folder_is_one_line_of_error(name, folder):
    folder.write_text("a file")
    assert command(name) == (1, f"zluda-py: {folder}: Not a directory\n")
    folder.unlink()
    cache.put("key", b"")
    folder.chmod(0o777)
    status, output = command(name)
    assert (status, output.count("\n"), "other users can write" in output) == (1, 1, True)


def test_a_bad_limit_is_told_once_and_does_not_stop_a_run():
    assert command("info", ZLUDA_PY_CACHE_SIZE="-1")[0] == 1
    process = run("cpu", DEMO_PROGRAM, DEMO_PTX, ZLUDA_PY_CACHE_SIZE="lots")
    assert (process.returncode, process.stderr.count("ZLUDA_PY_CACHE_SIZE must be a size")) == (0, 1)


@pytest.mark.parametrize("room", [8, 200], ids=["listed", "tallied"])
def test_the_least_recently_used_go_and_the_users_files_stay(room, folder, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_SIZE", f"{4 * room}K")
    folder.mkdir(0o700)
    users = add_users_files(folder)
    for number in range(room):
        before = set(folder.iterdir())
        cache.put(f"key {number}", b"content")
        for path in set(folder.iterdir()) - before:
            os.utime(path, (100 + number, 100 + number))
    assert cache.usage().entries == room
    assert cache.get("key 0") == b"content"
    cache.put("new", b"content")
    lost = [number for number in range(room) if not cache.has(f"key {number}")]
    assert lost == list(range(1, room // 8 + 2))
    assert cache.has("new")
    cache.clear()
    assert set(folder.rglob("*")) == users


def test_an_entry_larger_than_the_limit_costs_no_other(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_SIZE", "16K")
    cache.put("small", b"content")
    cache.put("large", bytes(20_000))
    assert (cache.has("small"), cache.has("large")) == (True, False)


def test_a_large_folder_is_listed_only_at_its_limit(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_SIZE", "1600K")
    for number in range(100):
        cache.put(f"key {number}", b"")
    listings, our_files = [], bookkeeping._our_files
    monkeypatch.setattr(bookkeeping, "_our_files", lambda folder: listings.append(1) or our_files(folder))
    for number in range(100, 450):
        cache.put(f"key {number}", b"")
        assert cache.get(f"key {number}") == b""
    assert len(listings) == 1


def test_many_processes_keep_to_the_limit_and_read_no_wrong_entry(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_SIZE", "1M")
    script = """
import os
from zluda_py import cache
for number in range(600):
    cache.put(key := f"{os.getpid()} {number}", key.encode())
    assert cache.get(key) in (None, key.encode())
"""
    writers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert 1 << 19 < cache.usage().size <= (1 << 20) * 9 // 8

import sys
from pathlib import Path

from tests.support.programs import run

PROGRAM = (sys.executable, Path(__file__).with_name("arrays_and_decompression.py"))


def messages_of(device, *cases):
    process = run(device, *PROGRAM, *cases)
    assert process.returncode == 0, process.stderr
    return process.stderr


def test_only_data_that_is_damaged_or_too_long_fails_the_context(device):
    assert messages_of(device, "good_data", "bad_data").count("cannot decompress") == 6


def test_arrays_that_cannot_be_used_say_why(device):
    messages = messages_of(device, "capture", "planes", "unmapping")
    assert "a planar array is used through its planes" in messages
    assert "the array has not been mapped" in messages

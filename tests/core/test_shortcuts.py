"""That C does repeat calls. The conformance cases in repeated_calls.cu check when it must not."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.programs import succeed


@pytest.mark.parametrize(("arguments", "entries"), [((), 0), (("declined",), 50)])
def test_a_repeated_call_enters_python_only_without_its_shortcut(device, arguments, entries):
    lines = succeed(device, sys.executable, Path(__file__).with_name("repeating.py"), *arguments).splitlines()
    (counts,) = (json.loads(line) for line in lines if line != "x")
    assert counts == dict.fromkeys(counts, entries)
    assert lines.count("x") == 55

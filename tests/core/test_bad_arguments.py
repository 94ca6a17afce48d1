import sys
from pathlib import Path

import pytest

from tests.support.programs import run


@pytest.mark.parametrize("check", ["before_init", "no_context", "each_argument_in_turn"])
def test_every_function_refuses(device, check):
    process = run(device, sys.executable, Path(__file__).with_name("bad_arguments.py"), check)
    assert process.returncode == 0, process.stderr[-3000:]
    assert process.stdout == ""
    assert process.stderr.count("[") > 50  # it shows each call

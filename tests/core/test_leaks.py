import sys
from pathlib import Path

from tests.support.programs import succeed


def test_what_a_program_destroys_is_forgotten(device):
    assert succeed(device, sys.executable, Path(__file__).with_name("leaks.py")) == ""

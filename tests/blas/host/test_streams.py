import sys
from pathlib import Path

from tests.support.programs import succeed


def test_order_capture_and_a_host_with_its_own_openblas():
    assert succeed("cpu", sys.executable, Path(__file__).with_name("streams_program.py")) == "done\n"

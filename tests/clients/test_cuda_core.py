import sys
from pathlib import Path

import pytest

from tests.support.programs import succeed


@pytest.mark.needs_simulator  # for its several devices
def test_the_features_of_cuda_cores_examples(device):
    program = Path(__file__).with_name("cuda_core_program.py")
    assert succeed(device, sys.executable, program, ZLUDA_PY_DEVICE_COUNT="2").split() == [
        "templates_from_a_cubin",
        "linking",
        "memory_resources",
        "views",
        "graphs",
        "memory_of_a_graph",
        "two_devices",
    ]

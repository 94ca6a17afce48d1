import sys
from pathlib import Path

import pytest

from tests.support.programs import succeed


@pytest.mark.needs_simulator  # for its several devices
def test_recorded_kernels_are_replayed_as_graphs(device, tmp_path):
    output = succeed(
        device,
        sys.executable,
        Path(__file__).with_name("tinygrad_jit.py"),
        DEV="CUDA:PTX",
        CACHEDB=str(tmp_path / "cache.db"),
        PARALLEL="0",
        ZLUDA_PY_DEVICE_COUNT="2",
    )
    assert output == "new_buffers 4\nnew_sizes 4\ncopies_between_devices 4\n"

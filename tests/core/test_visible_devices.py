import sys
import uuid

import pytest

from tests.support.programs import run
from zluda_py.core import gpus
from zluda_py.cpu_backend.device import open_devices
from zluda_py.errors import CudaError
from zluda_py.status import Status

LIST_UUIDS = """
import ctypes, os
cuda, uuid, count = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(16), ctypes.c_int()
assert cuda.cuInit(0) == cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
for device in range(count.value):
    assert cuda.cuDeviceGetUuid(uuid, device) == 0
    print(uuid.raw.hex(), flush=True)
os.system("echo ${CUDA_VISIBLE_DEVICES-unset}")
"""


@pytest.fixture
def visible(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_DEVICE_COUNT", "3")
    devices = open_devices()

    def choose(listed):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
        return [devices.index(device) for device in gpus._visible(devices)]

    return choose


@pytest.mark.parametrize(
    ("listed", "expected"), [("2,0", [2, 0]), (" 1, 2", [1, 2]), ("0,2,-1,1", [0, 2]), ("1,7,0", [1])]
)
def test_the_list_ends_at_an_entry_that_names_no_device(visible, listed, expected):
    assert visible(listed) == expected


@pytest.mark.parametrize(
    ("listed", "status"),
    [
        ("", Status.NO_DEVICE),
        ("-1", Status.NO_DEVICE),
        ("GPU-", Status.NO_DEVICE),
        ("1,1", Status.INVALID_DEVICE),
    ],
)
def test_bad_lists_are_explained(visible, listed, status):
    with pytest.raises(CudaError, match="CUDA_VISIBLE_DEVICES") as raised:
        visible(listed)
    assert raised.value.status is status


@pytest.mark.needs_simulator  # for its several devices
def test_devices_are_chosen_once_and_children_inherit_the_list(device):
    def listing(**settings):
        return run(
            device, sys.executable, "-c", LIST_UUIDS, ZLUDA_PY_DEVICE_COUNT="3", **settings
        ).stdout.split()

    first, second, third, _ = listing()
    assert len({first, second, third}) == 3
    assert listing(CUDA_VISIBLE_DEVICES="2,1") == [third, second, "2,1"]
    by_uuid = f"GPU-{uuid.UUID(second)},0"
    assert listing(CUDA_VISIBLE_DEVICES=by_uuid) == [second, first, by_uuid]


@pytest.mark.needs_simulator  # for its several devices
def test_a_bad_count_is_explained(device):
    process = run(device, sys.executable, "-c", LIST_UUIDS, ZLUDA_PY_DEVICE_COUNT="9")
    assert process.returncode and "from 1 to 8" in process.stderr

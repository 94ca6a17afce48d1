import ctypes
import os

import pytest

from zluda_py.amdgpu_backend import rocm

# Tests load HIP into this process, so its libstdc++ must get here before numpy brings the system's.
for library in rocm.preloads():
    ctypes.CDLL(str(library))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for the run, which parallel workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(shared_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZLUDA_PY_CACHE_DIR", str(shared_folder / "cache"))
        yield


def fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.fixture(scope="session")
def launchers():
    started = {}
    yield started
    for launcher in started.values():
        launcher.close()


@pytest.fixture
def gpu(device, launchers):
    """Launches PTX on each device."""
    from tests.support.launcher import Launcher  # it imports numpy, which must come after the preloads

    return launchers.setdefault(device, Launcher(device))

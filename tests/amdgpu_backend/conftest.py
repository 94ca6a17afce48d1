import pytest

from zluda_py.amdgpu_backend import rocm


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """Points every place where ROCm is looked for into an empty folder."""
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setenv("ZLUDA_PY_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(rocm, "SYSTEM_PREFIX", tmp_path / "opt")
    monkeypatch.setattr(rocm, "LOADER_CACHE", tmp_path / "ld.so.cache")
    return tmp_path

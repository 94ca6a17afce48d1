"""Settings from the environment, and the folders that we use."""

import os
from pathlib import Path

NATIVE_LIBRARIES = Path(__file__).parent / "lib"


def _user_folder(override: str, xdg_variable: str, xdg_default: str) -> Path:
    if chosen := os.environ.get(override):
        return Path(chosen)
    return Path(os.environ.get(xdg_variable) or Path.home() / xdg_default) / "zluda-py"


def cache_folder() -> Path:
    return _user_folder("ZLUDA_PY_CACHE_DIR", "XDG_CACHE_HOME", ".cache")


def data_folder() -> Path:
    return _user_folder("ZLUDA_PY_DATA_DIR", "XDG_DATA_HOME", ".local/share")


def device_choice() -> str:
    """`auto`, `hip`, `cpu`, `sim` or `sim:gfxN`."""
    return os.environ.get("ZLUDA_PY_DEVICE") or "auto"

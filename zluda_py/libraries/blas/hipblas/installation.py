"""Finds a hipBLAS that is safe to call, without loading it."""

from pathlib import Path
from typing import NamedTuple

from zluda_py import config
from zluda_py.amdgpu_backend.rocm import Rocm

# By HIP's release, those of hipBLAS and rocBLAS that link to it. Others would load a second HIP.
_RELEASES = {6: (2, 4), 7: (3, 5)}


class Installation(NamedTuple):
    hipblas: Path
    rocblas: Path
    release: int  # of hipBLAS
    rocblas_release: int

    def has_kernels_for(self, processor: str) -> bool:
        """rocBLAS ends the process if it finds no index of Tensile's kernels, so we look where it will."""
        indexes = [f"TensileLibrary{suffix}.dat*" for suffix in (f"_lazy_{processor}", f"_{processor}", "")]
        folder = self._kernel_folder(processor)
        return any(any(folder.glob(index)) for index in indexes) and any(folder.glob(f"*{processor}[.-]*co"))

    def _kernel_folder(self, processor: str) -> Path:
        if chosen := config.current_value("ROCBLAS_TENSILE_LIBPATH"):
            return Path(chosen)
        home = self.rocblas.parent / "rocblas"
        folder = max(home.glob(f"{self.rocblas_release}.*/library"), default=home / "library")  # Debian's
        return folder / processor if (folder / processor).is_dir() else folder


def beside(rocm: Rocm) -> Installation | None:
    if rocm.hip_release not in _RELEASES:
        return None
    releases = _RELEASES[rocm.hip_release]
    hipblas, rocblas = (
        rocm.folder / f"libhipblas.so.{releases[0]}",
        rocm.folder / f"librocblas.so.{releases[1]}",
    )
    return Installation(hipblas, rocblas, *releases) if hipblas.is_file() and rocblas.is_file() else None

"""libcublas: turns C calls into the checked problems of `blas`."""

from zluda_py.libraries.cublas.library import cublas

__all__ = ["cublas"]

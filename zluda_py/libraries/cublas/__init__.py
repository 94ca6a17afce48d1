"""libcublas: turns C calls into the checked problems of `blas`.

status, enums            result codes and constants, which cuBLASLt shares
handles, management      a handle's state, and the functions that set it
routines, parameters     the decorator that declares a routine, and its kinds of parameter
storage, scalars         BLAS's layouts of matrices; single numbers on the host
submission               quick returns, the way to the stream, and results
level1, rotations, level2, gemm, level3     the routines
copies, logger           cublasSetMatrix and its like; the log of calls

`management` is named here because destructors call it, perhaps when Python can import no more.
"""

from zluda_py.libraries.cublas import management
from zluda_py.libraries.cublas.library import cublas

__all__ = ["cublas", "management"]

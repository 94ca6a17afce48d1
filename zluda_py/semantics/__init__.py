"""What each PTX instruction means, one file for each family. `spelling` explains how they are written."""

from zluda_py.semantics.instructions import (  # noqa: F401  (importing a family registers it)
    atomics,
    barriers,
    bitwise,
    comparison,
    conversion,
    floating,
    integer,
    matrix_memory,
    matrix_multiply,
    mbarrier,
    memory,
    miscellaneous,
    surfaces,
    textures,
    transcendental,
    video,
    warp,
)
from zluda_py.semantics.spelling import SPELLINGS

__all__ = ["SPELLINGS"]

"""Our code for AMD GPUs beside native HIP's, from one source. docs/amd-code.md gives the method."""

import ctypes

from zluda_py.amdgpu_backend import rocm

# ROCm's libstdc++ must get here before numpy brings the system's.
for library in rocm.preloads():
    ctypes.CDLL(str(library))

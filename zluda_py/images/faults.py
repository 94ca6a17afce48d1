"""The two ways in which an image can be of no use."""

from collections.abc import Iterable

from zluda_py.errors import CudaError
from zluda_py.status import Status


def damaged(cause: str) -> CudaError:
    return CudaError(Status.INVALID_IMAGE, f"the CUDA image is damaged: {cause}")


def without_ptx(contents: Iterable[str]) -> CudaError:
    held = ", ".join(dict.fromkeys(contents)) or "no GPU code"
    return CudaError(
        Status.NO_BINARY_FOR_GPU,
        f"this CUDA binary has no PTX, which zluda-py needs; it holds {held}. "
        "Rebuild it with `-gencode arch=compute_86,code=compute_86`, or a cubin with `-lineinfo`; "
        "with clang, add `--cuda-include-ptx=all`",
    )

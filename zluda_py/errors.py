"""Every failure that reaches a user carries a CUDA result code and a message that names its cause."""

from typing import NamedTuple

from zluda_py.status import Status


class Position(NamedTuple):
    """A place in PTX text, counted from 1."""

    line: int
    column: int


class CudaError(Exception):
    """A failure with its result code. One with a message is worth telling the user about."""

    def __init__(self, status: Status, message: str = "") -> None:
        super().__init__(message or status.name)
        self.status = status
        self.message = message


def require(condition: object) -> None:
    """For the checks of a call's arguments."""
    if not condition:
        raise CudaError(Status.INVALID_VALUE)


class PtxError(CudaError):
    """A fault at a place in PTX text. Code that cannot know the place leaves it for its caller to add."""

    def __init__(self, status: Status, cause: str, position: Position | None) -> None:
        place = f"line {position.line}, column {position.column}: " if position else ""
        super().__init__(status, place + cause)
        self.cause = cause
        self.position = position


class InvalidPtx(PtxError):
    """Text that is not legal PTX."""

    def __init__(self, cause: str, position: Position | None = None) -> None:
        super().__init__(Status.INVALID_PTX, cause, position)


class UnsupportedPtx(PtxError):
    """Legal PTX that we do not translate. It fails only the kernels that hold it."""

    def __init__(self, cause: str, position: Position | None = None) -> None:
        super().__init__(Status.NOT_SUPPORTED, cause, position)


def why_undefined(function: str) -> str:
    """A remark on a device function that nothing defines, if it is one of the device runtime's."""
    return " (dynamic parallelism is not supported)" if function.lstrip("_").startswith("cuda") else ""

"""cublasSetMatrix and its like. They take no handle, and work in the current context as the runtime does."""

from typing import Any

from zluda_py.core import boxes
from zluda_py.core.boxes import Grid
from zluda_py.core.transfers import DEVICE_TO_HOST, HOST_TO_DEVICE, Direction
from zluda_py.driver_api.library import stream_named
from zluda_py.errors import CudaError
from zluda_py.libraries.cublas.library import cublas
from zluda_py.libraries.cublas.parameters import count
from zluda_py.libraries.cublas.status import BlasError, BlasStatus, invalid
from zluda_py.runtime_api.library import provide_context
from zluda_py.shim import Address, Int, Int64
from zluda_py.status import Status


def _require_at_least(least: int, **values: int) -> None:
    for name, value in values.items():
        if value < least:
            raise invalid(f"{name} is {value}, but must be at least {least}")


def _copy(source: Grid, target: Grid, width: int, rows: int, stream: int | None) -> None:
    provide_context()
    on = stream_named(stream or 0)
    try:
        boxes.copy(on, target, source, (width, rows, 1), asynchronous=stream is not None)
    except CudaError as error:
        if error.status is not Status.INVALID_VALUE:
            raise
        raise BlasError(
            BlasStatus.MAPPING_ERROR, "a pointer is null, or the device's memory is too small"
        ) from None


def _export(verb: str, direction: Direction, suffix: str, integer: Any) -> None:
    def vector(n: int, size: int, x: int, incx: int, y: int, incy: int, stream: int | None = None) -> None:
        _require_at_least(1, elemSize=size, incx=incx, incy=incy)
        source, target = Grid(x, incx * size, side=direction[0]), Grid(y, incy * size, side=direction[1])
        _copy(source, target, size, count("n", n), stream)

    def matrix(
        rows: int, cols: int, size: int, a: int, lda: int, b: int, ldb: int, stream: int | None = None
    ) -> None:
        _require_at_least(1, elemSize=size)
        _require_at_least(max(count("rows", rows), 1), lda=lda, ldb=ldb)
        source, target = Grid(a, lda * size, side=direction[0]), Grid(b, ldb * size, side=direction[1])
        _copy(source, target, rows * size, count("cols", cols), stream)

    ends = [Address, integer, Address, integer]
    for noun, function, sizes in ("Vector", vector, [integer] * 2), ("Matrix", matrix, [integer] * 3):
        cublas.export(f"cublas{verb}{noun}{suffix}")(_typed(function, [*sizes, *ends]))
        cublas.export(f"cublas{verb}{noun}Async{suffix}")(_typed(function, [*sizes, *ends, Address]))


def _typed(function: Any, parameters: list[Any]) -> Any:
    def typed(*arguments: int) -> None:
        function(*arguments)

    typed.__annotations__ = {f"argument{at}": hint for at, hint in enumerate(parameters)} | {"return": None}
    return typed


for _verb, _direction in ("Set", HOST_TO_DEVICE), ("Get", DEVICE_TO_HOST):
    _export(_verb, _direction, "", Int)
    _export(_verb, _direction, "_64", Int64)

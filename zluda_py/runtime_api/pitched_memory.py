"""The part of Memory Management that allocates, copies and fills rows, in arrays too."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from zluda_py.artifacts import Dim3
from zluda_py.core import boxes
from zluda_py.core.arrays import Array
from zluda_py.core.boxes import BadPitch, Grid
from zluda_py.core.memory import allocate
from zluda_py.core.streams import Stream
from zluda_py.core.transfers import Side
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, CurrentContext, DefaultStream
from zluda_py.errors import require
from zluda_py.runtime_api.array_management import cudaExtent
from zluda_py.runtime_api.error_codes import RuntimeFailure, RuntimeStatus
from zluda_py.runtime_api.library import runtime
from zluda_py.runtime_api.memory_management import CopyKind, cudaMalloc, direction_of
from zluda_py.shim import Address, ByValue, Int, Out, Size, c_layout


@c_layout
class cudaPos(ctypes.Structure):
    x: Size
    y: Size
    z: Size


@c_layout
class cudaPitchedPtr(ctypes.Structure):
    ptr: Address
    pitch: Size
    xsize: Size
    ysize: Size


@c_layout
class cudaMemcpy3DParms(ctypes.Structure):
    srcArray: Address
    srcPos: cudaPos
    srcPtr: cudaPitchedPtr
    dstArray: Address
    dstPos: cudaPos
    dstPtr: cudaPitchedPtr
    extent: cudaExtent
    kind: Int


class _Copy(NamedTuple):
    destination: Grid
    source: Grid
    extent: Dim3
    kind: int

    def run(self, stream: Stream, asynchronous: bool) -> None:
        ends = []
        for end, side in zip((self.source, self.destination), direction_of(self.kind), strict=True):
            if end.bounds and side is Side.ANY and self.kind != CopyKind.DEFAULT:  # an array on the host
                raise RuntimeFailure(RuntimeStatus.INVALID_MEMCPY_DIRECTION)
            if not end.bounds and end.pitch < self.extent[0]:
                raise BadPitch
            ends.append(end._replace(side=side))
        boxes.copy(stream, ends[1], ends[0], self.extent, asynchronous=asynchronous)


class _Fill(NamedTuple):
    destination: Grid
    value: int
    extent: Dim3

    def run(self, stream: Stream, asynchronous: bool) -> None:
        require(self.extent[1:] == (1, 1) or self.extent[0] <= self.destination.pitch)
        boxes.fill(stream, self.destination, self.value, 1, self.extent, asynchronous=asynchronous)


_Plan = TypeVar("_Plan", bound=Callable[..., Iterator[_Copy | _Fill]])


def _export(twin: str | None = None) -> Callable[[_Plan], _Plan]:
    """Exports a function that yields transfers, and its asynchronous twin, which takes a stream last."""

    def export_one(plan: _Plan, name: str, asynchronous: bool) -> None:
        def run(*arguments: Any) -> None:
            for transfer in list(plan(*arguments[:-1])):
                transfer.run(arguments[-1], asynchronous)

        stream = AnyStream if asynchronous else DefaultStream
        hints = {name: hint for name, hint in plan.__annotations__.items() if name != "return"}
        run.__annotations__ = hints | {"stream": stream, "return": None}
        runtime.export(name)(run)

    def register(plan: _Plan) -> _Plan:
        export_one(plan, plan.__name__, asynchronous=False)
        if twin:
            export_one(plan, twin, asynchronous=True)
        return plan

    return register


@runtime.export()
def cudaMallocPitch(
    context: CurrentContext, pointer: Out[Address], pitch: Out[Size], width: Size, height: Size
) -> None:
    cudaMalloc(context, pointer, boxes.pitch_for(width) * height)
    pitch.set(boxes.pitch_for(width))


@runtime.export()
def cudaMalloc3D(context: CurrentContext, answer: Out[cudaPitchedPtr], extent: ByValue[cudaExtent]) -> None:
    pitch = boxes.pitch_for(extent.width)
    size = pitch * extent.height * extent.depth
    address = allocate(context, size, MemoryKind.DEVICE)
    answer.set(cudaPitchedPtr(address, pitch, extent.width, extent.height))


@_export(twin="cudaMemset2DAsync")
def cudaMemset2D(address: Address, pitch: Size, value: Int, width: Size, height: Size) -> Iterator[_Fill]:
    yield _Fill(Grid(address, pitch), value, (width, height, 1))


@_export(twin="cudaMemset3DAsync")
def cudaMemset3D(memory: ByValue[cudaPitchedPtr], value: Int, extent: ByValue[cudaExtent]) -> Iterator[_Fill]:
    yield _Fill(
        Grid(memory.ptr, memory.pitch, memory.ysize), value, (extent.width, extent.height, extent.depth)
    )


@_export(twin="cudaMemcpy2DAsync")
def cudaMemcpy2D(
    target: Address, pitch: Size, source: Address, source_pitch: Size, width: Size, height: Size, kind: Int
) -> Iterator[_Copy]:
    yield _Copy(Grid(target, pitch), Grid(source, source_pitch), (width, height, 1), kind)


@_export(twin="cudaMemcpy2DToArrayAsync")
def cudaMemcpy2DToArray(
    array: Array, x: Size, y: Size, source: Address, pitch: Size, width: Size, height: Size, kind: Int
) -> Iterator[_Copy]:
    yield _Copy(Grid.of(array, (x, y, 0)), Grid(source, pitch), (width, height, 1), kind)


@_export(twin="cudaMemcpy2DFromArrayAsync")
def cudaMemcpy2DFromArray(
    target: Address, pitch: Size, array: Array, x: Size, y: Size, width: Size, height: Size, kind: Int
) -> Iterator[_Copy]:
    yield _Copy(Grid(target, pitch), Grid.of(array, (x, y, 0)), (width, height, 1), kind)


@_export()
def cudaMemcpy2DArrayToArray(
    target: Array,
    x: Size,
    y: Size,
    source: Array,
    from_x: Size,
    from_y: Size,
    width: Size,
    height: Size,
    kind: Int,
) -> Iterator[_Copy]:
    yield _Copy(Grid.of(target, (x, y, 0)), Grid.of(source, (from_x, from_y, 0)), (width, height, 1), kind)


@_export(twin="cudaMemcpy3DAsync")
def cudaMemcpy3D(copy: cudaMemcpy3DParms) -> Iterator[_Copy]:
    """If an array takes part, the width counts its elements."""
    sizes = {Array.from_handle(handle).format.size for handle in (copy.dstArray, copy.srcArray) if handle}
    require(len(sizes) <= 1)
    extent = (copy.extent.width * max(sizes, default=1), copy.extent.height, copy.extent.depth)
    destination = _end(copy.dstArray, copy.dstPtr, copy.dstPos)
    yield _Copy(destination, _end(copy.srcArray, copy.srcPtr, copy.srcPos), extent, copy.kind)


def _end(handle: int, memory: cudaPitchedPtr, at: cudaPos) -> Grid:
    require(bool(handle) != bool(memory.ptr))
    if not handle:
        return Grid(memory.ptr, memory.pitch, memory.ysize, (at.x, at.y, at.z))
    array = Array.from_handle(handle)
    return Grid.of(array, (at.x * array.format.size, at.y, at.z))


@_export(twin="cudaMemcpyToArrayAsync")
def cudaMemcpyToArray(
    array: Array, x: Size, y: Size, source: Address, size: Size, kind: Int
) -> Iterator[_Copy]:
    for part, done, extent in _running_on(array, x, y, size):
        yield _Copy(part, Grid(source + done, extent[0]), extent, kind)


@_export(twin="cudaMemcpyFromArrayAsync")
def cudaMemcpyFromArray(
    target: Address, array: Array, x: Size, y: Size, size: Size, kind: Int
) -> Iterator[_Copy]:
    for part, done, extent in _running_on(array, x, y, size):
        yield _Copy(Grid(target + done, extent[0]), part, extent, kind)


@_export()
def cudaMemcpyArrayToArray(
    target: Array, x: Size, y: Size, source: Array, from_x: Size, from_y: Size, size: Size, kind: Int
) -> Iterator[_Copy]:
    """It goes row by row, since the two arrays' rows may end at different places."""
    for part, done, extent in _running_on(source, from_x, from_y, size):
        (address, pitch, _), _ = part.locate(extent)
        width, rows, _ = extent
        for row in range(rows):
            yield from cudaMemcpyToArray(
                target, x + done + row * width, y, address + row * pitch, width, kind
            )


def _running_on(array: Array, x: int, y: int, size: int) -> Iterator[tuple[Grid, int, Dim3]]:
    """Splits bytes that run on from row to row into boxes. Gives each with the bytes that come before it."""
    row = array.shape.width * array.format.size
    start, done = y * row + x, 0
    require(start + size <= row * array.level.height)
    while left := size - done:
        y, x = divmod(start + done, row)
        width, rows = (min(row - x, left), 1) if x or left < row else (row, left // row)
        yield Grid.of(array, (x, y, 0)), done, (width, rows, 1)
        done += width * rows

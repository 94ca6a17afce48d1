"""The structs of kernel, copy and fill nodes. Each can give a node's work, and be filled in from it."""

import ctypes
import struct
from typing import Any, Protocol

from zluda_py.artifacts import Dim3
from zluda_py.core import context as contexts
from zluda_py.core import kernels
from zluda_py.core.boxes import Grid, fill
from zluda_py.core.context import Context
from zluda_py.core.functions import Function
from zluda_py.core.graphs.graph import Node
from zluda_py.core.graphs.work import (
    CopyWork,
    FillWork,
    KernelWork,
    LibraryWork,
    Work,
    expect,
    operation_of,
    prepare_for_node,
)
from zluda_py.driver_api.pitched_memory import CUDA_MEMCPY3D, MemoryType, cuMemcpy3DAsync
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, DevicePointer, Int, Size, UInt, c_layout
from zluda_py.status import Status


class Parameters(Protocol):
    def work(self) -> Work: ...

    def describe(self, work: Work, node: Node) -> None:
        """The node keeps whatever the fields point to. Work of another type is INVALID_VALUE."""


def context_at(handle: int) -> Context:
    """Null stands for the current one."""
    context = Context.from_handle(handle) if handle else contexts.current()
    context.require_usable()
    return context


def kernel_work(function: Function, grid: Dim3, block: Dim3, fields: Any) -> KernelWork:
    parameters = function.parameters.take(fields.kernelParams, fields.extra)
    return KernelWork(prepare_for_node(function, grid, block, fields.sharedMemBytes, parameters))


def describe_arguments(fields: Any, work: KernelWork, node: Node) -> None:
    launch = work.launch
    start = node.lend("parameters", launch.parameters)
    pointers = [start + offset for offset, _ in launch.function.signature.parameters]
    fields.kernelParams = node.lend("pointers", words(pointers))
    fields.sharedMemBytes, fields.extra = launch.dynamic_shared, 0


def words(words: list[int]) -> bytes:
    return struct.pack(f"{len(words)}Q", *words)


class _KernelFields:
    func: Address
    gridDimX: UInt
    gridDimY: UInt
    gridDimZ: UInt
    blockDimX: UInt
    blockDimY: UInt
    blockDimZ: UInt
    sharedMemBytes: UInt
    kernelParams: Address
    extra: Address

    def work(self) -> Work:
        grid = (self.gridDimX, self.gridDimY, self.gridDimZ)
        return kernel_work(self._function(), grid, (self.blockDimX, self.blockDimY, self.blockDimZ), self)

    def describe(self, work: Work, node: Node) -> None:
        if isinstance(work, LibraryWork):
            raise CudaError(
                Status.NOT_SUPPORTED, "the node is a library's call, and has no kernel to describe"
            )
        work = expect(work, KernelWork)
        self.gridDimX, self.gridDimY, self.gridDimZ = work.launch.grid
        self.blockDimX, self.blockDimY, self.blockDimZ = work.launch.block
        self._name(work.launch.function)
        describe_arguments(self, work, node)

    def _function(self) -> Function:
        require(self.func)
        return kernels.resolve(self.func)

    def _name(self, function: Function) -> None:
        self.func = function.handle


@c_layout
class CUDA_KERNEL_NODE_PARAMS_v1(_KernelFields, ctypes.Structure):
    pass


@c_layout
class CUDA_KERNEL_NODE_PARAMS_v2(_KernelFields, ctypes.Structure):
    kern: Address
    ctx: Address

    def _function(self) -> Function:
        require(self.func or self.kern)
        return kernels.resolve(self.func or self.kern, context_at(self.ctx) if self.ctx else None)

    def _name(self, function: Function) -> None:
        self.func, self.kern, self.ctx = function.handle, function.kernel.handle, function.context.handle


class CopyParameters(CUDA_MEMCPY3D):
    def work(self, context: int = 0) -> Work:
        home, given = context_at(context), CopyParameters.from_buffer_copy(self)
        return CopyWork(home, operation_of(home, lambda stream: cuMemcpy3DAsync(self, stream)), given)

    def describe(self, work: Work, node: Node) -> None:
        work = expect(work, CopyWork)
        if restore(self, work.given):
            return
        self.WidthInBytes, self.Height, self.Depth = work.box.extent
        ends = (work.box.source, work.box.destination)
        for prefix, end, place in zip(("src", "dst"), ends, work.places, strict=True):
            setattr(self, f"{prefix}MemoryType", MemoryType.DEVICE if place else MemoryType.HOST)
            setattr(self, prefix + ("Device" if place else "Host"), end.address)
            setattr(self, f"{prefix}Pitch", end.pitch)
            setattr(self, f"{prefix}Height", end.slice_pitch // max(end.pitch, 1))


def restore(copy: ctypes.Structure, given: object) -> bool:
    """Fills in what the program gave, if it gave such a struct, and otherwise zeros."""
    known = isinstance(given, type(copy))
    source = given if isinstance(given, type(copy)) else type(copy)()
    ctypes.memmove(ctypes.byref(copy), ctypes.byref(source), ctypes.sizeof(copy))
    return known


@c_layout
class CUDA_MEMCPY_NODE_PARAMS(ctypes.Structure):
    flags: Int
    reserved: Int
    copyCtx: Address
    copyParams: CopyParameters

    def work(self) -> Work:
        require(not self.flags and not self.reserved)
        return self.copyParams.work(self.copyCtx)

    def describe(self, work: Work, node: Node) -> None:
        self.copyParams.describe(work, node)
        self.copyCtx = context_handle(work)


class _FillFields:
    dst: DevicePointer
    pitch: Size
    value: UInt
    elementSize: UInt
    width: Size
    height: Size

    def work(self, context: int = 0) -> Work:
        require(self.elementSize in (1, 2, 4))
        home, grid = context_at(context), Grid(self.dst, self.pitch)
        pattern = (self.value, self.elementSize, (self.width * self.elementSize, self.height, 1))
        return FillWork(home, operation_of(home, lambda to: fill(to, grid, *pattern, asynchronous=True)))

    def describe(self, work: Work, node: Node) -> None:
        (self.dst, self.pitch, _), self.value, self.elementSize, extent = expect(work, FillWork).box
        self.width, self.height = extent[0] // self.elementSize, extent[1]


@c_layout
class CUDA_MEMSET_NODE_PARAMS_v1(_FillFields, ctypes.Structure):
    pass


@c_layout
class CUDA_MEMSET_NODE_PARAMS_v2(_FillFields, ctypes.Structure):
    ctx: Address

    def work(self, context: int = 0) -> Work:
        return super().work(self.ctx)

    def describe(self, work: Work, node: Node) -> None:
        super().describe(work, node)
        self.ctx = context_handle(work)


def context_handle(work: Work) -> int:
    return work.context.handle if work.context else 0

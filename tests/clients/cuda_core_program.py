"""Uses cuda-core as its examples do, with numpy in place of CuPy. Prints each check's name once it passes."""

import numpy as np
from cuda import core
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, Program, ProgramOptions, launch
from cuda.core.utils import StridedMemoryView

SIZE = 100
SHAPE = LaunchConfig(grid=2, block=64)
RAMP = np.arange(SIZE, dtype=np.float32)
KERNELS = """
template <class T> __global__ void scale_and_add(T *data, T factor, T addend, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) data[i] = data[i] * factor + addend;
}
"""
CALLER = """
extern __device__ float callback(float);
extern "C" __global__ void apply(float *data, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) data[i] = callback(data[i]);
}
"""
CALLBACK = "__device__ float callback(float x) { return x * x; }"

device = Device()
device.set_current()
stream = device.create_stream()
templates = Program(KERNELS, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile(
    "cubin", name_expressions=("scale_and_add<float>", "scale_and_add<double>")
)


def check(function):
    function()
    print(function.__name__)


def on_host(values, resource=None):
    """A buffer that holds the values, and an array over it."""
    buffer = (resource or core.LegacyPinnedMemoryResource()).allocate(values.nbytes, stream=stream)
    stream.sync()
    array = np.from_dlpack(buffer).view(values.dtype)
    array[:] = values
    return buffer, array


def scale_and_add(queue, data, factor, addend, dtype=np.float32):
    kernel = templates.get_kernel(f"scale_and_add<{'float' if dtype is np.float32 else 'double'}>")
    launch(queue, SHAPE, kernel, data, dtype(factor), dtype(addend), np.int32(SIZE))


def expect(array, values):
    stream.sync()
    np.testing.assert_array_equal(array, values)


@check
def templates_from_a_cubin():
    for dtype in (np.float32, np.float64):
        buffer, array = on_host(RAMP.astype(dtype))
        scale_and_add(stream, buffer, 2, 0.5, dtype)
        expect(array, RAMP * 2 + 0.5)


@check
def linking():
    relocatable, whole = {"relocatable_device_code": True}, {"link_time_optimization": True}
    caller = Program(CALLER, "c++", ProgramOptions(**relocatable)).compile("ptx")
    for form, options, link_options in [("ptx", relocatable, {}), ("ltoir", whole, whole)]:
        callback = Program(CALLBACK, "c++", ProgramOptions(**options)).compile(form)
        linked = Linker(caller, callback, options=LinkerOptions(**link_options)).link("cubin")
        buffer, array = on_host(RAMP)
        launch(stream, SHAPE, linked.get_kernel("apply"), buffer, np.int32(SIZE))
        expect(array, RAMP**2)


@check
def memory_resources():
    for resource in (core.PinnedMemoryResource(), core.ManagedMemoryResource()):
        buffer, array = on_host(RAMP, resource)
        scratch = device.allocate(RAMP.nbytes, stream=stream)
        scratch.copy_from(buffer, stream=stream)
        scale_and_add(stream, scratch, 3, 0)
        scratch.copy_to(buffer, stream=stream)
        scratch.close(stream)
        scale_and_add(stream, buffer, 1, 1)
        expect(array, RAMP * 3 + 1)


@check
def views():
    buffer = device.allocate(RAMP.nbytes, stream=stream)

    class Foreign:
        """cuda-core asks the driver which device holds its memory."""

        @property
        def __cuda_array_interface__(self):
            return {"shape": (SIZE,), "typestr": "<f4", "data": (int(buffer.handle), False), "version": 3}

    view = StridedMemoryView.from_cuda_array_interface(Foreign(), stream_ptr=stream.handle)
    assert (view.ptr, view.device_id, view.is_device_accessible) == (int(buffer.handle), 0, True)


@check
def graphs():
    def capture(buffer, factor):
        builder = device.create_graph_builder().begin_building()
        scale_and_add(builder, buffer, factor, 0)
        scale_and_add(builder, buffer, 1, 1)
        return builder.end_building()

    (first, first_array), (second, second_array) = on_host(RAMP), on_host(RAMP)
    graph = capture(first, 2).complete()
    expect(first_array, RAMP)
    graph.launch(stream)
    graph.update(capture(second, 5))
    graph.launch(stream)
    expect([first_array, second_array], [RAMP * 2 + 1, RAMP * 5 + 1])


@check
def memory_of_a_graph():
    buffer, array = on_host(RAMP)
    builder = device.create_graph_builder().begin_building()
    scratch = core.GraphMemoryResource(device).allocate(RAMP.nbytes, stream=builder)
    scratch.copy_from(buffer, stream=builder)
    scale_and_add(builder, scratch, 2, 0)
    scratch.copy_to(buffer, stream=builder)
    scratch.close(builder)
    graph = builder.end_building().complete()
    graph.launch(stream)
    graph.launch(stream)
    expect(array, RAMP * 4)


@check
def two_devices():
    buffer, array = on_host(RAMP)
    scale_and_add(stream, buffer, 2, 0)
    other = Device(1)
    other.set_current()
    other_stream = other.create_stream()
    other_stream.wait(stream)
    scale_and_add(other_stream, buffer, 1, 3)
    device.set_current()
    stream.wait(other_stream)
    scale_and_add(stream, buffer, 5, 0)
    expect(array, (RAMP * 2 + 3) * 5)

"""Calls every function of the libraries with bad arguments, which its signature suggests.

Prints each call that gives the wrong code. A crash names its call on stderr. The argument names a check.
"""

import ctypes
import faulthandler
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t
from typing import get_args, get_origin, get_type_hints

from zluda_py.driver_api import driver
from zluda_py.runtime_api import runtime
from zluda_py.shim import Converted, Handle, Supplied
from zluda_py.shim.marshalling import codec_for
from zluda_py.status import Status

cuda = ctypes.CDLL("libcuda.so.1")

WILD = 0xBAD0
KERNEL = b".version 8.0\n.target sm_70\n.address_size 64\n.entry k(.param .u32 a) { ret; }"
WORKING_BEFORE_INIT = {
    *("cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString", "cuGetExportTable"),
    *("cuGetProcAddress", "cuGetProcAddress_v2", "cuLogsCurrent", "cuLogsDumpToFile", "cuLogsDumpToMemory"),
    *("cuLogsRegisterCallback", "cuLogsUnregisterCallback"),
}


class Function:
    def __init__(self, soname, name, export):
        self.name = name
        self._c_function = ctypes.CDLL(soname)[name]
        hints = get_type_hints(export.function, include_extras=True)
        self.gives_status = hints.pop("return") is type(None) and not name.startswith("__")
        self.needs_context = any(isinstance(mark_of(hint), Supplied) for hint in hints.values())
        self.parameters = [hint for hint in hints.values() if not isinstance(mark_of(hint), Supplied)]

    def __call__(self, values):
        print(f"\r{self.name}{values}", end="", file=sys.stderr, flush=True)
        storages = (codec_for(hint).storage for hint in self.parameters)
        return self._c_function(*map(argument, storages, values))


def argument(storage, value):
    if issubclass(storage, ctypes.Array):  # a dim3, which C passes as a struct
        return type("dim3", (ctypes.Structure,), {"_fields_": [("xyz", storage)]})(storage(1, 1, 1))
    return storage(value) if issubclass(storage, ctypes._SimpleCData) else storage()


def mark_of(hint):
    return getattr(hint, "__metadata__", [None])[-1]


def required(hint):
    """The T of `T | None` or of `Annotated[T, Converted(...)]`."""
    if isinstance(mark_of(hint), Converted) or type(None) in get_args(hint):
        return required(get_args(hint)[0]) if get_origin(hint) is not Callable else hint
    return hint


def handle_class(hint):
    kind = required(hint)
    return kind if isinstance(kind, type) and issubclass(kind, Handle) else None


def functions(*libraries):
    for library in libraries:
        seen = set()
        for soname, exports in library.exports.items():
            for name, export in exports.items():
                if (name, export) not in seen and library.address(name, soname):
                    seen.add((name, export))
                    if (function := Function(soname, name, export)).gives_status:
                        yield function


def make(function, *arguments):
    result = c_size_t()
    assert function(byref(result), *arguments) == 0, function.__name__
    return result


class Samples:
    """Arguments that get past the first checks: live handles, zeroed memory and small numbers."""

    def __init__(self):
        self._buffers = []
        self._live = {}
        pool_properties = (ctypes.c_int * 22)(1, 0, 1)  # pinned, on device 0
        self._makers = {
            "Context": lambda: make(cuda.cuCtxCreate_v2, 0, 0),
            "Stream": lambda: make(cuda.cuStreamCreate, 1),
            "Event": lambda: make(cuda.cuEventCreate, 0),
            "Module": lambda: make(cuda.cuModuleLoadData, KERNEL),
            "Function": lambda: make(cuda.cuModuleGetFunction, self._handle("Module"), b"k"),
            "CodeLibrary": lambda: make(cuda.cuLibraryLoadData, KERNEL, None, None, 0, None, None, 0),
            "Kernel": lambda: make(cuda.cuLibraryGetKernel, self._handle("CodeLibrary"), b"k"),
            "Pool": lambda: make(cuda.cuMemPoolCreate, pool_properties),
            "Graph": lambda: make(cuda.cuGraphCreate, 0),
            "Node": lambda: make(cuda.cuGraphAddEmptyNode, self._handle("Graph"), None, c_size_t(0)),
            "Executable": lambda: make(cuda.cuGraphInstantiateWithFlags, self._handle("Graph"), c_size_t(0)),
            "Array": lambda: make(cuda.cuArrayCreate_v2, (c_size_t * 3)(4, 4, 1 << 32 | 1)),
        }

    def _handle(self, kind):
        if kind not in self._live or self._live[kind].retired:
            self._live[kind] = Handle.from_handle(self._makers[kind]().value)
        return c_size_t(self._live[kind].handle)

    def arguments(self, function, number):
        assert cuda.cuCtxSetCurrent(self._handle("Context")) == 0
        return [self._sample(hint, number) for hint in function.parameters]

    def _sample(self, hint, number):
        if kind := handle_class(hint):
            return self._handle(kind.__name__).value if kind.__name__ in self._makers else 0
        if get_origin(required(hint)) is Callable:
            return ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value
        if is_pointer(hint):
            self._buffers.append(ctypes.create_string_buffer(4096))
            return ctypes.addressof(self._buffers[-1])
        return number


def is_pointer(hint):
    """An `Address` cannot be told from a `Size`, so it gets a number, and only 0 is safe."""
    return codec_for(hint).storage is c_size_t and mark_of(hint) is not c_size_t


def complain(function, what, status):
    print(f"{function.name} with {what} gave {status}")


def before_init():
    for function in functions(driver):
        if function.name in WORKING_BEFORE_INIT:
            continue
        if (status := function([0] * len(function.parameters))) != Status.NOT_INITIALIZED:
            complain(function, "no cuInit", status)


def no_context():
    assert cuda.cuInit(0) == 0
    samples = Samples()
    for function in functions(driver):
        if function.needs_context:
            arguments = samples.arguments(function, 0)
            while cuda.cuCtxPopCurrent_v2(None) == 0:
                continue
            if (status := function(arguments)) not in (Status.INVALID_CONTEXT, Status.INVALID_VALUE):
                complain(function, "no context", status)


def each_argument_in_turn():
    assert cuda.cuInit(0) == 0
    samples = Samples()
    for function in functions(driver, runtime):
        for index, hint in enumerate(function.parameters):
            for bad in [0] * is_pointer(hint) + [WILD] * bool(handle_class(hint)):
                arguments = samples.arguments(function, 0)
                arguments[index] = bad
                status = function(arguments)
                if status == Status.UNKNOWN or (bad == WILD and status == Status.SUCCESS):
                    complain(function, f"{bad:#x} for argument {index}", status)
        if (status := function(samples.arguments(function, 0))) == Status.UNKNOWN:
            complain(function, "zeros", status)


faulthandler.enable()
globals()[sys.argv[1]]()

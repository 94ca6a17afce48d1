"""Turns annotated Python functions into the exports of C libraries.

    driver = Library("libcuda.so.1", guard=require_initialised)

    @driver.export("cuMemAlloc_v2")
    def cuMemAlloc(context: CurrentContext, pointer: Out[DevicePointer], size: Size) -> None:
        pointer.set(context.allocate(size))

The libraries in zluda_py/lib export every name in `native/*.names`, whatever its signature, and ask for its
Python function at its first call. So a new function needs no rebuild. A name without one says so once and
returns NOT_SUPPORTED.

Parameters
    Int, UInt, Size, Address...   a number; `bool` is a C int
    an IntEnum or IntFlag         the member; any other value is INVALID_VALUE
    a Handle subclass             the live object; any other value is the class's `invalid_status`
    str                           `const char *`
    a @c_layout struct            a pointer to it, as a live view of the caller's memory
    ByValue[struct], Dim3         a struct passed by value
    In[T], Out[T], InOut[T]       a pointer to one T or to an array; T is any of the above, or a pointer
    Callable[[Address], None]     a C function whose parameters and result are numbers
    T | None                      null is None; without this a null pointer is INVALID_VALUE
    Annotated[T, Converted(f)]    a pointer-sized argument that `f` turns into a T
    Annotated[T, Supplied(f)]     no C argument: `f()` gives the value
    Annotated[Int, Shown(E)]      any number; a trace names the members of the enum E
    TextBuffer                    an Address; a trace shows the text that the function wrote there

Results
    None                          the C function returns a status (or nothing): 0 unless the function raises
    anything else                 that value; after a failure, the status for an int or an enum, a text that
                                  gives it for a `str`, and zeros for the rest

A function fails by raising `CudaError`, whose message, if it has one, goes to stderr. Any other exception is
reported as our bug and returns UNKNOWN. The decorator returns the function unchanged, for Python to call.

A function also serves the `_ptds` and `_ptsz` twins of its names, for which `Converted` and `Supplied` use
their `per_thread` function.

A frequent function can be marked with `shortcuts.shortcut`, which lets C repeat it without Python.

`host.at_exit` runs a function at the exit of either kind of host. Hooks given to `os.register_at_fork` also
run when a C host forks.
"""

from zluda_py.shim.c_types import (
    Address,
    ByValue,
    Converted,
    DevicePointer,
    Dim3,
    Double,
    Float,
    Int,
    Int64,
    Shown,
    Size,
    Supplied,
    TextBuffer,
    UChar,
    UInt,
    UInt64,
    UShort,
    c_layout,
)
from zluda_py.shim.handles import Handle
from zluda_py.shim.library import Library
from zluda_py.shim.marshalling import In, InOut, Out, decoded
from zluda_py.shim.text import read_text, static_text, write_text

__all__ = [
    "Address",
    "ByValue",
    "Converted",
    "DevicePointer",
    "Dim3",
    "Double",
    "Float",
    "Handle",
    "In",
    "InOut",
    "Int",
    "Int64",
    "Library",
    "Out",
    "Shown",
    "Size",
    "Supplied",
    "TextBuffer",
    "UChar",
    "UInt",
    "UInt64",
    "UShort",
    "c_layout",
    "decoded",
    "read_text",
    "static_text",
    "write_text",
]

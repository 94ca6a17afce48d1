"""What the built libraries export, against NVIDIA's headers and runtime and against our functions."""

import ctypes
import re

import pytest

from tests.support.symbols import exports_of
from tests.support.toolchain import cc, cuda_include, cuda_root
from zluda_py import config
from zluda_py.driver_api import driver
from zluda_py.runtime_api import runtime

SONAMES = [(library, soname) for library in (driver, runtime) for soname in library.sonames]


@pytest.mark.parametrize("options", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]])
def test_the_driver_exports_all_that_its_header_declares(options):
    declared = set(re.findall(r"CUresult\s+(cu\w+)\s*\(", cc("-E", *options, cuda_include() / "cuda.h")))
    assert len(declared) > 400
    assert declared <= exports_of(config.NATIVE_LIBRARIES / "libcuda.so.1")


def test_the_runtime_exports_all_that_nvidias_does():
    nvidias = next(cuda_root().glob("lib*/libcudart.so.1[23]"))
    assert exports_of(nvidias) <= exports_of(config.NATIVE_LIBRARIES / nvidias.name)


@pytest.mark.parametrize("soname", runtime.sonames)
def test_the_runtimes_symbols_are_versioned(soname):
    dlvsym = ctypes.CDLL(None).dlvsym
    dlvsym.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(ctypes.CDLL(config.NATIVE_LIBRARIES / soname)._handle)
    assert dlvsym(handle, b"cudaMalloc", soname.encode()) == runtime.address("cudaMalloc", soname)
    assert dlvsym(handle, b"cudaMalloc", b"libcudart.so.10") is None


@pytest.mark.parametrize(("library", "soname"), SONAMES, ids=[soname for _, soname in SONAMES])
def test_every_function_can_be_marshalled(library, soname):
    assert all(library.entry_point(name, soname) for name in library.exports[soname])


@pytest.mark.parametrize("library", [driver, runtime], ids=["driver", "runtime"])
def test_every_function_has_a_name_that_is_exported(library):
    exported = set().union(*(exports_of(config.NATIVE_LIBRARIES / soname) for soname in library.sonames))
    assert set().union(*library.exports.values()) <= exported


@pytest.mark.parametrize("name", ["cuNothing", "malloc", "zluda_py_call", "cuInit\udcff", ""])
def test_only_the_librarys_own_names_have_an_address(name):
    assert driver.address(name) is None

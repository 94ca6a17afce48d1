"""Our enums, structs and names against NVIDIA's headers, with the C compiler as the judge."""

import ctypes
import re
from typing import get_type_hints

import pytest

from tests.conformance.headers import HEADERS, check, fields_of, layout_of
from tests.support.programs import DRIVER
from tests.support.toolchain import cc, cuda_include
from zluda_py.core.arrays import ArrayFlags
from zluda_py.core.attributes import DeviceAttribute
from zluda_py.core.context import ContextFlags
from zluda_py.core.events import EventFlags, RecordFlags, WaitFlags
from zluda_py.core.functions import FunctionAttribute
from zluda_py.core.limits import Limit
from zluda_py.core.memory import AttachFlags, PinnedFlags
from zluda_py.core.parameters import LaunchParameter
from zluda_py.core.streams import StreamFlags
from zluda_py.core.textures import FilterMode, SamplerFlags
from zluda_py.descriptors import AddressMode
from zluda_py.driver_api import (
    array_formats,
    array_management,
    driver,
    entry_point_access,
    jit_options,
    module_management,
    pitched_memory,
    texture_objects,
)
from zluda_py.driver_api.context_management import CUctxCreateParams
from zluda_py.driver_api.device_management import CUuuid
from zluda_py.runtime_api import array_management as runtime_arrays
from zluda_py.runtime_api import device_properties, error_codes, runtime
from zluda_py.runtime_api import pitched_memory as runtime_pitched
from zluda_py.runtime_api import texture_objects as runtime_textures
from zluda_py.runtime_api.library import CUDA_11
from zluda_py.runtime_api.memory_management import CopyKind
from zluda_py.shim import Supplied
from zluda_py.status import Status

NEWER_THAN_THE_HEADERS = {Status.STREAM_DETACHED}
DRIVER_ENUMS = {
    "CUDA_ARRAY3D_{}": ArrayFlags,
    "CU_AD_FORMAT_{}": array_formats.ArrayFormat,
    "CU_MEMORYTYPE_{}": pitched_memory.MemoryType,
    "CU_RESOURCE_TYPE_{}": texture_objects.ResourceType,
    "CU_TRSF_{}": SamplerFlags,
    "CU_TR_ADDRESS_MODE_{}": AddressMode,
    "CU_TR_FILTER_MODE_{}": FilterMode,
    "CUDA_ERROR_{}": [status for status in Status if status and status not in NEWER_THAN_THE_HEADERS],
    "CU_CTX_{}": ContextFlags,
    "CU_DEVICE_ATTRIBUTE_{}": DeviceAttribute,
    "CU_EVENT_{}": EventFlags,
    "CU_EVENT_RECORD_{}": RecordFlags,
    "CU_EVENT_WAIT_{}": WaitFlags,
    "CU_FUNC_ATTRIBUTE_{}": FunctionAttribute,
    "CU_GET_PROC_ADDRESS_{}": [*entry_point_access.SearchFlags, *entry_point_access.SearchResult],
    "CU_JIT_{}": jit_options.JitOption,
    "CU_LAUNCH_PARAM_{}_AS_INT": LaunchParameter,
    "CU_LIMIT_{}": Limit,
    "CU_MEMHOSTALLOC_{}": PinnedFlags,
    "CU_MEM_ATTACH_{}": AttachFlags,
    "CU_STREAM_{}": StreamFlags,
}
RUNTIME_ENUMS = {
    "cudaAddressMode{}": AddressMode,
    "cudaChannelFormatKind{}": runtime_arrays.ChannelKind,
    "cudaFilterMode{}": FilterMode,
    "cudaDevice{}": {
        "ScheduleBlockingSync": ContextFlags.SCHED_BLOCKING_SYNC,
        "MapHost": ContextFlags.MAP_HOST,
    },
    "cudaEvent{}": EventFlags,
    "cudaHostAlloc{}": {"Mapped": PinnedFlags.DEVICEMAP, "WriteCombined": PinnedFlags.WRITECOMBINED},
    "cudaMemAttach{}": AttachFlags,
    "cudaMemcpy{}": CopyKind,
    "cudaStream{}": StreamFlags,
}
ONLY_IN_THE_DRIVER = {Status.CONTEXT_ALREADY_CURRENT, Status.KEY_ROTATION}


def arities(exports, header):
    """Of the functions that the header declares."""
    declared = set(re.findall(r"(\w+)\s*\(", cc("-E", f"-I{cuda_include()}", header)))
    return {f"arity({name})": arity(export.function) for name, export in exports.items() if name in declared}


def arity(function):
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    return sum(not isinstance(getattr(hint, "__metadata__", [None])[-1], Supplied) for hint in hints.values())


def test_the_check_can_fail():
    with pytest.raises(AssertionError, match="static assertion failed"):
        check("cuda.h", {"CUDA_SUCCESS": 1})


def test_driver_constants():
    values = {
        form.format(member.name): member for form, members in DRIVER_ENUMS.items() for member in members
    }
    values["CU_DEVICE_ATTRIBUTE_MAX"] = len(DeviceAttribute) + 1
    values["CU_FUNC_ATTRIBUTE_MAX"] = len(FunctionAttribute)
    values["CU_JIT_NUM_OPTIONS"] = jit_options.OPTION_COUNT
    values["CU_MODULE_LAZY_LOADING"] = module_management.LAZY_LOADING
    check("cuda.h", values)


def test_driver_structs():
    check("cuda.h", layout_of(CUuuid) | layout_of(CUctxCreateParams))


def test_driver_structs_for_arrays_and_textures():
    values = fields_of(texture_objects.ViewFields, "CUDA_RESOURCE_VIEW_DESC")
    values |= fields_of(texture_objects.ResourceFields, "decltype(CUDA_RESOURCE_DESC::res)", "pitch2D.")
    for struct in (
        array_management.CUDA_ARRAY_DESCRIPTOR,
        array_management.CUDA_ARRAY3D_DESCRIPTOR,
        pitched_memory.CUDA_MEMCPY2D,
        pitched_memory.CUDA_MEMCPY3D,
        texture_objects.CUDA_RESOURCE_DESC,
        texture_objects.CUDA_TEXTURE_DESC,
    ):
        values |= layout_of(struct)
    for code, (encoding, bits, channels, _) in enumerate(array_formats.VIEW_FORMATS[1:], 1):
        values[f"CU_RES_VIEW_FORMAT_{('UINT', 'SINT', 'FLOAT')[encoding]}_{channels}X{bits}"] = code
    for format in array_formats.NORMALIZED_FORMATS:
        values[f"CU_AD_FORMAT_{format.encoding.name}_INT{format.bits}X{format.channels}"] = (
            array_formats.CODES[format]
        )
    check("cuda.h", values)


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime_structs_for_arrays_and_textures(soname):
    values = fields_of(texture_objects.ViewFields, "cudaResourceViewDesc")
    values |= fields_of(runtime_textures.ResourceFields, "cudaResourceDesc", "res.pitch2D.")
    values["offsetof(cudaResourceDesc, res.linear.sizeInBytes)"] = (
        runtime_textures.ResourceFields.width.offset
    )
    for struct in (
        runtime_arrays.cudaChannelFormatDesc,
        runtime_arrays.cudaExtent,
        runtime_pitched.cudaPos,
        runtime_pitched.cudaPitchedPtr,
        runtime_pitched.cudaMemcpy3DParms,
    ):
        values |= layout_of(struct)
    sampler = layout_of(runtime_textures.cudaTextureDesc)
    if soname == CUDA_11:
        sampler = {text.replace("Desc", "Desc_v2"): value for text, value in sampler.items()}
        sampler["sizeof(cudaTextureDesc)"] = runtime_textures.TEXTURE_DESC_SIZE_11
    values |= sampler
    check("cuda_runtime_api.h", values, HEADERS[soname])


def test_runtime_constants():
    statuses = [status for status in Status if status not in ONLY_IN_THE_DRIVER | NEWER_THAN_THE_HEADERS]
    values = {error_codes.name_of(status): status for status in [*statuses, *error_codes.RuntimeStatus]}
    for form, members in RUNTIME_ENUMS.items():
        if not isinstance(members, dict):
            members = {member.name.title().replace("_", ""): member for member in members}
        values |= {form.format(name): value for name, value in members.items()}
    check("cuda_runtime_api.h", values)


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime_structs(soname):
    values = layout_of(device_properties.layout(soname))
    check("cuda_runtime_api.h", values | {"CUDART_VERSION / 1000": soname.split(".")[2]}, HEADERS[soname])


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime_functions_take_as_many_arguments_as_declared(soname):
    header = HEADERS[soname] / "cuda_runtime_api.h"
    check(header.name, arities(runtime.exports[soname], header), HEADERS[soname])


def test_driver_functions_take_as_many_arguments_as_declared():
    header = cuda_include() / "cuda.h"
    check(header.name, arities(driver.exports["libcuda.so.1"], header))


def renames():
    """cuda.h's `#define cuMemAlloc cuMemAlloc_v2`, and the like."""
    text = (cuda_include() / "cuda.h").read_text()
    return dict(re.findall(r"#define (cu\w+)\s+(?:__CUDA_API_PT\w\w\()?(\1_v\d)", text))


def test_looking_a_function_up_gives_the_revision_that_the_header_names():
    look_up = ctypes.CDLL(DRIVER).cuGetProcAddress_v2
    found = ctypes.c_size_t()
    assert len(renames()) > 80
    for name, renamed in renames().items():
        assert look_up(name.encode(), ctypes.byref(found), 13000, ctypes.c_uint64(0), None) == 0
        assert found.value and found.value == driver.address(renamed), name

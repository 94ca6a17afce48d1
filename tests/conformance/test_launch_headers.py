"""The structs and constants of libraries, links and launches, against NVIDIA's headers."""

import ctypes

import pytest

from tests.conformance.headers import HEADERS, check, layout_of
from zluda_py.core import launch_attributes
from zluda_py.core.kernels import FunctionAttribute
from zluda_py.core.launch_attributes import LaunchAttribute, LaunchAttributeValue
from zluda_py.core.linking import InputType
from zluda_py.driver_api.configured_launches import CUlaunchAttribute, CUlaunchConfig
from zluda_py.driver_api.jit_options import JitOption
from zluda_py.driver_api.library_management import LibraryOption
from zluda_py.driver_api.occupancy import OccupancyFlags
from zluda_py.runtime_api.configured_launches import cudaLaunchConfig_t
from zluda_py.runtime_api.execution_control import FUNC_ATTRIBUTES_SIZE_11, cudaFuncAttributes
from zluda_py.runtime_api.library import CUDA_11, CUDA_13


def camel(member):
    return member.name.title().replace("_", "")


def test_the_driver():
    values = {
        f"CU_{prefix}_{member.name}": member
        for prefix, members in [
            ("LAUNCH_ATTRIBUTE", LaunchAttribute),
            ("JIT_INPUT", InputType),
            ("LIBRARY", LibraryOption),
            ("OCCUPANCY", OccupancyFlags.__members__.values()),
        ]
        for member in members
    }
    for struct in (
        CUlaunchAttribute,
        CUlaunchConfig,
        launch_attributes.CUaccessPolicyWindow,
        launch_attributes.CUlaunchMemSyncDomainMap,
    ):
        values |= layout_of(struct)
    for event in ("launchCompletionEvent", "programmaticEvent"):
        values[f"offsetof(CUlaunchAttributeValue, {event}.flags)"] = (
            launch_attributes.LaunchEvent.flags.offset
        )
    check("cuda.h", values)


@pytest.mark.parametrize("soname", HEADERS)
def test_the_runtime(soname):
    values = layout_of(cudaLaunchConfig_t) | {
        "sizeof(cudaLaunchAttribute)": ctypes.sizeof(CUlaunchAttribute),
        "sizeof(cudaLaunchAttributeValue)": ctypes.sizeof(LaunchAttributeValue),
        "offsetof(cudaLaunchAttribute, val)": CUlaunchAttribute.value.offset,
        "cudaFuncAttributeMaxDynamicSharedMemorySize": FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES,
    }
    newest = max(LaunchAttribute) if soname == CUDA_13 else LaunchAttribute.PRIORITY
    values |= {f"cudaLaunchAttribute{camel(each)}": each for each in LaunchAttribute if each <= newest}
    if soname == CUDA_11:
        values["sizeof(cudaFuncAttributes)"] = FUNC_ATTRIBUTES_SIZE_11
        values["offsetof(cudaFuncAttributes, preferredShmemCarveout)"] = (
            cudaFuncAttributes.preferredShmemCarveout.offset
        )
    else:
        values |= layout_of(cudaFuncAttributes)
        values |= {f"cudaJit{camel(each)}": each for each in JitOption if each <= 6}
    check("cuda_runtime_api.h", values, HEADERS[soname])

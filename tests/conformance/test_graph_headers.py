"""Holds the graph functions' structs, enums and parameter counts to NVIDIA's headers."""

import ctypes
import re

import pytest

from tests.conformance.headers import HEADERS, check, fields_of, layout_of
from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs import dot
from zluda_py.core.graphs.conditions import ConditionalType
from zluda_py.core.graphs.executable import InstantiateFlags
from zluda_py.core.graphs.graph import Port
from zluda_py.core.graphs.memory import GraphMemoryAttribute
from zluda_py.core.graphs.slots import InstantiateResult
from zluda_py.core.graphs.updates import UpdateResult
from zluda_py.core.graphs.work import NodeType
from zluda_py.driver_api import graph_control_parameters as control
from zluda_py.driver_api import graph_execution as execution
from zluda_py.driver_api import graph_management, graph_nodes
from zluda_py.driver_api import graph_parameters as structs
from zluda_py.driver_api.graph_capture import DependencyUpdate
from zluda_py.driver_api.stream_capture import CaptureStatus
from zluda_py.runtime_api import graph_nodes as runtime_nodes
from zluda_py.runtime_api.library import CUDA_11, runtime
from zluda_py.shim import Supplied

ENUMS = {
    "CU_STREAM_CAPTURE_MODE_{}": CaptureMode,
    "CU_STREAM_CAPTURE_STATUS_{}": CaptureStatus,
    "CU_STREAM_{}_CAPTURE_DEPENDENCIES": DependencyUpdate,
    "CU_GRAPH_CHILD_GRAPH_OWNERSHIP_{}": control.Ownership,
    "CU_GRAPH_COND_TYPE_{}": ConditionalType,
    "CU_GRAPH_EXEC_UPDATE_{}": UpdateResult,
    "CU_GRAPH_KERNEL_NODE_PORT_{}": Port,
    "CU_GRAPH_MEM_ATTR_{}": GraphMemoryAttribute,
    "CU_GRAPH_NODE_TYPE_{}": NodeType,
    "CUDA_GRAPH_INSTANTIATE_{}": InstantiateResult,
    "CUDA_GRAPH_INSTANTIATE_FLAG_{}": InstantiateFlags,
}


def test_driver():
    values = {
        pattern.format(name): member
        for pattern, members in ENUMS.items()
        for name, member in members.__members__.items()
    }
    for kind, flag in dot.PARAMETER_FLAGS.items():
        values[f"CU_GRAPH_DEBUG_DOT_FLAGS_{'EVENT' if 'EVENT' in kind.name else kind.name}_NODE_PARAMS"] = (
            flag
        )
    for name in ("VERBOSE", "HANDLES", "KERNEL_NODE_ATTRIBUTES"):
        values[f"CU_GRAPH_DEBUG_DOT_FLAGS_{name}"] = getattr(dot, name)
    for struct in (
        *graph_nodes.STRUCTS.values(),
        structs.CUDA_KERNEL_NODE_PARAMS_v1,
        structs.CUDA_MEMSET_NODE_PARAMS_v1,
        graph_nodes.CUgraphNodeParams,
        execution.CUDA_GRAPH_INSTANTIATE_PARAMS,
        execution.CUgraphExecUpdateResultInfo,
    ):
        values |= layout_of(struct)
    values |= {
        "sizeof(CUgraphEdgeData)": 8,
        "offsetof(CUgraphEdgeData, to_port)": 1,
        "offsetof(CUgraphEdgeData, type)": 2,
        "CU_GRAPH_COND_ASSIGN_DEFAULT": graph_nodes.COND_ASSIGN_DEFAULT,
        "CU_GRAPH_USER_OBJECT_MOVE": graph_management.USER_OBJECT_MOVE,
        "CU_USER_OBJECT_NO_DESTRUCTOR_SYNC": graph_management.NO_DESTRUCTOR_SYNC,
    }
    check("cuda.h", values)


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime(soname):
    values = layout_of(runtime_nodes.cudaKernelNodeParams)
    shared = {
        "cudaMemsetParams": structs.CUDA_MEMSET_NODE_PARAMS_v1,
        "cudaHostNodeParams": control.CUDA_HOST_NODE_PARAMS,
        "cudaMemAllocNodeParams": control.CUDA_MEM_ALLOC_NODE_PARAMS,
    }
    if soname != CUDA_11:
        shared |= {
            "cudaGraphNodeParams": graph_nodes.CUgraphNodeParams,
            "cudaGraphExecUpdateResultInfo": execution.CUgraphExecUpdateResultInfo,
        }
        instantiate, copy = execution.CUDA_GRAPH_INSTANTIATE_PARAMS, runtime_nodes.cudaMemcpyNodeParams
        values |= {
            "offsetof(cudaMemcpyNodeParams, copyParams)": copy.copyParams.offset,
            "offsetof(cudaKernelNodeParamsV2, extra)": runtime_nodes.cudaKernelNodeParamsV2.extra.offset,
            "offsetof(cudaConditionalNodeParams, phGraph_out)": (
                control.CUDA_CONDITIONAL_NODE_PARAMS.phGraph_out.offset
            ),
            "offsetof(cudaGraphInstantiateParams, uploadStream)": instantiate.hUploadStream.offset,
            "offsetof(cudaGraphInstantiateParams, errNode_out)": instantiate.hErrNode_out.offset,
            "offsetof(cudaGraphInstantiateParams, result_out)": instantiate.result_out.offset,
        }
    for name, struct in shared.items():
        values |= fields_of(struct, name) | {f"sizeof({name})": ctypes.sizeof(struct)}

    # A function's parameters differ from one release to the next, under one name.
    header = (HEADERS[soname] / "cuda_runtime_api.h").read_text()
    for name in set(re.findall(r"CUDARTAPI (cuda\w*(?:Graph(?!ics)|Captur)\w*)\(", header)):
        if (
            "Semaphores" not in name
            and not name.endswith("_ptsz")
            and not re.search(f"#define {name} .*_v2", header)
        ):
            hints = runtime.find(name, soname).function.__annotations__.values()
            passed = [
                hint for hint in hints if not isinstance(getattr(hint, "__metadata__", [0])[-1], Supplied)
            ]
            values[f"arity({name})"] = len(passed) - 1
    check("cuda_runtime_api.h", values, HEADERS[soname])

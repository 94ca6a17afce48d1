"""The functions for graphs and capture that are the driver's under another name."""

from collections.abc import Callable

from zluda_py.driver_api import graph_capture as capture
from zluda_py.driver_api import graph_execution as execution
from zluda_py.driver_api import graph_management as graphs
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime

SINCE_12 = (CUDA_12, CUDA_13)

_Twins = dict[str, Callable[..., None]]

_IN_ALL: _Twins = {
    "cudaGraphClone": graphs.cuGraphClone,
    "cudaGraphCreate": graphs.cuGraphCreate,
    "cudaGraphDebugDotPrint": graphs.cuGraphDebugDotPrint,
    "cudaGraphDestroy": graphs.cuGraphDestroy,
    "cudaGraphDestroyNode": graphs.cuGraphDestroyNode,
    "cudaGraphExecDestroy": execution.cuGraphExecDestroy,
    "cudaGraphGetNodes": graphs.cuGraphGetNodes,
    "cudaGraphGetRootNodes": graphs.cuGraphGetRootNodes,
    "cudaGraphInstantiateWithFlags": execution.cuGraphInstantiateWithFlags,
    "cudaGraphLaunch": execution.cuGraphLaunch,
    "cudaGraphNodeFindInClone": graphs.cuGraphNodeFindInClone,
    "cudaGraphNodeGetEnabled": execution.cuGraphNodeGetEnabled,
    "cudaGraphNodeGetType": graphs.cuGraphNodeGetType,
    "cudaGraphNodeSetEnabled": execution.cuGraphNodeSetEnabled,
    "cudaGraphReleaseUserObject": graphs.cuGraphReleaseUserObject,
    "cudaGraphRetainUserObject": graphs.cuGraphRetainUserObject,
    "cudaGraphUpload": execution.cuGraphUpload,
    "cudaStreamBeginCapture": capture.cuStreamBeginCapture,
    "cudaStreamEndCapture": capture.cuStreamEndCapture,
    "cudaUserObjectCreate": graphs.cuUserObjectCreate,
    "cudaUserObjectRelease": graphs.cuUserObjectRelease,
    "cudaUserObjectRetain": graphs.cuUserObjectRetain,
}
_ONLY_IN_11: _Twins = {
    "cudaGraphExecUpdate": execution.update_with_two_results,
    "cudaGraphInstantiate": execution.instantiate_with_log,
}
_SINCE_12: _Twins = {
    "cudaGraphExecGetFlags": execution.cuGraphExecGetFlags,
    "cudaGraphExecUpdate": execution.cuGraphExecUpdate,
    "cudaGraphInstantiate": execution.cuGraphInstantiateWithFlags,
    "cudaGraphInstantiateWithParams": execution.cuGraphInstantiateWithParams,
    "cudaStreamBeginCaptureToGraph": capture.cuStreamBeginCaptureToGraph,
}
_SINCE_13: _Twins = {
    "cudaGraphExecGetId": execution.cuGraphExecGetId,
    "cudaGraphGetId": graphs.cuGraphGetId,
    "cudaGraphNodeGetContainingGraph": graphs.cuGraphNodeGetContainingGraph,
    "cudaGraphNodeGetLocalId": graphs.cuGraphNodeGetLocalId,
    "cudaGraphNodeGetToolsId": graphs.cuGraphNodeGetToolsId,
}
# Edge data came in CUDA 12 under these second names, and took over the plain ones in CUDA 13.
_WITH_EDGE_DATA: _Twins = {
    "cudaGraphAddDependencies_v2": graphs.cuGraphAddDependencies,
    "cudaGraphGetEdges_v2": graphs.cuGraphGetEdges,
    "cudaGraphNodeGetDependencies_v2": graphs.cuGraphNodeGetDependencies,
    "cudaGraphNodeGetDependentNodes_v2": graphs.cuGraphNodeGetDependentNodes,
    "cudaGraphRemoveDependencies_v2": graphs.cuGraphRemoveDependencies,
    "cudaStreamUpdateCaptureDependencies_v2": capture.cuStreamUpdateCaptureDependencies,
}

for _twins, _sonames in (
    (_IN_ALL, ()),
    (_ONLY_IN_11, (CUDA_11,)),
    (_SINCE_12, SINCE_12),
    (_SINCE_13, (CUDA_13,)),
):
    for _name, _function in _twins.items():
        runtime.export(_name, only=_sonames)(_function)

for _name, _function in _WITH_EDGE_DATA.items():
    runtime.export(_name, only=CUDA_12)(_function)
    runtime.export(_name.removesuffix("_v2"), only=CUDA_13)(_function)
    runtime.export(_name.removesuffix("_v2"), only=(CUDA_11, CUDA_12))(variant(_function, data=None))

import sys

from tests.support.launcher import kernel_text
from tests.support.programs import succeed

PROGRAM = """
import ctypes, sys
from cuda.bindings import driver as cuda

def ok(results):
    assert results[0] == 0, results
    return results[-1]

ok(cuda.cuInit(0))
ok(cuda.cuCtxSetCurrent(ok(cuda.cuDevicePrimaryCtxRetain(0))))
kernel = ok(cuda.cuModuleGetFunction(ok(cuda.cuModuleLoadData(sys.argv[1].encode() + b"\\0")), b"k"))
counter = int(ok(cuda.cuMemAllocHost(4)))
blocks_run = ctypes.c_uint.from_address(counter)
blocks_run.value = 0

node = cuda.CUDA_KERNEL_NODE_PARAMS()
node.func, node.kernelParams = kernel, ((counter, counter), (ctypes.c_void_p, ctypes.c_void_p))
node.gridDimX = node.gridDimZ = node.blockDimX = node.blockDimY = node.blockDimZ = 1
graph = ok(cuda.cuGraphCreate(0))
handle = ok(cuda.cuGraphAddKernelNode(graph, None, 0, node))
assert ok(cuda.cuGraphKernelNodeGetParams(handle)).gridDimY == 0
instance = ok(cuda.cuGraphInstantiate(graph, 0))
for node.gridDimY in (3, 0, 1, 0):
    ok(cuda.cuGraphLaunch(instance, 0))
    ok(cuda.cuCtxSynchronize())
    print(blocks_run.value)
    ok(cuda.cuGraphExecKernelNodeSetParams(instance, handle, node))
"""


def test_a_node_with_an_empty_grid_runs_no_block(device):
    counting = kernel_text("red.global.add.u32 [%out], 1;")
    assert succeed(device, sys.executable, "-c", PROGRAM, counting).split() == ["0", "3", "3", "4"]

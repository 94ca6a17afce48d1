#include <cuda_runtime_api.h>

#include "harness.h"

static void dawdle(void *unused) { pause_briefly(); }

static void check_text(CUdeviceptr address, const char *expected) {
    char text[9] = "";
    OK(cuMemcpyDtoH(text, address, strlen(expected)));
    OK(strcmp(text, expected));
}

static void copy_with_the_driver(CUdevice far_device) {
    CUcontext far = new_context_on(far_device);
    CUdeviceptr source = new_zeros(8);
    OK(cuMemcpyHtoD(source, "abcdefgh", 8));
    CUcontext near = new_context();
    CUdeviceptr target = new_zeros(8);
    OK(cuMemcpyPeer(target, near, source, far, 4));
    OK(cuMemcpyPeerAsync(target + 4, near, source + 2, far, 4, NULL));
    check_text(target, "abcdcdef");
    CUDA_MEMCPY3D_PEER copy = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = source, .srcContext = far, .srcPitch = 4,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = target, .dstContext = near, .dstPitch = 2,
        .WidthInBytes = 2, .Height = 2, .Depth = 1,
    };
    OK(cuMemcpy3DPeer(&copy));
    copy.srcXInBytes = copy.dstY = 2;
    OK(cuMemcpy3DPeerAsync(&copy, NULL));
    check_text(target, "abefcdgh");
    EQUAL(cuMemcpyPeer(target, near, source, far, 9), CUDA_ERROR_INVALID_VALUE);
}

static void copy_with_the_runtime(int far) {
    void *source, *target;
    OK(cudaSetDevice(far));
    OK(cudaMalloc(&source, 8));
    OK(cudaMemcpy(source, "abcdefgh", 8, cudaMemcpyDefault));
    OK(cudaLaunchHostFunc(NULL, dawdle, NULL));
    OK(cudaMemsetAsync(source, 'x', 1, NULL)); /* the first copy must wait for this */
    OK(cudaSetDevice(0));
    OK(cudaMalloc(&target, 8));
    OK(cudaMemcpyPeer(target, 0, source, far, 4));
    OK(cudaMemcpyPeerAsync((char *)target + 4, 0, source, far, 4, NULL));
    check_text((CUdeviceptr)target, "xbcdxbcd");
    struct cudaMemcpy3DPeerParms copy = {
        .srcPtr = {source, 4, 4, 2}, .srcDevice = far, .dstPtr = {target, 2, 2, 4}, .extent = {2, 2, 1}};
    OK(cudaMemcpy3DPeer(&copy));
    copy.srcPos.x = copy.dstPos.y = 2;
    OK(cudaMemcpy3DPeerAsync(&copy, NULL));
    check_text((CUdeviceptr)target, "xbefcdgh");
    EQUAL(cudaMemcpyPeer(target, 0, source, 99, 4), cudaErrorInvalidDevice);
}

static void use_a_far_pool(void) {
    CUmemoryPool pool;
    CUdeviceptr address, reached;
    CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUpointer_attribute on_device = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    int ordinal, amount = 3;
    new_context_on(1);
    CUdeviceptr plain = new_zeros(4);
    new_context();
    EQUAL(cuPointerGetAttribute(&reached, on_device, plain), CUDA_ERROR_INVALID_VALUE);
    OK(cuDeviceGetDefaultMemPool(&pool, 1));
    OK(cuMemAllocFromPoolAsync(&address, 4, pool, NULL));
    OK(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address));
    EQUAL(ordinal, 1);
    EQUAL(cuPointerGetAttribute(&reached, on_device, address), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemPoolSetAccess(pool, &grant, 1));
    OK(cuPointerGetAttribute(&reached, on_device, address));
    OK(cuMemsetD32(reached, 4, 1));
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&reached, &amount}));
    EQUAL(int_at(address), 7);
    OK(cuMemFreeAsync(address, NULL));
    OK(cuCtxSynchronize());
}

CASE(peer_copies_work_within_one_device) {
    copy_with_the_runtime(0);
    copy_with_the_driver(0);
}

ISOLATED_CASE(memory_crosses_between_two_devices) {
    if (!two_devices()) return;
    copy_with_the_runtime(1);
    copy_with_the_driver(1);
    use_a_far_pool();
}

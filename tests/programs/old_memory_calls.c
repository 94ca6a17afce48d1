/* The calls on memory whose signatures or structs CUDA 13 changed, as CUDA 11 and 12 make them. */

#include <assert.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

static int attribute(enum cudaMemRangeAttribute name, void *managed) {
    int value;
    assert(!cudaMemRangeGetAttribute(&value, sizeof value, name, managed, 4));
    return value;
}

int main(void) {
    int *managed;
    struct cudaPointerAttributes found[2] = {[1] = {.type = 99}};
    assert(!cudaMallocManaged((void **)&managed, 12, cudaMemAttachGlobal));
    assert(!cudaPointerGetAttributes(found, managed));
    assert(found[0].type == cudaMemoryTypeManaged && found[1].type == 99);
    assert(!cudaMemAdvise(managed, 4, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    assert(attribute(cudaMemRangeAttributePreferredLocation, managed) == cudaCpuDeviceId);
    assert(!cudaMemPrefetchAsync(managed, 4, cudaCpuDeviceId, NULL));
    assert(attribute(cudaMemRangeAttributeLastPrefetchLocation, managed) == cudaCpuDeviceId);
#if CUDART_VERSION >= 12080
    struct cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    assert(!cudaMemAdvise_v2(managed, 4, cudaMemAdviseSetPreferredLocation, gpu));
    assert(attribute(cudaMemRangeAttributePreferredLocation, managed) == 0);
    assert(!cudaMemPrefetchAsync_v2(managed, 4, gpu, 0, NULL));
    assert(attribute(cudaMemRangeAttributeLastPrefetchLocation, managed) == 0);

    struct cudaMemcpyAttributes in_order = {cudaMemcpySrcAccessOrderStream};
    void *first = managed, *second = managed + 1;
    size_t size = 4, start = 0, failed;
    struct cudaMemcpy3DBatchOp onward = {{cudaMemcpyOperandTypePointer, .op.ptr = {second}},
                                         {cudaMemcpyOperandTypePointer, .op.ptr = {managed + 2}},
                                         {4, 1, 1},
                                         cudaMemcpySrcAccessOrderStream};
    *managed = 7;
    cudaStream_t stream = cudaStreamPerThread;
    assert(!cudaMemcpyBatchAsync(&second, &first, &size, 1, &in_order, &start, 1, &failed, stream));
    assert(!cudaMemcpy3DBatchAsync(1, &onward, &failed, 0, stream));
    assert(!cudaDeviceSynchronize() && managed[2] == 7);
#endif
    printf("CUDA %d\n", CUDART_VERSION / 1000);
}

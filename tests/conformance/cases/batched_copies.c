#include <cuda_runtime_api.h>

#include "harness.h"

/* CUDA 12's forms, which the header hides. */
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync
CUresult cuMemcpyBatchAsync(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *,
                            size_t, size_t *failed, CUstream);
CUresult cuMemcpy3DBatchAsync(size_t, CUDA_MEMCPY3D_BATCH_OP *, size_t *failed, unsigned long long, CUstream);
/* Newer than the header. */
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream);
CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
__attribute__((weak)) cudaError_t cudaMemcpyWithAttributesAsync(void *, const void *, size_t,
                                                                struct cudaMemcpyAttributes *, CUstream);
__attribute__((weak)) cudaError_t cudaMemcpy3DWithAttributesAsync(struct cudaMemcpy3DBatchOp *,
                                                                  unsigned long long, CUstream);

static CUmemcpyAttributes in_order = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};

static CUDA_MEMCPY3D_BATCH_OP box(CUmemcpy3DOperand to, CUmemcpy3DOperand from, CUextent3D extent) {
    return (CUDA_MEMCPY3D_BATCH_OP){from, to, extent, CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
}

static CUmemcpy3DOperand rows(const void *start, size_t row, size_t height) {
    return (CUmemcpy3DOperand){CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {(CUdeviceptr)start, row, height}};
}

CASE(a_batch_runs_in_stream_order) {
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int *host = new_pinned_zeros(2);
    CUdeviceptr device = new_zeros(8), to[] = {device + 4, device}, from[] = {(size_t)host, (size_t)&host[1]};
    close_gate(stream);
    OK(cuMemcpyBatchAsync_v2(to, from, (size_t[]){4, 4}, 2, &in_order, (size_t[]){0}, 1, stream));
    host[0] = 1, host[1] = 2;
    open_gate();
    OK(cuStreamSynchronize(stream));
    TRUE(int_at(device) == 2 && int_at(device + 4) == 1);
}

static void dawdle(void *unused) { pause_briefly(); }

CASE(a_source_can_be_read_during_the_call) {
    CUmemcpyAttributes at_once = {CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
    new_context();
    CUstream stream = new_stream(0);
    int *host = new_pinned_zeros(1);
    CUdeviceptr device = new_zeros(4);
    *host = 5;
    OK(cuLaunchHostFunc(stream, dawdle, NULL));
    OK(cuMemcpyWithAttributesAsync(device, (CUdeviceptr)host, 4, &at_once, stream));
    *host = 6;
    EQUAL(int_at(device), 5);
}

CASE(a_batch_names_its_invalid_copy) {
    int value = 1;
    size_t failed, sizes[] = {4, 8}, start = 0;
    new_context();
    CUstream stream = new_stream(0);
    CUdeviceptr to[] = {new_zeros(4), new_zeros(4)}, from[] = {(size_t)&value, (size_t)&value};
    EQUAL(cuMemcpyBatchAsync(to, from, sizes, 2, &in_order, &start, 1, &failed, stream),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(failed, 1);
    EQUAL(int_at(to[0]), 0);
    EQUAL(cuMemcpyBatchAsync(to, from, sizes, 1, &in_order, &start, 1, &failed, NULL),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(failed, SIZE_MAX);
    CUmemcpyAttributes unordered = {0};
    EQUAL(cuMemcpyBatchAsync_v2(to, from, sizes, 1, &unordered, &start, 1, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyBatchAsync(to, from, sizes, 1, &in_order, &start, 1, &failed, stream));
    EQUAL(int_at(to[0]), 1);
}

CASE(boxes_in_a_batch_count_an_arrays_elements) {
    short source[] = {1, 2, 3, 4, 5, 6}, result[4] = {0};
    char letters[5] = "";
    size_t failed;
    CUarray array;
    new_context();
    CUstream stream = new_stream(0);
    void *device = (void *)new_zeros(4);
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 4, CU_AD_FORMAT_SIGNED_INT16, 1}));
    CUmemcpy3DOperand corner = {CU_MEMCPY_OPERAND_TYPE_ARRAY, .op.array = {array, {2, 1}}};
    CUDA_MEMCPY3D_BATCH_OP in[] = {box(corner, rows(source, 3, 0), (CUextent3D){2, 2, 1}),
                                   box(rows(device, 0, 0), rows("ab....cd.", 3, 2), (CUextent3D){2, 1, 2})};
    CUDA_MEMCPY3D_BATCH_OP out[] = {box(rows(result, 0, 0), corner, in[0].extent),
                                    box(rows(letters, 0, 0), in[1].dst, in[1].extent)};
    OK(cuMemcpy3DBatchAsync_v2(2, in, 0, stream));
    OK(cuMemcpy3DBatchAsync(1, out, &failed, 0, stream));
    OK(cuMemcpy3DWithAttributesAsync(&out[1], 0, stream));
    OK(cuStreamSynchronize(stream));
    OK(memcmp(result, (short[]){1, 2, 4, 5}, sizeof result));
    OK(strcmp(letters, "abcd"));
    in[1].src.op.ptr.rowLength = 1;
    EQUAL(cuMemcpy3DBatchAsync(2, in, &failed, 0, stream), CUDA_ERROR_INVALID_VALUE);
    EQUAL(failed, 1);
    in[0].extent.width = 3;
    EQUAL(cuMemcpy3DWithAttributesAsync(in, 0, stream), CUDA_ERROR_INVALID_VALUE);
}

CASE(the_runtime_takes_the_same_batches) {
    struct cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderAny};
    char result[5] = "";
    const void *text = "ab";
    new_context();
    CUstream stream = new_stream(0);
    char *device = (char *)new_zeros(4);
    struct cudaMemcpy3DBatchOp copy = {
        .src = {cudaMemcpyOperandTypePointer, .op.ptr = {device, 2}},
        .dst = {cudaMemcpyOperandTypePointer, .op.ptr = {result}},
        .extent = {1, 2, 1},
        .srcAccessOrder = cudaMemcpySrcAccessOrderStream,
    };
    OK(cudaMemcpyBatchAsync((void **)&device, &text, &(size_t){2}, 1, &attributes, &(size_t){0}, 1, stream));
    OK(cudaMemcpyWithAttributesAsync(device + 2, "cd", 2, &attributes, stream));
    OK(cudaMemcpy3DBatchAsync(1, &copy, 0, stream));
    copy.src.op.ptr.ptr = device + 1, copy.dst.op.ptr.ptr = result + 2;
    OK(cudaMemcpy3DWithAttributesAsync(&copy, 0, stream));
    OK(cuStreamSynchronize(stream));
    OK(strcmp(result, "acbd"));
}

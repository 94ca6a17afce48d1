#include <cuda_runtime_api.h>

#include "harness.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* cudaMemcpyToArray and its like are */

static cudaArray_t new_bytes(size_t width, size_t height) {
    cudaArray_t array;
    struct cudaChannelFormatDesc format = cudaCreateChannelDesc(8, 0, 0, 0, cudaChannelFormatKindUnsigned);
    OK(cudaMallocArray(&array, &format, width, height, 0));
    return array;
}

CASE(a_runtime_array_tells_its_format_and_extent) {
    struct cudaChannelFormatDesc format;
    struct cudaExtent extent;
    cudaArray_t array = new_bytes(5, 3);
    OK(cudaArrayGetInfo(&format, &extent, NULL, array));
    TRUE(format.x == 8 && !format.y && format.f == cudaChannelFormatKindUnsigned);
    TRUE(extent.width == 5 && extent.height == 3 && !extent.depth);
    OK(cudaFreeArray(array));
    OK(cudaFreeArray(NULL));
    format.y = format.z = 8;
    EQUAL(cudaMallocArray(&array, &format, 4, 4, 0), cudaErrorInvalidChannelDescriptor);
}

CASE(the_old_array_copies_run_on_from_row_to_row) {
    char result[16] = {0};
    cudaArray_t first = new_bytes(4, 5), second = new_bytes(7, 3);
    OK(cudaMemcpyToArray(first, 3, 0, "abcdefghijk", 11, cudaMemcpyHostToDevice));
    OK(cudaMemcpyArrayToArray(second, 1, 1, first, 3, 0, 11, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpyFromArray(result, second, 1, 1, 11, cudaMemcpyDeviceToHost));
    OK(strcmp(result, "abcdefghijk"));
    OK(cudaMemcpy2DArrayToArray(second, 0, 0, first, 1, 1, 2, 2, cudaMemcpyDefault));
    OK(cudaMemcpy2DFromArray(result, 3, second, 0, 0, 2, 2, cudaMemcpyDeviceToHost));
    OK(strcmp(result, "cdcghfghijk"));
    EQUAL(cudaMemcpy2DToArray(first, 0, 0, result, 1, 2, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);
    EQUAL(cudaMemcpy2DToArray(first, 0, 0, result, 2, 2, 2, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
}

CASE(a_fill_of_a_box_leaves_the_rest) {
    struct cudaPitchedPtr memory;
    char result[2][3][4];
    OK(cudaMalloc3D(&memory, (struct cudaExtent){4, 3, 2}));
    OK(cudaMemset2D(memory.ptr, memory.pitch, 1, 4, 6));
    OK(cudaMemset3DAsync(memory, 2, (struct cudaExtent){3, 2, 2}, NULL));
    OK(cudaMemcpy2D(result, 4, memory.ptr, memory.pitch, 4, 6, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 24; i++) EQUAL(((char *)result)[i], i % 4 < 3 && i / 4 % 3 < 2 ? 2 : 1);
}

CASE(integers_can_be_filtered_only_as_floats) {
    cudaTextureObject_t texture;
    struct cudaResourceDesc resource = {cudaResourceTypeArray, {{new_bytes(4, 4)}}}, resource_told;
    struct cudaTextureDesc sampler = {.filterMode = cudaFilterModeLinear, .normalizedCoords = 1}, sampler_told;
    EQUAL(cudaCreateTextureObject(&texture, &resource, &sampler, NULL), cudaErrorInvalidFilterSetting);
    sampler.readMode = cudaReadModeNormalizedFloat;
    OK(cudaCreateTextureObject(&texture, &resource, &sampler, NULL));
    OK(cudaGetTextureObjectTextureDesc(&sampler_told, texture));
    OK(memcmp(&sampler, &sampler_told, sizeof sampler));
    OK(cudaGetTextureObjectResourceDesc(&resource_told, texture));
    TRUE(resource_told.res.array.array == resource.res.array.array);
    OK(cudaDestroyTextureObject(texture));
}

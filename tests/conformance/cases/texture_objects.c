/* What texture and surface objects tell of themselves. tests/textures has what kernels read from them. */

#include <cuda_runtime_api.h>

#include "harness.h"

static const struct cudaChannelFormatDesc FLOATS = {32, 0, 0, 0, cudaChannelFormatKindFloat};

CASE(the_drivers_objects_describe_themselves) {
    new_context();
    CUDA_ARRAY3D_DESCRIPTOR shape = {8, 4, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY}, told;
    OK(cuArray3DCreate(&resource.res.array.hArray, &shape));
    CUsurfObject surface;
    OK(cuSurfObjectCreate(&surface, &resource));
    OK(cuSurfObjectGetResourceDesc(&told, surface));
    TRUE(told.resType == CU_RESOURCE_TYPE_ARRAY && told.res.array.hArray == resource.res.array.hArray);
    OK(cuSurfObjectDestroy(surface));
    EQUAL(cuSurfObjectGetResourceDesc(&told, surface), CUDA_ERROR_INVALID_VALUE);

    CUDA_RESOURCE_VIEW_DESC view = {CU_RES_VIEW_FORMAT_UINT_1X32, 8, 4}, told_view;
    CUtexObject texture;
    OK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){.flags = CU_TRSF_READ_AS_INTEGER}, &view));
    OK(cuTexObjectGetResourceViewDesc(&told_view, texture));
    TRUE(told_view.format == view.format && told_view.width == 8 && told_view.height == 4);
}

CASE(the_runtimes_objects_describe_themselves) {
    new_context();
    struct cudaResourceDesc resource = {cudaResourceTypeArray}, told;
    OK(cudaMallocArray(&resource.res.array.array, &FLOATS, 8, 4, cudaArraySurfaceLoadStore));
    cudaSurfaceObject_t surface;
    OK(cudaCreateSurfaceObject(&surface, &resource));
    OK(cudaGetSurfaceObjectResourceDesc(&told, surface));
    TRUE(told.resType == cudaResourceTypeArray && told.res.array.array == resource.res.array.array);
    OK(cudaDestroySurfaceObject(surface));
    EQUAL(cudaGetSurfaceObjectResourceDesc(&told, surface), cudaErrorInvalidValue);
    cudaGetLastError();

    struct cudaResourceViewDesc view = {cudaResViewFormatUnsignedInt1, 8, 4}, told_view;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &(struct cudaTextureDesc){}, &view));
    OK(cudaGetTextureObjectResourceViewDesc(&told_view, texture));
    TRUE(told_view.format == view.format && told_view.width == 8 && told_view.height == 4);
}

CASE(each_level_of_a_mipmap_is_half_the_last) {
    new_context();
    cudaMipmappedArray_t mipmap;
    cudaArray_t level;
    struct cudaExtent extent;
    OK(cudaMallocMipmappedArray(&mipmap, &FLOATS, (struct cudaExtent){16, 4, 0}, 4, 0));
    OK(cudaGetMipmappedArrayLevel(&level, mipmap, 3));
    OK(cudaArrayGetInfo(NULL, &extent, NULL, level));
    TRUE(extent.width == 2 && extent.height == 1);
    EQUAL(cudaGetMipmappedArrayLevel(&level, mipmap, 4), cudaErrorInvalidValue);
    cudaGetLastError();
    OK(cudaFreeMipmappedArray(mipmap));
}

CASE(both_apis_give_the_widest_linear_texture) {
    size_t by_driver = 0, by_runtime = 0;
    new_context();
    OK(cuDeviceGetTexture1DLinearMaxWidth(&by_driver, CU_AD_FORMAT_FLOAT, 1, 0));
    OK(cudaDeviceGetTexture1DLinearMaxWidth(&by_runtime, &FLOATS, 0));
    TRUE(by_driver >= 1 << 27);
    EQUAL(by_runtime, by_driver);
}

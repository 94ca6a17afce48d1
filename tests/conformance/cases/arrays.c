#include "harness.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* references are */

static CUresult try_array(size_t width, size_t height, size_t depth, unsigned channels, unsigned flags) {
    CUarray array;
    return cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, CU_AD_FORMAT_FLOAT, channels, flags});
}

static CUarray new_array(size_t width, size_t height, size_t depth, CUarray_format format, unsigned flags) {
    CUarray array;
    OK(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, format, 1, flags}));
    return array;
}

CASE(impossible_arrays_are_refused) {
    new_context();
    EQUAL(try_array(0, 0, 0, 1, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(4, 0, 4, 1, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(4, 4, 0, 3, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(1 << 20, 0, 0, 1, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(4, 5, 6, 1, CUDA_ARRAY3D_CUBEMAP), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(4, 4, 12, 1, CUDA_ARRAY3D_CUBEMAP), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_array(4, 4, 4, 1, CUDA_ARRAY3D_TEXTURE_GATHER), CUDA_ERROR_INVALID_VALUE);
    OK(try_array(4, 4, 12, 1, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED));
    EQUAL(cuArrayDestroy(NULL), CUDA_ERROR_INVALID_HANDLE);
}

CASE(mipmap_levels_halve_but_keep_their_layers) {
    CUmipmappedArray mipmap;
    CUarray level;
    CUDA_ARRAY3D_DESCRIPTOR shape = {9, 2, 20, CU_AD_FORMAT_HALF, 2, CUDA_ARRAY3D_LAYERED};
    new_context();
    OK(cuMipmappedArrayCreate(&mipmap, &shape, 4));
    OK(cuMipmappedArrayGetLevel(&level, mipmap, 2));
    OK(cuArray3DGetDescriptor(&shape, level));
    TRUE(shape.Width == 2 && shape.Height == 1 && shape.Depth == 20);
    TRUE(shape.Format == CU_AD_FORMAT_HALF && shape.NumChannels == 2 && shape.Flags == CUDA_ARRAY3D_LAYERED);
    EQUAL(cuMipmappedArrayGetLevel(&level, mipmap, 4), CUDA_ERROR_INVALID_VALUE);
    OK(cuMipmappedArrayDestroy(mipmap));
}

CASE(a_box_travels_through_an_array_and_pitched_memory) {
    unsigned char source[4][5][6], result[3][4][7] = {0};
    CUdeviceptr memory;
    size_t pitch;
    for (size_t i = 0; i < sizeof source; i++) ((unsigned char *)source)[i] = i;
    new_context();
    CUarray array = new_array(5, 4, 3, CU_AD_FORMAT_UNSIGNED_INT8, 0);
    CUstream stream = new_stream(0);
    OK(cuMemAllocPitch(&memory, &pitch, 7, 12, 4));
    OK(cuMemsetD2D8(memory, pitch, 255, 7, 12));
    CUDA_MEMCPY3D in = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = source, .srcPitch = 6, .srcHeight = 5,
                        .srcXInBytes = 1, .srcY = 2, .srcZ = 1, .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                        .dstArray = array, .dstXInBytes = 2, .dstZ = 1, .WidthInBytes = 3, .Height = 3, .Depth = 2};
    CUDA_MEMCPY3D across = {.srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = array, .srcXInBytes = 2, .srcZ = 1,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = memory, .dstPitch = pitch,
                            .dstHeight = 4, .dstY = 1, .WidthInBytes = 3, .Height = 3, .Depth = 2};
    CUDA_MEMCPY2D out = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = memory, .srcPitch = pitch,
                         .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = result, .dstPitch = 7,
                         .WidthInBytes = 7, .Height = 12};
    OK(cuMemcpy3D(&in));
    OK(cuMemcpy3DAsync(&across, stream));
    OK(cuMemcpy2D(&out));
    for (int z = 0; z < 3; z++)
        for (int y = 0; y < 4; y++)
            for (int x = 0; x < 7; x++) EQUAL(result[z][y][x], z < 2 && y && x < 3 ? source[z + 1][y + 1][x + 1] : 255);
    in.dstZ = 2;
    EQUAL(cuMemcpy3D(&in), CUDA_ERROR_INVALID_VALUE);
    out.dstPitch = 6;
    EQUAL(cuMemcpy2D(&out), CUDA_ERROR_INVALID_VALUE);
}

CASE(a_fill_of_rows_leaves_the_gaps) {
    uint16_t result[8][5];
    new_context();
    CUdeviceptr memory = new_zeros(sizeof result);
    OK(cuMemsetD2D16Async(memory + 2, 10, 0x1234, 3, 7, NULL));
    OK(cuMemcpyDtoH(result, memory, sizeof result));
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 5; x++) EQUAL(result[y][x], y < 7 && x && x < 4 ? 0x1234 : 0);
    EQUAL(cuMemsetD2D32(memory, 10, 0, 1, 2), CUDA_ERROR_INVALID_VALUE);
}

CASE(one_dimensional_arrays_copy_by_offset) {
    int result[2];
    new_context();
    CUarray first = new_array(4, 0, 0, CU_AD_FORMAT_SIGNED_INT32, 0), second = new_array(4, 0, 0, CU_AD_FORMAT_SIGNED_INT32, 0);
    CUdeviceptr memory = new_zeros(8);
    OK(cuMemcpyHtoA(first, 0, (int[]){1, 2, 3, 4}, 16));
    OK(cuMemcpyAtoA(second, 0, first, 4, 12));
    OK(cuMemcpyAtoD(memory, second, 4, 8));
    OK(cuMemcpyDtoA(first, 0, memory, 8));
    OK(cuMemcpyAtoH(result, first, 0, 8));
    TRUE(result[0] == 3 && result[1] == 4);
    EQUAL(cuMemcpyAtoH(result, first, 12, 8), CUDA_ERROR_INVALID_VALUE);
}

CASE(a_texture_object_tells_how_it_was_made) {
    CUtexObject texture;
    CUsurfObject surface;
    new_context();
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_PITCH2D}, resource_told;
    CUDA_TEXTURE_DESC sampler = {{1, 3, 1}, 1, CU_TRSF_NORMALIZED_COORDINATES, 1, .borderColor = {1, 2}}, sampler_told = {0};
    resource.res.pitch2D = (typeof(resource.res.pitch2D)){new_zeros(1024), CU_AD_FORMAT_SIGNED_INT16, 2, 5, 4, 256};
    OK(cuTexObjectCreate(&texture, &resource, &sampler, NULL));
    OK(cuTexObjectGetResourceDesc(&resource_told, texture));
    OK(cuTexObjectGetTextureDesc(&sampler_told, texture));
    EQUAL(resource_told.resType, CU_RESOURCE_TYPE_PITCH2D);
    OK(memcmp(&resource.res.pitch2D, &resource_told.res.pitch2D, sizeof resource.res.pitch2D));
    OK(memcmp(&sampler, &sampler_told, sizeof sampler));
    OK(cuTexObjectDestroy(texture));
    EQUAL(cuSurfObjectCreate(&surface, &resource), CUDA_ERROR_INVALID_VALUE);
    resource.res.pitch2D.devPtr += 4;
    EQUAL(cuTexObjectCreate(&texture, &resource, &sampler, NULL), CUDA_ERROR_INVALID_VALUE);
}

/* nvcc no longer compiles references, and has never had these forms. */
static const char REFERENCES[] =
    ".version 8.1\n.target sm_86\n.address_size 64\n"
    ".global .texref picture; .global .surfref canvas; .global .u64 ordinary;\n"
    ".visible .entry look(.param .u64 out) {\n"
    "  .reg .b32 %r<8>; .reg .f32 %f<4>; .reg .b64 %out, %handle; .reg .pred %p; ld.param.u64 %out, [out];\n"
    "  tex.1d.v4.f32.f32 {%f0, %f1, %f2, %f3}|%p, [picture, {0f3F800000}], {1}; @%p st.f32 [%out], %f0;\n"
    "  tex.1d.v2.f16x2.s32 {%r0, %r1}, [picture, {1}]; and.b32 %r0, %r0, 65535; st.b32 [%out + 4], %r0;\n"
    "  txq.width.b32 %r0, [picture]; st.b32 [%out + 8], %r0;\n"
    "  txq.filter_mode.b32 %r0, [picture]; st.b32 [%out + 12], %r0;\n"
    "  mov.u64 %handle, picture; istypep.texref %p, %handle; selp.b32 %r0, 1, 0, %p;\n"
    "  istypep.surfref %p, %handle; selp.b32 %r0, 2, %r0, %p; st.b32 [%out + 16], %r0;\n"
    "}\n"
    ".visible .entry reduce(.param .u64 out) {\n"
    "  .reg .b32 %r; .reg .b64 %out; ld.param.u64 %out, [out];\n"
    "  sured.b.add.1d.u32.trap [canvas, {0}], 5; sured.p.min.1d.b32.zero [canvas, {1}], -7;\n"
    "  sured.b.max.1d.u32.clamp [canvas, {400}], -9; suq.width.b32 %r, [canvas]; st.b32 [%out], %r;\n"
    "}\n"
    ".visible .entry paint(.param .b32 x, .param .b32 value) {\n"
    "  .reg .b32 %x, %r; ld.param.b32 %x, [x]; ld.param.b32 %r, [value];\n"
    "  sust.p.1d.b32.trap [canvas, {%x}], {%r};\n"
    "}\n";

static CUmodule load_references(void) {
    CUmodule module;
    new_context();
    OK(cuModuleLoadData(&module, REFERENCES));
    return module;
}

static CUarray bind_canvas(CUmodule module, CUarray_format format) {
    CUsurfref canvas;
    CUarray array = new_array(3, 0, 0, format, CUDA_ARRAY3D_SURFACE_LDST);
    OK(cuModuleGetSurfRef(&canvas, module, "canvas"));
    OK(cuSurfRefSetArray(canvas, array, 0));
    return array;
}

CASE(a_launch_sees_a_texture_reference_as_it_was_last_set) {
    CUmodule module = load_references();
    CUtexref picture;
    CUfilter_mode filter;
    CUdeviceptr out = new_zeros(20);
    struct { float sample; int half, width, filter, kind; } seen;
    CUarray array = new_array(4, 0, 0, CU_AD_FORMAT_FLOAT, 0);
    OK(cuMemcpyHtoA(array, 0, (float[]){1, 2, 4, 8}, 16));
    EQUAL(cuModuleGetTexRef(&picture, module, "ordinary"), CUDA_ERROR_NOT_FOUND);
    OK(cuModuleGetTexRef(&picture, module, "picture"));
    OK(cuTexRefSetArray(picture, array, CU_TRSA_OVERRIDE_FORMAT));
    for (int linear = 0; linear < 2; linear++) {
        OK(cuTexRefSetFilterMode(picture, linear));
        OK(cuTexRefGetFilterMode(&filter, picture));
        OK(launch(kernel(module, "look"), 1, 1, NULL, (void *[]){&out}));
        OK(cuMemcpyDtoH(&seen, out, sizeof seen));
        EQUAL(seen.sample, linear ? 3 : 4);
        EQUAL(seen.half, 0x4000);
        TRUE(filter == linear && seen.filter == linear && seen.width == 4 && seen.kind == 1);
    }
    OK(cuTexRefSetAddress(NULL, picture, new_zeros(24), 24));
    OK(cuTexRefSetFormat(picture, CU_AD_FORMAT_HALF, 1));
    OK(launch(kernel(module, "look"), 1, 1, NULL, (void *[]){&out}));
    EQUAL(int_at(out + 8), 12);
    OK(cuModuleUnload(module));
}

CASE(surface_reductions_are_atomic_and_follow_the_format) {
    CUmodule module = load_references();
    CUarray array = bind_canvas(module, CU_AD_FORMAT_SIGNED_INT32);
    CUdeviceptr out = new_zeros(4);
    int values[3] = {1, 2, 3};
    OK(cuMemcpyHtoA(array, 0, values, sizeof values));
    OK(launch(kernel(module, "reduce"), 2, 40, NULL, (void *[]){&out}));
    OK(cuMemcpyAtoH(values, array, 0, sizeof values));
    TRUE(values[0] == 401 && values[1] == -7 && values[2] == -9 && int_at(out) == 3);
}

CASE(formatted_stores_convert_and_trap_out_of_bounds) {
    const struct { CUarray_format format; int size; unsigned value, stored; } stores[] = {
        {CU_AD_FORMAT_UNSIGNED_INT8, 1, 300, 255},          {CU_AD_FORMAT_SIGNED_INT16, 2, -40000, 0x8000},
        {CU_AD_FORMAT_HALF, 2, 0x3FC00000, 0x3E00},         {CU_AD_FORMAT_UNORM_INT8X1, 1, 0x3E800000, 64},
        {CU_AD_FORMAT_SNORM_INT16X1, 2, 0xC0000000, 0x8001}, {CU_AD_FORMAT_FLOAT, 4, 0x3FC00000, 0x3FC00000}};
    CUmodule module = load_references();
    int x = 2;
    for (size_t i = 0; i < COUNT(stores); i++) {
        unsigned value = stores[i].value, stored = 0;
        CUarray array = bind_canvas(module, stores[i].format);
        OK(launch(kernel(module, "paint"), 1, 1, NULL, (void *[]){&x, &value}));
        OK(cuMemcpyAtoH(&stored, array, x * stores[i].size, stores[i].size));
        EQUAL(stored, stores[i].stored);
    }
    x = 3;
    OK(launch(kernel(module, "paint"), 1, 1, NULL, (void *[]){&x, &x}));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

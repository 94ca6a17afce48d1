/* Arrays with deferred mapping, and planar ones. */

#include <cuda_runtime_api.h>

#include "harness.h"

enum { WIDTH = 20, HEIGHT = 6, TEXELS = WIDTH * HEIGHT, DEFERRED = CUDA_ARRAY3D_DEFERRED_MAPPING };

typedef CUmemGenericAllocationHandle Pool;

static const char PTX[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".global .texref picture;\n"
    ".entry fetch(.param .u64 texture, .param .f32 level, .param .u64 out) {\n"
    "    .reg .b64 %t, %out; .reg .b32 %c<4>; .reg .f32 %at, %level;\n"
    "    ld.param.u64 %t, [texture]; ld.param.f32 %level, [level]; ld.param.u64 %out, [out];\n"
    "    mov.f32 %at, 0.0;\n"
    "    tex.level.2d.v4.u32.f32 {%c0, %c1, %c2, %c3}, [%t, {%at, %at}], %level;\n"
    "    st.global.v2.u32 [%out], {%c0, %c1};\n"
    "}\n"
    ".entry fetch_bound(.param .u64 out) {\n"
    "    .reg .b64 %out; .reg .b32 %c<4>, %at;\n"
    "    ld.param.u64 %out, [out]; mov.u32 %at, 0;\n"
    "    tex.2d.v4.u32.s32 {%c0, %c1, %c2, %c3}, [picture, {%at, %at}];\n"
    "    st.global.u32 [%out], %c0;\n"
    "}\n"
    ".entry store(.param .u64 surface, .param .u32 value) {\n"
    "    .reg .b64 %s; .reg .b32 %value, %at;\n"
    "    ld.param.u64 %s, [surface]; ld.param.u32 %value, [value]; mov.u32 %at, 0;\n"
    "    sust.b.2d.b32.trap [%s, {%at, %at}], {%value};\n"
    "}\n";
static const CUDA_ARRAY3D_DESCRIPTOR WORDS = {
    WIDTH, HEIGHT, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, DEFERRED | CUDA_ARRAY3D_SURFACE_LDST};
static CUmodule module;
static CUstream stream;
static size_t pool_size;

static void begin(void) {
    new_context();
    stream = new_stream(0);
    OK(cuModuleLoadData(&module, PTX));
}

static Pool new_pool(unsigned short usage) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, told;
    Pool pool;
    properties.allocFlags.usage = usage;
    OK(cuMemGetAllocationGranularity(&pool_size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemCreate(&pool, pool_size, &properties, 0));
    OK(cuMemGetAllocationPropertiesFromHandle(&told, pool));
    EQUAL(told.allocFlags.usage, usage);
    return pool;
}

static CUarray new_array(CUDA_ARRAY3D_DESCRIPTOR shape) {
    CUarray array;
    OK(cuArray3DCreate(&array, &shape));
    return array;
}

/* Without a pool it unmaps. */
static CUarrayMapInfo request(CUarray array, Pool pool, size_t offset) {
    return (CUarrayMapInfo){
        .resourceType = CU_RESOURCE_TYPE_ARRAY,
        .resource.array = array,
        .memOperationType = pool ? CU_MEM_OPERATION_TYPE_MAP : CU_MEM_OPERATION_TYPE_UNMAP,
        .memHandle.memHandle = pool,
        .offset = offset,
        .deviceBitMask = 1,
    };
}

static CUresult submit(CUarrayMapInfo one) { return cuMemMapArrayAsync(&one, 1, stream); }

static size_t room_for(CUarray array) {
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    OK(cuArrayGetMemoryRequirements(&needs, array, 0));
    return (needs.size + needs.alignment - 1) / needs.alignment * needs.alignment;
}

static void write_rows(CUarray array, const void *data, size_t row, size_t rows) {
    OK(cudaMemcpy2DToArray((cudaArray_t)array, 0, 0, data, row, row, rows, cudaMemcpyHostToDevice));
}

static void expect_rows(CUarray array, const void *data, size_t row, size_t rows) {
    char seen[4 * TEXELS];
    OK(cudaMemcpy2DFromArray(seen, row, (cudaArray_t)array, 0, 0, row, rows, cudaMemcpyDeviceToHost));
    OK(memcmp(seen, data, row * rows));
}

static const int *counting_from(int first) {
    static int numbers[TEXELS];
    for (int i = 0; i < TEXELS; i++) numbers[i] = first + i;
    return numbers;
}

static void write_words(CUarray array, int first) { write_rows(array, counting_from(first), 4 * WIDTH, HEIGHT); }

static void expect_words(CUarray array, int first) { expect_rows(array, counting_from(first), 4 * WIDTH, HEIGHT); }

static CUtexObject texture_of(CUresourcetype type, void *array) {
    CUDA_RESOURCE_DESC resource = {type, {.array = {array}}};
    CUDA_TEXTURE_DESC sampler = {.flags = CU_TRSF_READ_AS_INTEGER, .maxMipmapLevelClamp = 8};
    CUtexObject texture;
    OK(cuTexObjectCreate(&texture, &resource, &sampler, NULL));
    return texture;
}

/* Two channels of the first texel. */
static void fetch(CUtexObject texture, float level, int *out) {
    OK(launch(kernel(module, "fetch"), 1, 1, stream, (void *[]){&texture, &level, &out}));
}

static void copy_first_word(CUarray array, int *out) {
    OK(cudaMemcpy2DFromArrayAsync(out, 4, (cudaArray_t)array, 0, 0, 4, 1, cudaMemcpyDeviceToHost, stream));
}

CASE(arrays_alias_only_at_the_same_place_in_a_pool) {
    int supported;
    begin();
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED, 0));
    EQUAL(supported, 1);
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL);
    CUarray first = new_array(WORDS), alias = new_array(WORDS), next = new_array(WORDS);
    TRUE(room_for(first) >= 4 * TEXELS);
    CUarrayMapInfo all[] = {request(first, pool, 0), request(alias, pool, 0), request(next, pool, room_for(first))};
    OK(cuMemMapArrayAsync(all, COUNT(all), stream));
    OK(cuMemRelease(pool)); /* the mappings keep it */
    write_words(first, 1000);
    write_words(next, 2000);
    expect_words(alias, 1000);
    OK(cuArrayDestroy(first));
    OK(submit(request(next, 0, 0)));
    OK(cuCtxSynchronize());
    expect_words(alias, 1000);
}

CASE(a_pool_keeps_its_contents_while_no_array_is_mapped) {
    begin();
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL);
    CUarray array = new_array(WORDS);
    size_t last = pool_size - room_for(array);
    OK(submit(request(array, pool, last)));
    write_words(array, 50);
    OK(submit(request(array, 0, 0)));
    OK(cuCtxSynchronize());
    OK(submit(request(array, pool, last)));
    expect_words(array, 50);
    OK(cuMemRelease(pool));
}

CASE(copies_and_textures_follow_mappings_in_stream_order) {
    begin();
    Pool pools[] = {new_pool(CU_MEM_CREATE_USAGE_TILE_POOL), new_pool(CU_MEM_CREATE_USAGE_TILE_POOL)};
    CUarray array = new_array(WORDS), aliases[] = {new_array(WORDS), new_array(WORDS)};
    CUtexObject texture = texture_of(CU_RESOURCE_TYPE_ARRAY, array);
    int *seen = new_pinned_zeros(8);
    for (int i = 0; i < 2; i++) {
        OK(submit(request(array, pools[i], 0)));
        OK(submit(request(aliases[i], pools[i], 0)));
        write_words(aliases[i], 10 + i);
    }
    fetch(texture, 0, seen + 6);
    OK(cuStreamSynchronize(stream));
    EQUAL(seen[6], 11);

    close_gate(stream);
    for (int i = 0; i < 2; i++) {
        OK(submit(request(array, pools[i], 0)));
        fetch(texture, 0, seen + 2 * i);
        copy_first_word(array, seen + 4 + i);
        OK(submit(request(array, 0, 0)));
        OK(submit(request(aliases[i], 0, 0)));
        OK(cuMemRelease(pools[i]));
    }
    pause_briefly();
    EQUAL(seen[0], 0);
    open_gate();
    OK(cuStreamSynchronize(stream));
    TRUE(seen[0] == 10 && seen[2] == 11 && seen[4] == 10 && seen[5] == 11);
}

CASE(surfaces_references_and_graphs_follow_a_mapping) {
    begin();
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL);
    CUarray array = new_array(WORDS), old_place = new_array(WORDS);
    OK(submit(request(array, pool, 0)));
    OK(submit(request(old_place, pool, 0)));
    write_words(array, 300);
    int *seen = new_pinned_zeros(2), value = 77;
    CUsurfObject surface;
    CUtexref picture;
    CUgraph graph;
    CUgraphExec executable;
    OK(cuSurfObjectCreate(&surface, &(CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}));
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cuModuleGetTexRef(&picture, module, "picture"));
    OK(cuTexRefSetArray(picture, array, CU_TRSA_OVERRIDE_FORMAT));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    copy_first_word(array, seen + 1);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));

    OK(submit(request(array, pool, room_for(array))));
    OK(launch(kernel(module, "store"), 1, 1, stream, (void *[]){&surface, &value}));
    OK(launch(kernel(module, "fetch_bound"), 1, 1, stream, (void *[]){&seen}));
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    TRUE(seen[0] == 77 && seen[1] == 77);
    expect_words(old_place, 300);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    OK(cuMemRelease(pool));
}

CASE(a_mipmapped_array_is_mapped_whole) {
    begin();
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL);
    CUmipmappedArray mipmap;
    CUarray levels[3], after = new_array(WORDS);
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    OK(cuMipmappedArrayCreate(&mipmap, &WORDS, 3));
    OK(cuMipmappedArrayGetMemoryRequirements(&needs, mipmap, 0));
    CUarrayMapInfo whole = request((CUarray)mipmap, pool, 0);
    whole.resourceType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    OK(submit(whole));
    OK(submit(request(after, pool, (needs.size + needs.alignment - 1) / needs.alignment * needs.alignment)));
    for (int i = 0; i < 3; i++) {
        OK(cuMipmappedArrayGetLevel(&levels[i], mipmap, i));
        write_rows(levels[i], counting_from(1000 * i), 4 * (WIDTH >> i), HEIGHT >> i);
    }
    write_words(after, 9000);
    for (int i = 0; i < 3; i++) expect_rows(levels[i], counting_from(1000 * i), 4 * (WIDTH >> i), HEIGHT >> i);
    int *seen = new_pinned_zeros(2);
    fetch(texture_of(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, mipmap), 2, seen);
    OK(cuStreamSynchronize(stream));
    EQUAL(seen[0], 2000);
    EQUAL(submit(request(levels[0], pool, 0)), CUDA_ERROR_INVALID_VALUE);
    OK(cuMipmappedArrayDestroy(mipmap));
    OK(cuMemRelease(pool));
}

CASE(the_runtime_makes_deferred_arrays) {
    begin();
    const struct cudaChannelFormatDesc words = {32, 0, 0, 0, cudaChannelFormatKindUnsigned};
    struct cudaArrayMemoryRequirements flat, layered, mipmapped;
    cudaArray_t array, layers;
    cudaMipmappedArray_t mipmap;
    OK(cudaMallocArray(&array, &words, WIDTH, HEIGHT, cudaArrayDeferredMapping));
    OK(cudaMalloc3DArray(&layers, &words, (struct cudaExtent){256, 256, 5}, DEFERRED | cudaArrayLayered));
    OK(cudaMallocMipmappedArray(&mipmap, &words, (struct cudaExtent){256, 256}, 2, cudaArrayDeferredMapping));
    OK(cudaArrayGetMemoryRequirements(&flat, array, 0));
    OK(cudaArrayGetMemoryRequirements(&layered, layers, 0));
    OK(cudaMipmappedArrayGetMemoryRequirements(&mipmapped, mipmap, 0));
    TRUE(flat.size >= 4 * TEXELS && layered.size >= 5 << 18 && mipmapped.size >= 5 << 16);
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL);
    OK(submit(request((CUarray)array, pool, flat.alignment)));
    write_words((CUarray)array, 5);
    expect_words((CUarray)array, 5);
    OK(cudaFreeArray(array));
    OK(cuMemRelease(pool));
}

CASE(bad_mappings_are_refused) {
    begin();
    Pool pool = new_pool(CU_MEM_CREATE_USAGE_TILE_POOL), plain = new_pool(0);
    CUarray array = new_array(WORDS);
    CUarrayMapInfo good = request(array, pool, 0);
    CUarrayMapInfo bad[] = {
        good, good, good, good, good, good, good,
        request(array, plain, 0),
        request(array, pool, 1),
        request(array, pool, pool_size),
        request(new_array((CUDA_ARRAY3D_DESCRIPTOR){WIDTH, HEIGHT, 0, CU_AD_FORMAT_FLOAT, 1}), pool, 0),
    };
    bad[0].resourceType = CU_RESOURCE_TYPE_LINEAR;
    bad[1].memOperationType = 3;
    bad[2].memOperationType = CU_MEM_OPERATION_TYPE_UNMAP;
    bad[3].memHandleType = 1;
    bad[4].deviceBitMask = 3;
    bad[5].flags = 1;
    bad[6].reserved[1] = 1;
    for (int i = 0; i < COUNT(bad); i++) EQUAL(submit(bad[i]), CUDA_ERROR_INVALID_VALUE);
    OK(submit(good));
    OK(cuMemRelease(pool));
    OK(cuMemRelease(plain));
}

CASE(each_plane_has_its_own_shape_and_contents) {
    static const struct { CUarray_format format; int bytes, planes, across, down; } FORMATS[] = {
        {CU_AD_FORMAT_NV12, 1, 2, 2, 2},
        {CU_AD_FORMAT_P010, 2, 2, 2, 2},
        {CU_AD_FORMAT_P016, 2, 2, 2, 2},
        {CU_AD_FORMAT_NV16, 1, 2, 2, 1},
        {CU_AD_FORMAT_P210, 2, 2, 2, 1},
        {CU_AD_FORMAT_P216, 2, 2, 2, 1},
        {CU_AD_FORMAT_YUV444_8bit_SemiPlanar, 1, 2, 1, 1},
        {CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 2, 2, 1, 1},
        {CU_AD_FORMAT_Y444_PLANAR8, 1, 3, 1, 1},
        {CU_AD_FORMAT_Y444_PLANAR10, 2, 3, 1, 1},
    };
    new_context();
    for (const typeof(*FORMATS) *each = FORMATS; each < FORMATS + COUNT(FORMATS); each++) {
        CUarray array = new_array((CUDA_ARRAY3D_DESCRIPTOR){WIDTH, HEIGHT, 0, each->format, 3}), planes[3];
        CUDA_ARRAY_DESCRIPTOR whole, told;
        size_t widths[3], heights[3];
        OK(cuArrayGetDescriptor(&whole, array));
        TRUE(whole.Format == each->format && whole.Width == WIDTH && whole.Height == HEIGHT);
        for (int i = 0; i < each->planes; i++) {
            OK(cuArrayGetPlane(&planes[i], array, i));
            OK(cuArrayGetDescriptor(&told, planes[i]));
            EQUAL(told.Format, each->bytes == 1 ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT16);
            EQUAL(told.NumChannels, i && each->planes == 2 ? 2 : 1);
            EQUAL(told.Width, i ? WIDTH / each->across : WIDTH);
            EQUAL(told.Height, i ? HEIGHT / each->down : HEIGHT);
            widths[i] = told.Width * told.NumChannels * each->bytes;
            heights[i] = told.Height;
            write_rows(planes[i], counting_from(i << 12), widths[i], heights[i]);
        }
        for (int i = 0; i < each->planes; i++)
            expect_rows(planes[i], counting_from(i << 12), widths[i], heights[i]);
        EQUAL(cuArrayGetPlane(planes, array, each->planes), CUDA_ERROR_INVALID_VALUE);
        OK(cuArrayDestroy(array));
    }
}

CASE(a_texture_reads_the_colour_plane_of_the_runtimes_nv12) {
    begin();
    struct cudaChannelFormatDesc nv12 = {8, 8, 8, 0, cudaChannelFormatKindNV12}, told;
    cudaArray_t array, colour;
    OK(cudaMallocArray(&array, &nv12, WIDTH, HEIGHT, 0));
    OK(cudaGetChannelDesc(&told, array));
    OK(memcmp(&told, &nv12, sizeof told));
    OK(cudaArrayGetPlane(&colour, array, 1));
    write_rows((CUarray)colour, counting_from(0x2211), WIDTH, HEIGHT / 2);
    int *seen = new_pinned_zeros(2);
    fetch(texture_of(CU_RESOURCE_TYPE_ARRAY, colour), 0, seen);
    OK(cuStreamSynchronize(stream));
    TRUE(seen[0] == 0x11 && seen[1] == 0x22);
    OK(cudaFreeArray(array));
}

// Textures and surfaces against the formulas of the programming guide's appendix on texture fetching.
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#define OK(call) \
    if (cudaError_t error = call) exit(printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)))

using Colour = std::array<double, 4>;
enum Geometry { LINE, PLANE, VOLUME, LINES, PLANES, CUBE, CUBES };
struct Query { float x, y, z; int layer; float lod; float4 dx, dy, result; };

constexpr int COUNT = 96;
static Query *queries;
static std::mt19937 generator(1);
static int wrong, checked;

static int between(int low, int high) { return low + generator() % (high - low + 1); }
static void expect(double actual, double expected, double tolerance = 0) {
    checked++;
    if (!(fabs(actual - expected) <= tolerance) && wrong++ < 3) printf("%.9g, not %.9g\n", actual, expected);
}
static void expect(float4 actual, Colour expected, double tolerance) {
    for (int c = 0; c < 4; c++) expect((&actual.x)[c], expected[c], tolerance);
}
static void report(const char *name) {
    printf("%s: %d wrong\n", name, checked ? wrong : -1);
    wrong = checked = 0;
}

template <class F> __global__ void each(Query *queries, F f) { f(queries[threadIdx.x]); }
template <class F> void run(F f) {
    each<<<1, COUNT>>>(queries, f);
    OK(cudaDeviceSynchronize());
}

struct Image {
    int size[3];
    std::vector<float4> texels;
    Image(int width, int height, int depth) : size{width, std::max(height, 1), std::max(depth, 1)} {
        texels.resize(size[0] * size[1] * size[2]);
        for (float4 &texel : texels)
            for (int c = 0; c < 4; c++) (&texel.x)[c] = between(-1000, 1000);
    }
};

static void transfer(cudaArray_t array, void *host, size_t element, const int *size, bool up = true) {
    cudaMemcpy3DParms copy = {};
    (up ? copy.dstArray : copy.srcArray) = array;
    (up ? copy.srcPtr : copy.dstPtr) = make_cudaPitchedPtr(host, size[0] * element, size[0], size[1]);
    copy.extent = make_cudaExtent(size[0], size[1], size[2]);
    copy.kind = cudaMemcpyDefault;
    OK(cudaMemcpy3D(&copy));
}

static cudaResourceDesc array_of(cudaChannelFormatDesc format, cudaExtent extent, unsigned flags = 0) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
    return resource;
}

static cudaResourceDesc upload(Image &image, cudaExtent extent, unsigned flags = 0) {
    cudaResourceDesc resource = array_of(cudaCreateChannelDesc<float4>(), extent, flags);
    transfer(resource.res.array.array, image.texels.data(), sizeof(float4), image.size);
    return resource;
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampler, cudaResourceViewDesc *view = 0) {
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampler, view));
    return texture;
}

static Colour texel(const Image &image, const cudaTextureDesc &sampler, int axes, std::array<int, 3> at) {
    for (int axis = 0; axis < axes; axis++) {
        int n = image.size[axis], &i = at[axis], mode = sampler.addressMode[axis];
        const float *b = sampler.borderColor;
        if (mode == cudaAddressModeBorder && (i < 0 || i >= n)) return {b[0], b[1], b[2], b[3]};
        if (mode == cudaAddressModeWrap && sampler.normalizedCoords) i = (i % n + n) % n;
        while (mode == cudaAddressModeMirror && sampler.normalizedCoords && (i < 0 || i >= n))
            i = i < 0 ? -1 - i : 2 * n - 1 - i;
        i = std::clamp(i, 0, n - 1);
    }
    float4 t = image.texels[(at[2] * image.size[1] + at[1]) * image.size[0] + at[0]];
    return {t.x, t.y, t.z, t.w};
}

static Colour mix(Colour a, Colour b, double weight) {
    for (int c = 0; c < 4; c++) a[c] = (1 - weight) * a[c] + weight * b[c];
    return a;
}

// Interpolates along `axis` and those below it.
static Colour sample(const Image &image, const cudaTextureDesc &sampler, int axes, const float *place,
                     std::array<int, 3> at, int axis) {
    if (axis < 0) return texel(image, sampler, axes, at);
    double x = place[axis] * (sampler.normalizedCoords ? image.size[axis] : 1);
    x = sampler.filterMode == cudaFilterModeLinear ? rint((x - 0.5) * 256) / 256 : floor(x);
    at[axis] = floor(x);
    Colour first = sample(image, sampler, axes, place, at, axis - 1);
    at[axis]++;
    return mix(first, sample(image, sampler, axes, place, at, axis - 1), x - floor(x));
}

static Colour reference(const Image &image, const cudaTextureDesc &sampler, Geometry geometry, Query q) {
    int axes = geometry == VOLUME ? 3 : geometry == LINE || geometry == LINES ? 1 : 2, slice = 0;
    if (geometry == LINES || geometry == PLANES) slice = std::min(q.layer, image.size[2] - 1);
    if (geometry >= CUBE) {
        float x = q.x, y = q.y, z = q.z;
        const float faces[6][3] = {{x, -z, -y}, {-x, z, -y}, {y, x, z}, {-y, x, -z}, {z, x, -y}, {-z, -x, -y}};
        for (int face = 0; face < 6; face++)
            if (faces[face][0] >= faces[slice][0]) slice = face;
        q.x = (faces[slice][1] / faces[slice][0] + 1) / 2, q.y = (faces[slice][2] / faces[slice][0] + 1) / 2;
        if (geometry == CUBES) slice += 6 * std::min(q.layer, image.size[2] / 6 - 1);
    }
    return sample(image, sampler, axes, &q.x, {0, 0, slice}, axes - 1);
}

static void scatter(float reach) {
    for (int i = 0; i < COUNT; i++) {
        queries[i] = {0, 0, 0, between(0, 3), between(-300, 1200) / 256.f};
        for (int axis = 0; axis < 3; axis++) (&queries[i].x)[axis] = between(-1500, 3000) / 2048.f * reach;
    }
}

static void geometries() {
    const struct { cudaExtent extent; unsigned flags; } shapes[] = {
        {{7, 0, 0}}, {{5, 3, 0}}, {{3, 4, 5}}, {{6, 0, 3}, cudaArrayLayered}, {{5, 6, 3}, cudaArrayLayered},
        {{4, 4, 6}, cudaArrayCubemap}, {{5, 5, 12}, cudaArrayCubemap | cudaArrayLayered}};
    for (Geometry geometry : {LINE, PLANE, VOLUME, LINES, PLANES, CUBE, CUBES}) {
        auto [extent, flags] = shapes[geometry];
        Image image(extent.width, extent.height, extent.depth);
        cudaResourceDesc resource = upload(image, extent, flags);
        for (int variant = 0; variant < 16; variant++) {
            cudaTextureDesc sampler = {};
            for (int axis = 0; axis < 3; axis++) sampler.addressMode[axis] = cudaTextureAddressMode((variant + axis) % 4);
            for (int c = 0; c < 4; c++) sampler.borderColor[c] = 50 + c;
            sampler.filterMode = cudaTextureFilterMode(variant / 4 % 2);
            sampler.normalizedCoords = variant / 8 || geometry >= CUBE;
            cudaTextureObject_t t = texture_of(resource, sampler);
            scatter(sampler.normalizedCoords ? 4 : 8);
            run([=] __device__(Query &q) {
                switch (geometry) {
                case LINE: q.result = tex1D<float4>(t, q.x); break;
                case PLANE: q.result = tex2D<float4>(t, q.x, q.y); break;
                case VOLUME: q.result = tex3D<float4>(t, q.x, q.y, q.z); break;
                case LINES: q.result = tex1DLayered<float4>(t, q.x, q.layer); break;
                case PLANES: q.result = tex2DLayered<float4>(t, q.x, q.y, q.layer); break;
                case CUBE: q.result = texCubemap<float4>(t, q.x, q.y, q.z); break;
                case CUBES: q.result = texCubemapLayered<float4>(t, q.x, q.y, q.z, q.layer); break;
                }
            });
            for (int i = 0; i < COUNT; i++) expect(queries[i].result, reference(image, sampler, geometry, queries[i]), 1e-3);
            OK(cudaDestroyTextureObject(t));
        }
        OK(cudaFreeArray(resource.res.array.array));
    }
    report("geometries");
}

static void mipmaps() {
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {16, 4, 0}, 5));
    std::vector<Image> levels;
    for (int level = 0; level < 5; level++) {
        cudaArray_t array;
        Image &image = levels.emplace_back(16 >> level, 4 >> level, 0);
        OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        transfer(array, image.texels.data(), sizeof(float4), image.size);
    }
    for (int variant = 0; variant < 8; variant++) {
        bool by_gradient = variant & 2;
        int first = variant / 4;
        cudaTextureDesc sampler = {};
        sampler.normalizedCoords = 1, sampler.filterMode = cudaFilterModeLinear;
        sampler.mipmapFilterMode = cudaTextureFilterMode(variant & 1);
        sampler.mipmapLevelBias = 0.25, sampler.minMipmapLevelClamp = 0.125, sampler.maxMipmapLevelClamp = 99;
        cudaResourceViewDesc view = {cudaResViewFormatNone, 16, 4, 0, 1, 4};
        cudaTextureObject_t t = texture_of(resource, sampler, first ? &view : nullptr);
        scatter(1);
        for (int i = 0; i < COUNT; i++) {
            Query &q = queries[i];
            q.lod += fmod(q.lod + 2.25f, 1) == 0.5 ? 0.125 : 0;  // a tie would hang on the logarithm's last bit
            float length = exp2(q.lod + first);
            (i % 2 ? q.dx : q.dy) = {0.6f * length / 16, -0.8f * length / 4};
            (i % 2 ? q.dy : q.dx) = {length / 64, 0};
        }
        run([=] __device__(Query &q) {
            q.result = by_gradient ? tex2DGrad<float4>(t, q.x, q.y, {q.dx.x, q.dx.y}, {q.dy.x, q.dy.y})
                                   : tex2DLod<float4>(t, q.x, q.y, q.lod);
        });
        for (int i = 0; i < COUNT; i++) {
            double lod = std::clamp(queries[i].lod + 0.25 + first, 0.125 + first, 4.0);
            if (!(variant & 1)) lod = round(lod);
            Colour finer = reference(levels[floor(lod)], sampler, PLANE, queries[i]);
            Colour coarser = reference(levels[ceil(lod)], sampler, PLANE, queries[i]);
            expect(queries[i].result, mix(finer, coarser, lod - floor(lod)), 1e-3);
        }
    }
    report("mipmaps");
}

static void gather() {  // tld4
    Image image(5, 4, 0);
    cudaTextureDesc sampler = {};
    cudaTextureObject_t t = texture_of(upload(image, {5, 4, 0}, cudaArrayTextureGather), sampler);
    scatter(4);
    queries[0].x = 2.49805f;  // the guide's example, which rounds up to texels 2 and 3
    run([=] __device__(Query &q) { q.result = tex2Dgather<float4>(t, q.x, q.y, 2); });
    for (int n = 0; n < COUNT; n++) {
        int i = n ? floor(queries[n].x - 0.5 + 1. / 512) : 2, j = floor(queries[n].y - 0.5 + 1. / 512);
        auto at = [&](int x, int y) { return texel(image, sampler, 2, {x, y, 0})[2]; };
        expect(queries[n].result, {at(i, j + 1), at(i + 1, j + 1), at(i + 1, j), at(i, j)}, 0);
    }
    report("gather");
}

// CUDA C++ has no words for these.
static void offsets_and_comparison() {
    Image image(5, 4, 0);
    cudaTextureDesc sampler = {};
    sampler.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t t = texture_of(upload(image, {5, 4, 0}), sampler);
    scatter(4);
    run([=] __device__(Query &q) {
        asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {-2, 1}, 100.0;"
            : "=f"(q.result.x), "=f"(q.result.y), "=f"(q.result.z), "=f"(q.result.w) : "l"(t), "f"(q.x), "f"(q.y));
    });
    for (float4 &texel : image.texels) texel.x = 100 <= texel.x;
    for (Query *q = queries; q < queries + COUNT; q++)
        expect(q->result.x, reference(image, sampler, PLANE, {q->x - 2, q->y + 1})[0]);
    report("offsets_and_comparison");
}

// Each level holds its own number.
static void cubemap_gradients() {
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {16, 16, 6}, 5, cudaArrayCubemap));
    for (int level = 0; level < 5; level++) {
        cudaArray_t array;
        int size[] = {16 >> level, 16 >> level, 6};
        OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        transfer(array, std::vector<float>(16 * 16 * 6, level).data(), sizeof(float), size);
    }
    cudaTextureDesc sampler = {};
    sampler.normalizedCoords = 1, sampler.mipmapFilterMode = cudaFilterModeLinear, sampler.maxMipmapLevelClamp = 4;
    cudaTextureObject_t t = texture_of(resource, sampler);
    scatter(1);
    for (int i = 0; i < COUNT; i++) {
        (&queries[i].x)[i % 3] = i & 4 ? 2 : -2;
        queries[i].dx = {between(-9, 9) / 8.f, between(-9, 9) / 8.f, between(-9, 9) / 8.f};
    }
    run([=] __device__(Query &q) { q.result.x = texCubemapGrad<float>(t, q.x, q.y, q.z, q.dx, q.dy); });
    for (int i = 0; i < COUNT; i++) {
        const float *place = &queries[i].x, *change = &queries[i].dx.x;
        auto slope = [&](int axis) {
            auto at = [&](double step) { return 8 * (place[axis] + step * change[axis]) / (place[i % 3] + step * change[i % 3]); };
            return (at(1e-6) - at(0)) / 1e-6;
        };
        expect(queries[i].result.x, std::clamp(log2(hypot(slope((i + 1) % 3), slope((i + 2) % 3))), 0., 4.), 1. / 256);
    }
    report("cubemap_gradients");
}

// Each texel holds its own direction, so on an edge a seamless lookup points along the direction asked for.
static void seamless_cubemap() {
    Image image(4, 4, 6);
    for (int n = 0; n < 96; n++) {
        float s = n % 4 / 2.f - 0.75f, t = n / 4 % 4 / 2.f - 0.75f;
        const float4 faces[] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}};
        image.texels[n] = faces[n / 16];
    }
    cudaTextureDesc sampler = {};
    sampler.normalizedCoords = sampler.seamlessCubemap = 1, sampler.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t t = texture_of(upload(image, {4, 4, 6}, cudaArrayCubemap), sampler);
    for (int i = 0; i < COUNT; i++) {
        float *place = &queries[i].x;
        place[i % 3] = between(-3, 3) / 4.f, place[(i + 1) % 3] = i & 4 ? 1 : -1, place[(i + 2) % 3] = i & 8 ? 1 : -1;
    }
    run([=] __device__(Query &q) { q.result = texCubemap<float4>(t, q.x, q.y, q.z); });
    auto mean = [](float part) { return fabs(part) == 1 ? part * 0.875 : part; };
    for (Query *q = queries; q < queries + COUNT; q++) expect(q->result, {mean(q->x), mean(q->y), mean(q->z), 0}, 1e-6);
    report("seamless_cubemap");
}

static void fetch(cudaTextureObject_t t) {
    run([=] __device__(Query &q) { (int4 &)q.result = tex1Dfetch<int4>(t, int(threadIdx.x) - 2); });
}

template <class T> void format(cudaChannelFormatKind kind, double largest) {
    T *data;
    OK(cudaMallocManaged(&data, COUNT * 4 * sizeof(T)));
    for (int i = 0; i < COUNT * 4; i++) data[i] = kind == cudaChannelFormatKindFloat ? T(between(-999, 999) / 8.f) : T(generator() + 0u);
    if (largest) data[0] = T(-int(largest) - 1);
    for (int channels : {1, 2, 4})
        for (int mode = 0; mode < (largest == 255 ? 3 : largest ? 2 : 1); mode++) {
            int bits = 8 * sizeof(T), more = channels == 4 ? bits : 0;
            cudaResourceDesc resource = {cudaResourceTypeLinear};
            resource.res.linear = {data, cudaCreateChannelDesc(bits, channels > 1 ? bits : 0, more, more, kind), 90 * channels * sizeof(T)};
            cudaTextureDesc sampler = {};
            sampler.readMode = cudaTextureReadMode(mode > 0), sampler.sRGB = mode == 2;
            cudaTextureObject_t t = texture_of(resource, sampler);
            fetch(t);
            for (int i = -2; i < COUNT - 2; i++)
                for (int c = 0; c < channels; c++) {
                    double expected = i >= 0 && i < 90 ? double(data[i * channels + c]) : 0;
                    if (mode) expected = std::max(expected / largest, -1.0);
                    if (mode == 2 && c < 3) expected = expected <= 0.04045 ? expected / 12.92 : pow((expected + 0.055) / 1.055, 2.4);
                    float real = (&queries[i + 2].result.x)[c];
                    int whole;
                    memcpy(&whole, &real, 4);
                    if (mode || kind == cudaChannelFormatKindFloat) expect(real, float(expected));
                    else expect(kind == cudaChannelFormatKindSigned ? double(whole) : double(unsigned(whole)), expected);
                }
        }
}

static void formats() {
    format<unsigned char>(cudaChannelFormatKindUnsigned, 255), format<signed char>(cudaChannelFormatKindSigned, 127);
    format<unsigned short>(cudaChannelFormatKindUnsigned, 65535), format<short>(cudaChannelFormatKindSigned, 32767);
    format<unsigned>(cudaChannelFormatKindUnsigned, 0), format<int>(cudaChannelFormatKindSigned, 0);
    format<__half>(cudaChannelFormatKindFloat, 0), format<float>(cudaChannelFormatKindFloat, 0);
    report("formats");
}

static void pitched() {
    Image image(5, 3, 0);
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    auto &memory = resource.res.pitch2D = {nullptr, cudaCreateChannelDesc<float4>(), 5, 3};
    OK(cudaMallocPitch(&memory.devPtr, &memory.pitchInBytes, 80, 3));
    OK(cudaMemcpy2D(memory.devPtr, memory.pitchInBytes, image.texels.data(), 80, 80, 3, cudaMemcpyHostToDevice));
    cudaTextureDesc sampler = {};
    sampler.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t t = texture_of(resource, sampler);
    scatter(4);
    run([=] __device__(Query &q) { q.result.x = tex2D<float>(t, q.x, q.y); });
    for (int i = 0; i < COUNT; i++) expect(queries[i].result.x, reference(image, sampler, PLANE, queries[i])[0], 1e-3);
    report("pitched");
}

static void surfaces() {  // suld and sust
    for (bool layered : {false, true}) {
        Image image(4, 2, 2);
        cudaResourceDesc resource = upload(image, {4, 2, 2}, cudaArraySurfaceLoadStore | (layered ? cudaArrayLayered : 0));
        cudaSurfaceObject_t s;
        OK(cudaCreateSurfaceObject(&s, &resource));
        for (int i = 0; i < COUNT; i++) queries[i] = {i % 6 - 1.f, i / 6 % 4 - 1.f, 0, i / 24};
        run([=] __device__(Query &q) {
            int x = 16 * q.x, y = q.y, z = q.layer;
            q.dx = layered ? surf2DLayeredread<float4>(s, x, y, z, cudaBoundaryModeClamp) : surf3Dread<float4>(s, x, y, z, cudaBoundaryModeClamp);
            q.dy = layered ? surf2DLayeredread<float4>(s, x, y, z, cudaBoundaryModeZero) : surf3Dread<float4>(s, x, y, z, cudaBoundaryModeZero);
            __syncthreads();
            if (layered) surf2DLayeredwrite(float(threadIdx.x), s, x + 4, y, z, cudaBoundaryModeZero);
            else surf3Dwrite(float(threadIdx.x), s, x + 4, y, z, cudaBoundaryModeZero);
        });
        Image after = image;
        transfer(resource.res.array.array, after.texels.data(), sizeof(float4), image.size, false);
        cudaTextureDesc clamp = {}, zero = {{cudaAddressModeBorder, cudaAddressModeBorder, cudaAddressModeBorder}};
        for (int i = 0; i < COUNT; i++) {
            std::array<int, 3> at = {int(queries[i].x), int(queries[i].y), queries[i].layer};
            Colour expected = texel(image, zero, 3, at);
            expect(queries[i].dx, texel(image, clamp, 3, at), 0);
            expect(queries[i].dy, expected, 0);
            if (expected != Colour{}) expected[1] = i;
            expect(texel(after, zero, 3, at) == expected, true);
        }
    }
    report("surfaces");
}

// CUDA C++ has no functions for these.
static void reductions_and_queries() {
    int size[3] = {4, 3, 1}, texels[3][4] = {};
    cudaResourceDesc resource = array_of(cudaCreateChannelDesc<int>(), {4, 3, 0}, cudaArraySurfaceLoadStore);
    transfer(resource.res.array.array, texels, sizeof(int), size);
    cudaTextureDesc sampler = {};
    sampler.normalizedCoords = 1;
    cudaTextureObject_t t = texture_of(resource, sampler);
    cudaSurfaceObject_t s;
    OK(cudaCreateSurfaceObject(&s, &resource));
    run([=] __device__(Query &q) {
        asm volatile("sured.b.add.2d.u32.trap [%0, {4, 1}], %1;" ::"l"(s), "r"(threadIdx.x));
        asm volatile("sured.b.min.2d.s32.clamp [%0, {400, 2}], %1;" ::"l"(s), "r"(5 - threadIdx.x));
        asm volatile("sured.p.or.2d.b32.zero [%0, {%1, 0}], 6;" ::"l"(s), "r"(threadIdx.x + 2));
        unsigned answers[6];
        asm("txq.width.b32 %0, [%1];" : "=r"(answers[0]) : "l"(t));
        asm("txq.normalized_coords.b32 %0, [%1];" : "=r"(answers[1]) : "l"(t));
        asm("suq.height.b32 %0, [%1];" : "=r"(answers[2]) : "l"(s));
        asm("{ .reg .pred p; istypep.texref p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(answers[3]) : "l"(t));
        asm("{ .reg .pred p; istypep.texref p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(answers[4]) : "l"(s));
        asm("{ .reg .pred p; istypep.surfref p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(answers[5]) : "l"(s));
        q.dx = make_float4(answers[0], answers[1], answers[2], 0);
        q.dy = make_float4(answers[3], answers[4], answers[5], 0);
    });
    transfer(resource.res.array.array, texels, sizeof(int), size, false);
    int expected[3][4] = {{0, 0, 6, 6}, {0, COUNT * (COUNT - 1) / 2}, {0, 0, 0, 6 - COUNT}};
    expect(memcmp(texels, expected, sizeof texels), 0);
    expect(queries[0].dx, {4, 1, 3, 0}, 0);
    expect(queries[0].dy, {1, 0, 1, 0}, 0);
    report("reductions_and_queries");
}

int main() {
    OK(cudaMallocManaged(&queries, COUNT * sizeof *queries));
    geometries(), mipmaps(), gather(), offsets_and_comparison(), cubemap_gradients(), seamless_cubemap();
    formats(), pitched(), surfaces(), reductions_and_queries();
}

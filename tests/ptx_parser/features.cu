// Makes nvcc write as many kinds of syntax as it can.
#include <cassert>
#include <cstdio>
#include <cuda_fp16.h>
#include <mma.h>

__device__ int table[4] = {1, -2, 3, 4};
__device__ int *into_table = table + 2;
__managed__ float shared_with_host = 1.5f;
__constant__ double weights[2] = {0.25, -8.0};
struct __attribute__((packed)) Unaligned { char tag; int *pointer; };
__device__ Unaligned unaligned = {7, table};
extern __shared__ float tile[];

struct Shape { __device__ virtual float area(float) const = 0; };
struct Square : Shape { __device__ float area(float side) const override { return side * side; } };
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void __launch_bounds__(128, 2) calls(Shape **shapes, int *out) {
    *shapes = new Square;
    tile[threadIdx.x] = shapes[1]->area(weights[*out] + shared_with_host);
    assert(*into_table);
#pragma unroll 1
    for (int i = 0; i < *out; i++) printf("{ %d // %f\n", fibonacci(i) + *unaligned.pointer, tile[i]);
}

extern "C" __global__ void matrices(const half *in, float *out, half2 *pairs) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    load_matrix_sync(a, in, 16);
    load_matrix_sync(b, in, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
    pairs[0] = h2exp(__shfl_xor_sync(~0u, __hfma2(pairs[1], pairs[2], __lowhigh2highlow(pairs[3])), 1));
}

extern "C" __global__ void textures(cudaTextureObject_t texture, cudaSurfaceObject_t surface, unsigned *out) {
    surf2Dwrite(tex2D<float4>(texture, 0.5f, 1.5f).x + tex1Dfetch<float>(texture, *out), surface, 0, 1);
    asm("{ .reg .pred p; /* } */ setp.ne.u32 p, %0, (1 << 4); @!p bra DONE; // }\n"
        "vadd.u32.u32.u32 %0, %0.b1, %0.h0; DONE: }" : "+r"(*out));
}

// Each warp makes 64 by 32 results with ldmatrix and mma.sync, and each thread stores its own.
#include "tensor_tiles.h"

__device__ inline unsigned shared(const __half &element) { return __cvta_generic_to_shared(&element); }

MATMUL(mma_matmul) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, row = warp / 4 * 64, column = warp % 4 * 32;
    float sums[4][4][4] = {};
    for_each_step(a, b, k, [&](const Tile &a_tile, const Tile &b_tile, int step) {
        unsigned of_a[4], of_b[4][2];
#pragma unroll
        for (int j = 0; j < 4; j++)
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                         : "=r"(of_b[j][0]), "=r"(of_b[j][1])
                         : "r"(shared(b_tile[column + 8 * j + lane % 8][step + lane / 8 % 2 * 8])));
#pragma unroll
        for (int i = 0; i < 4; i++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(of_a[0]), "=r"(of_a[1]), "=r"(of_a[2]), "=r"(of_a[3])
                         : "r"(shared(a_tile[row + 16 * i + lane % 16][step + lane / 16 * 8])));
#pragma unroll
            for (int j = 0; j < 4; j++) {
                float *d = sums[i][j];
                asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                    "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(of_a[0]), "r"(of_a[1]), "r"(of_a[2]), "r"(of_a[3]), "r"(of_b[j][0]), "r"(of_b[j][1]));
            }
        }
    });
    c += (blockIdx.y * SIDE + row + lane / 4) * n + blockIdx.x * SIDE + column + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++) {
            *(float2 *)&c[16 * i * n + 8 * j] = make_float2(sums[i][j][0], sums[i][j][1]);
            *(float2 *)&c[(16 * i + 8) * n + 8 * j] = make_float2(sums[i][j][2], sums[i][j][3]);
        }
}

// Each warp makes 64 by 32 results with nvcuda::wmma.
#include <mma.h>

#include "tensor_tiles.h"

using namespace nvcuda;

MATMUL(wmma_matmul) {
    int warp = threadIdx.x / 32, row = warp / 4 * 64, column = warp % 4 * 32;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[4][2];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 2; j++) wmma::fill_fragment(sums[i][j], 0);
    for_each_step(a, b, k, [&](const Tile &a_tile, const Tile &b_tile, int step) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> of_a;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> of_b[2];
        for (int j = 0; j < 2; j++) wmma::load_matrix_sync(of_b[j], &b_tile[column + 16 * j][step], PITCH);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            wmma::load_matrix_sync(of_a, &a_tile[row + 16 * i][step], PITCH);
            for (int j = 0; j < 2; j++) wmma::mma_sync(sums[i][j], of_a, of_b[j], sums[i][j]);
        }
    });
    c += (blockIdx.y * SIDE + row) * n + blockIdx.x * SIDE + column;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 2; j++)
            wmma::store_matrix_sync(&c[16 * i * n + 16 * j], sums[i][j], n, wmma::mem_row_major);
}

// One product by mma.h and one by inline ldmatrix and mma, both through shared memory. The sums are exact.
#include <mma.h>

#include <cstdio>

using namespace nvcuda;

constexpr int M = 32, N = 32, K = 48;

struct Problem {
    __align__(32) half a[M][K], b[K][N];
    __align__(32) float d[M][N];
};

__device__ Problem &staged(const Problem *problem) {
    __shared__ Problem copy;
    for (int i = threadIdx.x; i < sizeof copy / sizeof(int); i += blockDim.x)
        ((int *)&copy)[i] = ((const int *)problem)[i];
    __syncthreads();
    return copy;
}

// In both kernels, each of four warps makes a tile of 16 by 16.
__global__ void by_wmma(Problem *problem, int stride) {
    Problem &shared = staged(problem);
    int row = threadIdx.x / 64 * 16, column = threadIdx.x / 32 % 2 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0);
#pragma unroll 1
    for (int k = 0; k < K; k += 16) {
        wmma::load_matrix_sync(a, &shared.a[row][k], K);
        wmma::load_matrix_sync(b, &shared.b[k][column], stride);
        wmma::mma_sync(sum, a, b, sum);
    }
    wmma::store_matrix_sync(&shared.d[row][column], sum, stride, wmma::mem_row_major);
    __syncthreads();
    for (int i = threadIdx.x; i < M * N; i += blockDim.x) problem->d[i / N][i % N] = shared.d[i / N][i % N];
}

__global__ void by_mma(Problem *problem, int) {
    Problem &shared = staged(problem);
    int row = threadIdx.x / 64 * 16, lane = threadIdx.x % 32;
    for (int part = 0; part < 2; part++) {
        int column = threadIdx.x / 32 % 2 * 16 + part * 8;
        float sum[4] = {};
        for (int k = 0; k < K; k += 16) {
            unsigned a[4], b[2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                         : "l"(&shared.a[row + lane % 16][k + lane / 16 * 8]));
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                         : "=r"(b[0]), "=r"(b[1])
                         : "r"((unsigned)__cvta_generic_to_shared(&shared.b[k + lane % 16][column])));
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
        }
        for (int i = 0; i < 4; i++) problem->d[row + lane / 4 + i / 2 * 8][column + lane % 4 * 2 + i % 2] = sum[i];
    }
}

static void check(const char *name, void (*kernel)(Problem *, int)) {
    static Problem host;
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++) host.a[i][k] = __float2half(rand() % 31 - 15);
        for (int j = 0; j < N; j++) host.b[k][j] = __float2half(rand() % 31 - 15);
    }
    Problem *device;
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, &host, sizeof host, cudaMemcpyHostToDevice);
    kernel<<<1, 128>>>(device, N);
    cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++) sum += __half2float(host.a[i][k]) * __half2float(host.b[k][j]);
            wrong += sum != host.d[i][j];
        }
    printf("%s: %d wrong\n", name, wrong);
}

int main() {
    check("wmma", by_wmma);
    check("mma", by_mma);
}

// Uses the runtime, a graph and cuBLAS. It declares cuBLAS itself, since the toolkit's wheels may lack it.

#include <cstdio>

extern "C" {
int cublasCreate_v2(void **handle);
int cublasSgemm_v2(void *handle, int, int, int m, int n, int k, const float *alpha, const float *a, int lda,
                   const float *b, int ldb, const float *beta, float *c, int ldc);
int cublasSasum_v2(void *handle, int n, const float *x, int incx, float *result);
__global__ void fill(float *values, float value) { values[blockIdx.x * blockDim.x + threadIdx.x] = value; }
}

int main() {
    float *a, *c, one = 1, zero = 0, sum = 0;
    cudaMalloc(&a, 64);
    cudaMalloc(&c, 64);
    for (int repeat = 0; repeat < 3; repeat++) fill<<<2, 8>>>(a, 1);
    fill<<<1, 2048>>>(a, 1);
    cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindFloat);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaLaunchConfig_t configuration = {dim3(2), dim3(8), 0, stream};
    cudaLaunchKernelEx(&configuration, fill, a, 2.0f);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);

    void *blas;
    cublasCreate_v2(&blas);
    cublasSgemm_v2(blas, 0, 1, 4, 4, 4, &one, a, 4, a, 4, &zero, c, 4);
    cublasSasum_v2(blas, 16, c, 1, &sum);
    cudaMemcpy(&one, c, 4, cudaMemcpyDeviceToHost);
    printf("%g %g\n", one, sum);
}

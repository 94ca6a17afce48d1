// One module and one library on every device. Each device takes the numbers from the one before it.
#include <cublas_v2.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    if (int status = call) printf("%s: %d\n", #call, status), exit(1)

constexpr int COUNT = 96;

__device__ int launches;

__global__ void reverse_warps(float *values) {
    values[threadIdx.x] = __shfl_xor_sync(~0u, values[threadIdx.x], 31);
    if (threadIdx.x == 0) launches++;
}

int main() {
    float start[COUNT], *previous = nullptr;
    for (int i = 0; i < COUNT; i++) start[i] = i;
    int devices;
    CHECK(cudaGetDeviceCount(&devices));
    for (int device = 0; device < devices; device++) {
        float *values, two = 2;
        CHECK(cudaSetDevice(device));
        CHECK(cudaMalloc(&values, sizeof start));
        if (previous) {
            CHECK(cudaMemcpyPeer(values, device, previous, device - 1, sizeof start));
        } else {
            CHECK(cudaMemcpy(values, start, sizeof start, cudaMemcpyHostToDevice));
        }
        reverse_warps<<<1, COUNT>>>(values);
        CHECK(cudaGetLastError());

        cublasHandle_t blas;
        CHECK(cublasCreate(&blas));
        CHECK(cublasSscal(blas, COUNT, &two, values, 1));
        CHECK(cublasDestroy(blas));

        cudaDeviceProp properties;
        float last;
        int own_launches;
        CHECK(cudaGetDeviceProperties(&properties, device));
        CHECK(cudaMemcpy(&last, values + COUNT - 1, sizeof last, cudaMemcpyDeviceToHost));
        CHECK(cudaMemcpyFromSymbol(&own_launches, launches, sizeof own_launches));
        printf("%s: %g after %d\n", properties.name, last, own_launches);
        previous = values;
    }
}

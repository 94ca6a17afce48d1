// Multiplies two matrices, and prints the library's release and the product.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static cublasHandle_t handle;

static void check(cublasStatus_t status) {
    if (!status) return;
    printf("%s\n", cublasGetStatusName(status));
    fflush(stdout);
    _Exit(1);
}

// As a C++ program's static object would, this runs after the handlers that the first call has registered.
static void finish(void) { check(cublasDestroy(handle)); }

int main(void) {
    atexit(finish);
    check(cublasCreate(&handle));
    float a[] = {1, 2, 3, 4}, product[4], one = 1, zero = 0, *memory;
    int version;
    if (cudaMalloc((void **)&memory, 2 * sizeof a)) return 1;
    check(cublasGetVersion(handle, &version));
    check(cublasSetMatrix(2, 2, sizeof *a, a, 2, memory, 2));
    check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &one, memory, 2, memory, 2, &zero, memory + 4, 2));
    check(cublasGetVector(4, sizeof *a, memory + 4, 1, product, 1));
    printf("%d: %g %g %g %g\n", version / 10000, product[0], product[1], product[2], product[3]);
}

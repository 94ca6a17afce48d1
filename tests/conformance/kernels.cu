// The kernels that the driver API's cases load.

#include <cassert>
#include <cstdio>

struct Link {
    Link *next;
    int value;
};

extern "C" {

__device__ int counter = 40;
__device__ int zeroed[1000];
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int managed_counter = 7;
__device__ int *into_zeroed = &zeroed[5];
__device__ Link last = {nullptr, 10}, middle = {&last, 20}, first = {&middle, 30};

__global__ void nothing() {}

__global__ void add(int *target, int amount) { *target += amount; }

__global__ void mix(char a, double b, short c, Link d, double *sum, char e) {
    *sum = a + b + c + d.value + e;
}

__global__ void visit(int *visits) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    visits[block * blockDim.x * blockDim.y * blockDim.z + thread] += 1;
}

__global__ void __launch_bounds__(64) bounded(int *target) { *target = 1; }

__global__ void swap_through_shared(int *values, int last) {
    __shared__ int fixed[64];
    extern __shared__ int sized_at_launch[];
    fixed[threadIdx.x] = values[threadIdx.x];
    sized_at_launch[last - threadIdx.x] = 100 * values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = fixed[63 - threadIdx.x] + sized_at_launch[last - 63 + threadIdx.x];
}

__global__ void bump_counters(int index) {
    counter += table[index];
    managed_counter += 1;
}

__global__ void read_counter(int *target) { *target = counter; }

__global__ void follow_pointers(int *target) {
    *into_zeroed = 55;
    *target = first.next->value + 100 * first.next->next->value;
}

__global__ void greet(int number) { printf("device %d %s %.2f\n", number, "text", number / 4.0); }

__global__ void require_positive(int number) { assert(number > 0); }

__global__ void trap_now() { __trap(); }
}

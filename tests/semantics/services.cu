// What a kernel gets from the driver: the heap, the stack, launch numbers, clocks and reserved shared memory.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>

#include <cstdio>

namespace cg = cooperative_groups;

constexpr int blocks = 6, threads = 64, heap_size = 1 << 20;
__managed__ unsigned long long answers[blocks * threads];
__device__ int *kept[blocks * threads];

__device__ int length_for(int thread) { return thread % 50 + 1; }

__global__ void allocate() {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < 3; round++) {
    free(kept[thread]);
    kept[thread] = (int *)malloc(length_for(thread) * sizeof(int));
    for (int i = 0; i < length_for(thread); i++) kept[thread][i] = thread;
  }
}

__global__ void check_and_free() {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  answers[thread] = (size_t)kept[thread] % 16;
  for (int i = 0; i < length_for(thread); i++) answers[thread] += kept[thread][i] != thread;
  free(kept[thread]);
}

__global__ void exhaust() {
  char *most = new char[heap_size - 64];
  answers[0] = most != nullptr;
  answers[1] = malloc(64) != nullptr;
  answers[2] = malloc(~size_t(0) - 8) != nullptr;
  delete[] most;
  answers[3] = malloc(64) != nullptr;
}

__device__ __noinline__ unsigned depth_of(unsigned n) { return n ? depth_of(n - 1) * 3 % 1000003 + 1 : 0; }
__global__ void recurse(unsigned n) { answers[0] = depth_of(n); }

__global__ void read_registers(int slot) {
  unsigned long long before, after;
  asm volatile("mov.u64 %0, %%gridid;" : "=l"(answers[slot]));
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(before));
  for (long long start = clock64(); clock64() - start < 1000000;) __nanosleep(100);
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(after));
  answers[slot + 2] = after > before;
}

__global__ void cooperate() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ unsigned long long sums[2];
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, block.size());
  block.sync();
  auto tile = cg::tiled_partition<64>(block);
  sums[tile.meta_group_rank()] = cg::reduce(tile, threadIdx.x, cg::plus<unsigned>());
  barrier.arrive_and_wait();
  answers[threadIdx.x] = sums[1 - tile.meta_group_rank()];
}

void report(const char *name, int first, int count) {
  printf("%s: %s", name, cudaGetErrorName(cudaDeviceSynchronize()));
  for (int i = first; i < first + count; i++) printf(" %llu", answers[i]);
  printf("\n");
}

int main() {
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, heap_size);
  allocate<<<blocks, threads>>>();
  check_and_free<<<blocks, threads>>>();
  cudaDeviceSynchronize();
  for (int i = 1; i < blocks * threads; i++) answers[0] += answers[i];
  report("overlaps", 0, 1);
  exhaust<<<1, 1>>>();
  report("exhaust", 0, 4);

  read_registers<<<1, 1>>>(0);
  read_registers<<<1, 1>>>(1);
  cudaDeviceSynchronize();
  answers[1] -= answers[0];
  report("registers", 1, 3);
  cooperate<<<1, 128>>>();
  report("cooperate", 63, 2);

  recurse<<<1, 1>>>(3);
  report("shallow", 0, 1);
  cudaDeviceSetLimit(cudaLimitStackSize, 24 << 10);
  recurse<<<1, 1>>>(1500);
  report("deep", 0, 1);
}

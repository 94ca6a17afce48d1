// Comes before every kernel. It gives HIP the CUDA spellings that it lacks, as a port by hand would.
#define KERNEL extern "C" __global__ void

#ifdef __HIP__
// A width of 32 keeps the source's meaning where a wave has 64 lanes.
#define __shfl_sync(mask, value, lane) __shfl(value, lane, 32)
#define __shfl_up_sync(mask, value, delta) __shfl_up(value, delta, 32)
#define __shfl_down_sync(mask, value, delta) __shfl_down(value, delta, 32)
#define __shfl_xor_sync(mask, value, bits) __shfl_xor(value, bits, 32)
#define __ballot_sync(mask, vote) ((unsigned)(__ballot(vote) >> (warpSize == 64 ? __lane_id() & 32 : 0)))

__device__ inline int __dp4a(int a, int b, int sum) {
#if __has_builtin(__builtin_amdgcn_sudot4)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif __has_builtin(__builtin_amdgcn_sdot4)
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
    for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
#endif
}
#else
#include <cuda_fp16.h>
#endif

#define ALL_LANES 0xffffffffu

__device__ inline float warp_sum(float value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(ALL_LANES, value, offset);
    return value;
}

__device__ inline float warp_max(float value) {
    for (int offset = 16; offset > 0; offset /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, offset));
    return value;
}

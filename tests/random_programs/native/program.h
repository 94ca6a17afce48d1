// What every random program starts with, whether nvcc compiles it or the host's compiler.
#include "layout.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define FLUSHING(name, mode) \
    __device__ inline float add_##name##_ftz(float a, float b) { \
        asm("add." mode ".ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
        return a; \
    } \
    __device__ inline float mul_##name##_ftz(float a, float b) { \
        asm("mul." mode ".ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
        return a; \
    } \
    __device__ inline float fma_##name##_ftz(float a, float b, float c) { \
        asm("fma." mode ".ftz.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c)); \
        return a; \
    }
FLUSHING(rn, "rn") FLUSHING(rz, "rz") FLUSHING(ru, "rp") FLUSHING(rd, "rm")
#else
#define KERNEL extern "C" void
#include "host.h"
#endif

#define PARAMETERS const u32 *in, u32 *out, u32 t, u32 u, u32 *p, u32 a, u32 b, u32 h, u32 depth
#define MIX(value) h = h * 0x9E3779B1 + u32(value)
#define KEEP asm volatile("")

#define integer(index) in[(index) & 31]
#define single(index) ((const float *)in)[32 + ((index) & 31)]
#define wide(index) ((const double *)in)[32 + ((index) & 31)]

__shared__ u32 slots[MOST_THREADS];

__device__ inline void finish(u32 *own, u32 h) { *own = h; }

// CUDA does not say which NaN an operation gives.
__device__ inline u32 bits(float x) { return x == x ? __float_as_uint(x) : 1; }

__device__ inline u32 bits(double x) {
    unsigned long long word = __double_as_longlong(x);
    return x == x ? u32(word) + 3 * u32(word >> 32) : 1;
}

// The targets of indirect calls. A call may reach any function whose address its module takes, so programs
// that share a module share these.
__device__ u32 straight_step(u32 h, u32 a) { return h * 5 + a; }

__device__ u32 branching_step(u32 h, u32 a) {
    if (a & 8) return h + 1;
    KEEP;
    return h ^ a;
}

__device__ u32 looping_step(u32 h, u32 a) {
#pragma unroll 1
    for (a &= 3; a; a--) MIX(a);
    return h;
}

__device__ u32 (*steps[])(u32, u32) = {straight_step, branching_step, looping_step};

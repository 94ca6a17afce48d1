// The part of CUDA C++ that random programs use, for the host's compiler. host.cpp defines it.
#pragma once

#include "layout.h"

#define __device__
#define __shared__ static
#define __noinline__
#define __forceinline__

extern Dimensions threadIdx, blockIdx;

void __syncthreads();
int __syncthreads_count(int holds), __syncthreads_and(int holds), __syncthreads_or(int holds);

u32 __ballot_sync(u32 members, int holds);
int __any_sync(u32 members, int holds), __all_sync(u32 members, int holds);
u32 __shfl_sync(u32 members, u32 value, u32 lane, u32 width);
u32 __shfl_up_sync(u32 members, u32 value, u32 step, u32 width);
u32 __shfl_down_sync(u32 members, u32 value, u32 step, u32 width);
u32 __shfl_xor_sync(u32 members, u32 value, u32 step, u32 width);

// One thread runs at a time.
inline void atomicAdd(u32 *word, u32 value) { *word += value; }
inline void atomicSub(u32 *word, u32 value) { *word -= value; }
inline void atomicXor(u32 *word, u32 value) { *word ^= value; }
inline void atomicMax(u32 *word, u32 value) { *word = *word > value ? *word : value; }

inline u32 min(u32 a, u32 b) { return a < b ? a : b; }
inline u32 __umulhi(u32 a, u32 b) { return 1ull * a * b >> 32; }
#define __popc __builtin_popcount
#define __float_as_uint(x) __builtin_bit_cast(u32, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
extern "C" float fabsf(float) noexcept;
extern "C" double fabs(double) noexcept;

// Each row is a result type, a name, parameters, and the value under the rounding mode `r`.
#define ROUNDED_OPERATIONS(ROW, r) \
    ROW(r, float, __fadd_##r, (float a, float b), a + b) \
    ROW(r, float, __fmul_##r, (float a, float b), a * b) \
    ROW(r, float, __fmaf_##r, (float a, float b, float c), std::fma(a, b, c)) \
    ROW(r, float, __fdiv_##r, (float a, float b), a / b) \
    ROW(r, float, __fsqrt_##r, (float a), std::sqrt(a)) \
    ROW(r, float, add_##r##_ftz, (float a, float b), flush(flush(a) + flush(b))) \
    ROW(r, float, mul_##r##_ftz, (float a, float b), flush(flush(a) * flush(b))) \
    ROW(r, float, fma_##r##_ftz, (float a, float b, float c), flush(std::fma(flush(a), flush(b), flush(c)))) \
    ROW(r, float, __uint2float_##r, (u32 a), float(a)) \
    ROW(r, float, __double2float_##r, (double a), float(a)) \
    ROW(r, double, __dadd_##r, (double a, double b), a + b) \
    ROW(r, double, __dmul_##r, (double a, double b), a * b) \
    ROW(r, double, __fma_##r, (double a, double b, double c), std::fma(a, b, c)) \
    ROW(r, double, __ddiv_##r, (double a, double b), a / b) \
    ROW(r, double, __dsqrt_##r, (double a), std::sqrt(a))
#define IN_EVERY_MODE(ROW) \
    ROUNDED_OPERATIONS(ROW, rn) ROUNDED_OPERATIONS(ROW, rz) ROUNDED_OPERATIONS(ROW, ru) ROUNDED_OPERATIONS(ROW, rd)

#define DECLARE(r, Result, name, parameters, value) Result name parameters;
IN_EVERY_MODE(DECLARE)

// The kernels of test_kernels.py and test_runtime.py.

KERNEL positions(u32 *out) {
    u32 x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = x | y << 8 | z << 16;
}

KERNEL multiply(f32 *c, const f32 *a, const f32 *b, u64 n) {
    __shared__ f32 left[16][16], right[16][16];
    u32 x = threadIdx.x, y = threadIdx.y, column = INDEX, row = blockIdx.y * 16 + y;
    f32 sum = 0;
    for (u32 start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL reduce(i64 *total, const i32 *in) {
    extern __shared__ i64 partial[];
    const u32 wave_size = 32;  // even in a wave of 64, gfx11 shuffles only within each half
    i64 sum = in[INDEX];
    for (u32 step = 1; step < wave_size; step *= 2) sum += __shfl_xor(sum, step, wave_size);
    if (threadIdx.x % wave_size == 0) partial[threadIdx.x / wave_size] = sum;
    __syncthreads();
    if (threadIdx.x) return;
    for (u32 wave = 1; wave < blockDim.x / wave_size; wave++) sum += partial[wave];
    atomicAdd((unsigned long long *)total, sum);
}

KERNEL collatz(u32 *steps) {
    u32 count = 0;
    for (u64 n = INDEX + 1; n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[INDEX] = count;
}

template <class T>
__device__ __forceinline__ void update(T *cells, T value) {
    __atomic_fetch_add(&cells[0], value, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&cells[1], value, __ATOMIC_RELAXED);
    __atomic_fetch_min(&cells[2], value, __ATOMIC_RELAXED);
    __atomic_fetch_max(&cells[3], value, __ATOMIC_RELAXED);
    __atomic_fetch_and(&cells[4], value | 0x55, __ATOMIC_RELAXED);
    __atomic_fetch_or(&cells[5], value & 0x55, __ATOMIC_RELAXED);
    __atomic_fetch_xor(&cells[6], value, __ATOMIC_RELAXED);
    __atomic_fetch_add(&cells[7], __atomic_exchange_n(&cells[8], value, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    T seen = cells[9];
    while (!__atomic_compare_exchange_n(&cells[9], &seen, seen + value, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
}

template <class T>
__device__ __noinline__ void update_through_flat(T *cells, T value) {
    update(cells, value);
}

// The same updates on global memory and on LDS, each directly and through flat addresses.
template <class T>
__device__ void update_everywhere(T *cells, const T *values) {
    __shared__ T local[20];
    if (threadIdx.x < 20) local[threadIdx.x] = cells[threadIdx.x + 20];
    __syncthreads();
    update(cells, values[INDEX]);
    update_through_flat(cells + 10, values[INDEX]);
    update(local, values[INDEX]);
    update_through_flat(local + 10, values[INDEX]);
    __syncthreads();
    if (threadIdx.x < 20) cells[threadIdx.x + 20] = local[threadIdx.x];
}

KERNEL atomics_i32(i32 *cells, const i32 *values) { update_everywhere(cells, values); }
KERNEL atomics_u32(u32 *cells, const u32 *values) { update_everywhere(cells, values); }
KERNEL atomics_i64(i64 *cells, const i64 *values) { update_everywhere(cells, values); }
KERNEL atomics_u64(u64 *cells, const u64 *values) { update_everywhere(cells, values); }

KERNEL other_atomics(f32 *floats, u32 *counters) {
    __shared__ f32 sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, 0.5f);
    __syncthreads();
    f32 value = INDEX - 7.0f;
#if defined __GFX10__ || defined __gfx908__
    if (threadIdx.x == 0) atomicAdd(&floats[0], sum);
#else
    if (threadIdx.x == 0) __builtin_amdgcn_global_atomic_fadd_f32(&floats[0], sum);
#endif
#ifdef __GFX9__
    atomicMin(&floats[1], value);
    atomicMax(&floats[2], value);
#else
    asm volatile(
        "global_atomic_fmin %0, %1, off offset:4\n"
        "global_atomic_fmax %0, %1, off offset:8" ::"v"(floats),
        "v"(value)
        : "memory");
#endif
    atomicInc(&counters[0], 999);
    atomicDec(&counters[1], 999);
}

typedef i16 Pair __attribute__((ext_vector_type(2)));
typedef u32 Triple __attribute__((ext_vector_type(3)));

__device__ __forceinline__ void widen(u32 *out, const i8 *bytes) {
    out[0] = __builtin_bit_cast(u32, (Pair){bytes[1], (u8)bytes[2]});
    out[1] = __builtin_bit_cast(u32, (Pair){(u8)bytes[3], bytes[0]});
    out[2] = __builtin_bit_cast(u32, (Pair){((const i16 *)bytes)[5], ((const i16 *)bytes)[3]});
    Triple words = *(const Triple *)(bytes + 16);
    out[3] = words.x ^ words.y ^ words.z;
}

__device__ __noinline__ void widen_through_flat(u32 *out, const i8 *bytes) { widen(out, bytes); }

// Reads each lane's 32 bytes in global memory, LDS and scratch, each directly and through flat addresses.
KERNEL narrow_loads(u32 (*out)[6][4], const uint4 (*in)[2], u64 zero) {
    __shared__ uint4 shared[64][2];
    uint4 local[8][2];
    for (int i = 0; i < 2; i++) shared[threadIdx.x][i] = local[zero][i] = in[INDEX][i];
    asm volatile("" ::: "memory");
    const i8 *global_bytes = (const i8 *)in[INDEX + zero],
             *shared_bytes = (const i8 *)shared[threadIdx.x + zero];
    const i8 *local_bytes = (const i8 *)local[zero * threadIdx.x];
    widen(out[INDEX][0], global_bytes);
    widen(out[INDEX][1], shared_bytes);
    widen(out[INDEX][2], local_bytes);
    widen_through_flat(out[INDEX][3], global_bytes);
    widen_through_flat(out[INDEX][4], shared_bytes);
    widen_through_flat(out[INDEX][5], local_bytes);
}

__device__ __noinline__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ u32 square(u32 n) { return n * n; }
__device__ u32 (*functions[])(u32) = {fibonacci, square};
__device__ u32 bias = 1;
__device__ u32 *bias_pointer = &bias;

KERNEL call(u32 *out) { out[INDEX] = functions[INDEX % 2](INDEX % 11) + *bias_pointer; }

// Each wave waits for the one after it, in the group through LDS and between groups through global memory.
KERNEL relay(volatile u32 *groups_done) {
    __shared__ volatile u32 waves_done;
    u32 wave_size = __builtin_amdgcn_wavefrontsize(),
        later_waves = (blockDim.x - 1 - threadIdx.x) / wave_size;
    if (threadIdx.x == 0) waves_done = 0;
    __syncthreads();
    while (waves_done != later_waves) {
    }
    if (threadIdx.x % wave_size == 0) waves_done = later_waves + 1;
    if (threadIdx.x) return;
    while (*groups_done != gridDim.x - 1 - blockIdx.x) {
    }
    *groups_done = gridDim.x - blockIdx.x;
}

KERNEL rotate_across_grid(u32 *values) {
    u32 next = values[(INDEX + blockDim.x) % (gridDim.x * blockDim.x)];
    __ockl_grid_sync();
    values[INDEX] = next;
}

KERNEL clocks(u64 *out) {
    out[0] = wall_clock64();
    u64 cycles = __builtin_readcyclecounter();
    while (wall_clock64() < out[0] + 100 || __builtin_readcyclecounter() == cycles)
        __builtin_amdgcn_s_sleep(1);
    out[1] = wall_clock64();
}

KERNEL await_flag(volatile u32 *flag, u32 *out) {
    while (!*flag) __builtin_amdgcn_s_sleep(1);
    *out = *flag;
}

KERNEL store(volatile u32 *place, u64 value) { *place = value; }
KERNEL add(u32 *values, u64 amount) { values[INDEX] += amount; }
KERNEL greet() { printf("lane %d says %s\n", (int)threadIdx.x, "hello"); }

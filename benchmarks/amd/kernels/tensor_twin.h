// The product by AMD's builtins. A wave of 32 makes 64 by 32 results, and a wave of 64 makes 64 by 64.
// B is the unit's first factor, so that a lane's results are neighbours in a row of C and are stored whole.
#if defined(__GFX9__)
constexpr int WAVE = 64, TERMS = 4, SUMS = 4;
#elif defined(__GFX12__)
constexpr int WAVE = 32, TERMS = 8, SUMS = 8;
#else
constexpr int WAVE = 32, TERMS = 16, SUMS = 8;
#endif

typedef _Float16 Terms __attribute__((ext_vector_type(TERMS), aligned(TERMS < 8 ? 8 : 16)));
typedef float Sums __attribute__((ext_vector_type(SUMS), aligned(16)));

// `lines` are 16 columns of B.
__device__ inline Sums product(const __half (*lines)[PITCH], int step, Terms of_a, Sums sums) {
    int lane = threadIdx.x % WAVE;
    auto line = [&](int index) { return *(const Terms *)&lines[index][step + lane / 16 * TERMS % 16]; };
#if defined(__GFX9__)
    return __builtin_amdgcn_mfma_f32_16x16x16f16(line(lane % 16), of_a, sums, 0, 0, 0);
#elif defined(__GFX12__)
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(line(lane % 16), of_a, sums);
#elif defined(__GFX11__)  // whose odd rows of results go to the upper lanes
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(line(lane % 2 * 8 + lane % 16 / 2), of_a, sums);
#else  // no matrix unit
    for (int i = 0; i < SUMS; i++) {
        Terms of_b = line(lane / 16 * SUMS + i);
#if __has_builtin(__builtin_amdgcn_fdot2)
        for (int t = 0; t < TERMS; t += 2)
            sums[i] = __builtin_amdgcn_fdot2({of_a[t], of_a[t + 1]}, {of_b[t], of_b[t + 1]}, sums[i], false);
#else
        for (int t = 0; t < TERMS; t++) sums[i] += (float)of_a[t] * (float)of_b[t];
#endif
    }
    return sums;
#endif
}

__device__ inline void twin(float *c, const __half *a, const __half *b, int n, int k) {
    constexpr int ACROSS = WAVE / 16;
    int wave = threadIdx.x / WAVE, lane = threadIdx.x % WAVE;
    int row = wave / (SIDE / WAVE) * 64 + lane % 16, column = wave % (SIDE / WAVE) * WAVE;
    Sums sums[4][ACROSS] = {};
    for_each_step(a, b, k, [&](const Tile &a_tile, const Tile &b_tile, int step) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Terms of_a = *(const Terms *)&a_tile[row + 16 * i][step + lane / 16 * TERMS % 16];
#pragma unroll
            for (int j = 0; j < ACROSS; j++) sums[i][j] = product(&b_tile[column + 16 * j], step, of_a, sums[i][j]);
        }
    });
    c += (blockIdx.y * SIDE + row) * n + blockIdx.x * SIDE + column + lane / 16 * SUMS;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++) *(Sums *)&c[16 * i * n + 16 * j] = sums[i][j];
}

// Kernels whose length follows SCALE: about 1,000 PTX instructions for each unit.

template <int count, typename Step> __device__ __forceinline__ void repeat(int first, Step step) {
    if constexpr (count == 1) {
        step(first);
    } else {
        repeat<count / 2>(first, step);
        repeat<count - count / 2>(first + count / 2, step);
    }
}

// One basic block of loads, arithmetic and stores.
extern "C" __global__ void straight(const float *in, float *out) {
    in += threadIdx.x, out += threadIdx.x;
    float a = in[0], b = in[1];
    repeat<140 * SCALE>(0, [&](int i) {
        float x = in[128 * i];
        a = a * x + b;
        b = fmaxf(b * 0.5f + i, a) - x;
        out[128 * i] = a + b;
    });
}

// Branches on which the threads of a warp disagree.
extern "C" __global__ void branches(const int *in, int *out) {
    in += threadIdx.x, out += threadIdx.x;
    int sum = 0;
    repeat<140 * SCALE>(0, [&](int i) {
        int x = in[128 * i];
        if (x > sum) {
            out[128 * i] = sum ^ i;
            sum += x * in[128 * i + 1];
        }
    });
    out[0] = sum;
}

// Loops over tiles in shared memory, with barriers.
extern "C" __global__ void loops(const float *in, float *out, int tiles) {
    __shared__ float tile[256];
    float sum = 0;
    repeat<40 * SCALE>(0, [&](int i) {
#pragma unroll 1
        for (int t = 0; t < tiles + i; t++) {
            tile[threadIdx.x] = in[128 * (t + i) + threadIdx.x] + sum;
            __syncthreads();
            sum += tile[threadIdx.x ^ 1] * tile[i % 128];
            __syncthreads();
        }
    });
    out[threadIdx.x] = sum;
}

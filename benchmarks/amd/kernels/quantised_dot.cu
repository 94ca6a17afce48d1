// A matrix of 4-bit weights times a vector of 8-bit values, in groups of 32 with a scale each.
// A warp to a row.
struct Weights {
    __half scale;
    unsigned short nibbles[8];  // a byte has weight i in its low half, and weight i + 16 in its high half
};

struct Values {
    __half2 scale_and_sum;
    int bytes[8];
};

KERNEL quantised_dot(float *__restrict__ out, const Weights *__restrict__ matrix,
                     const Values *__restrict__ vector, int groups) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int group = threadIdx.x; group < groups; group += 32) {
        const Weights *w = &matrix[row * groups + group];
        const Values *x = &vector[group];
        int dot = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int packed = w->nibbles[2 * i] | w->nibbles[2 * i + 1] << 16;
            dot = __dp4a(packed & 0x0f0f0f0f, x->bytes[i], dot);
            dot = __dp4a(packed >> 4 & 0x0f0f0f0f, x->bytes[i + 4], dot);
        }
        float2 scale_and_sum = __half22float2(x->scale_and_sum);
        sum += __half2float(w->scale) * (dot * scale_and_sum.x - 8 * scale_and_sum.y);
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) out[row] = sum;
}

// A causal filter along time, with its own taps for each channel, and a gate. Two channels at a time.
#define TAPS 4

KERNEL half2_filter(__half2 *out, const __half2 *in, const __half2 *taps, const __half2 *gate, int steps,
                    int pairs) {
    int pair = blockIdx.x * blockDim.x + threadIdx.x;
    if (pair >= pairs) return;
    __half2 weights[TAPS], recent[TAPS];
    for (int j = 0; j < TAPS; j++) {
        weights[j] = taps[j * pairs + pair];
        recent[j] = __float2half2_rn(0);
    }
    for (int step = 0; step < steps; step++) {
        int i = step * pairs + pair;
        for (int j = TAPS - 1; j > 0; j--) recent[j] = recent[j - 1];
        recent[0] = in[i];
        __half2 sum = __hmul2(weights[0], recent[0]);
        for (int j = 1; j < TAPS; j++) sum = __hfma2(weights[j], recent[j], sum);
        out[i] = __hadd2(__hmul2(sum, gate[i]), recent[0]);
    }
}

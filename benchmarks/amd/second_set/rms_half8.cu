// Eight halves at a time, through a 16-byte load.
KERNEL rms_half8(uint4 *out, const uint4 *in, int packs) {
    float squares = 0;
    for (int i = threadIdx.x; i < packs; i += 32) {
        uint4 pack = in[blockIdx.x * packs + i];
        for (int j = 0; j < 8; j++) {
            float x = __half2float(((__half *)&pack)[j]);
            squares += x * x;
        }
    }
    float scale = rsqrtf(warp_sum(squares) / (8 * packs));
    for (int i = threadIdx.x; i < packs; i += 32) {
        uint4 pack = in[blockIdx.x * packs + i];
        __half *halves = (__half *)&pack;
        for (int j = 0; j < 8; j++) halves[j] = __float2half(__half2float(halves[j]) * scale);
        out[blockIdx.x * packs + i] = pack;
    }
}

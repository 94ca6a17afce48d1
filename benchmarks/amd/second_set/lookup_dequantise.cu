__device__ const signed char LEVELS[16] = {-120, -99, -80, -63, -48, -35, -24, -15,
                                           0, 9, 20, 33, 48, 65, 84, 105};

KERNEL lookup_dequantise(__half *out, const unsigned char *codes, const float *scales) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 0; j < 4; j++) {
        unsigned char code = codes[4 * i + j];
        out[8 * i + j] = __float2half(scales[i / 4] * LEVELS[code & 15]);
        out[8 * i + j + 4] = __float2half(scales[i / 4] * LEVELS[code >> 4]);
    }
}

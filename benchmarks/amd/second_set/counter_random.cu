// Ten rounds of wide multiplications, in the manner of counter-based generators.
KERNEL counter_random(uint2 *out, int seed) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, left = i, right = 0, key = seed;
    for (int round = 0; round < 10; round++) {
        unsigned high = __umulhi(left, 0xD256D193u), low = left * 0xD256D193u;
        left = high ^ key ^ right;
        right = low << 7 | low >> 25;
        key += 0x9E3779B9u;
    }
    out[i] = make_uint2(left, right);
}

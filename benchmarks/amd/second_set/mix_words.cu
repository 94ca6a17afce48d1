// Additions, rotations and exclusive ors of 64 bits, as hashes have them.
KERNEL mix_words(unsigned long long *state, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long a = state[i], b = ~a;
    for (int round = 0; round < rounds; round++) {
        a += b;
        b = (b << 13 | b >> 51) ^ a;
        a = (a << 32 | a >> 32) + (b & ~a);
    }
    state[i] = a ^ b;
}

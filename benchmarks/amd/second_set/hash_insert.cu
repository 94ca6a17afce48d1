KERNEL hash_insert(unsigned long long *table, const unsigned long long *keys, int mask) {
    unsigned long long key = keys[blockIdx.x * blockDim.x + threadIdx.x], hash = key * 0x9E3779B97F4A7C15ull;
    for (unsigned slot = (hash ^ hash >> 31) & mask; atomicCAS(&table[slot], 0ull, key) != 0;)
        slot = (slot + 1) & mask;
}

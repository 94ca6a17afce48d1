KERNEL edit_distance(int *out, const char *words, const char *wanted, int length) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    short row[33];
    for (int b = 0; b <= length; b++) row[b] = b;
    for (int a = 0; a < length; a++) {
        short corner = row[0]++;
        for (int b = 0; b < length; b++) {
            short cost = min(min(row[b], row[b + 1]) + 1, corner + (words[i * length + a] != wanted[b]));
            corner = row[b + 1];
            row[b + 1] = cost;
        }
    }
    out[i] = row[length];
}

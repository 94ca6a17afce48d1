// Each thread keeps its eight smallest distances in order, in an array that it indexes at run time.
KERNEL nearest(float *out, const float3 *points, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float3 self = points[i];
    float best[8];
    for (int k = 0; k < 8; k++) best[k] = 3e38f;
    for (int j = 0; j < n; j++) {
        float dx = points[j].x - self.x, dy = points[j].y - self.y, dz = points[j].z - self.z;
        float distance = dx * dx + dy * dy + dz * dz;
        if (distance >= best[7]) continue;
        int k = 7;
        for (; k > 0 && best[k - 1] > distance; k--) best[k] = best[k - 1];
        best[k] = distance;
    }
    out[i] = best[7];
}

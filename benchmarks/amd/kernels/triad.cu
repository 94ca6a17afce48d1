// Four floats at a time, in a loop that strides by the grid.
KERNEL triad(float4 *__restrict__ out, const float4 *__restrict__ a, const float4 *__restrict__ b,
             float scale, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        float4 x = a[i], y = b[i];
        out[i] = make_float4(x.x + scale * y.x, x.y + scale * y.y, x.z + scale * y.z, x.w + scale * y.w);
    }
}

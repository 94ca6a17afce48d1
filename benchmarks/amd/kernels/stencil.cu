// A step of heat diffusion. Each thread walks up one column of the volume.
KERNEL stencil(float *__restrict__ out, const float *__restrict__ in, int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1) return;
    int plane = nx * ny;
    for (int z = 1; z < nz - 1; z++) {
        int i = z * plane + y * nx + x;
        float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
        out[i] = 0.4f * in[i] + 0.1f * around;
    }
}

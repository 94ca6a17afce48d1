#define TILE 128

struct __align__(16) Body {
    double x, y, z, mass;
};

KERNEL nbody_f64(double *pulls, const Body *bodies, int n) {
    __shared__ Body tile[TILE];
    int i = blockIdx.x * TILE + threadIdx.x;
    Body self = bodies[i];
    double x = 0, y = 0, z = 0;
    for (int start = 0; start < n; start += TILE) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < TILE; j++) {
            double dx = tile[j].x - self.x, dy = tile[j].y - self.y, dz = tile[j].z - self.z;
            double squared = dx * dx + dy * dy + dz * dz + 0.01;
            double pull = tile[j].mass / (squared * sqrt(squared));
            x += pull * dx;
            y += pull * dy;
            z += pull * dz;
        }
        __syncthreads();
    }
    pulls[3 * i] = x;
    pulls[3 * i + 1] = y;
    pulls[3 * i + 2] = z;
}

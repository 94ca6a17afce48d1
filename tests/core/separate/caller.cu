extern __device__ int offset;
__device__ int scaled(int number);

static __device__ int own = 1;

extern "C" __global__ void compute(int *target) { *target = scaled(5) + offset + own; }

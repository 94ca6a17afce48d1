__device__ int offset = 700;
__constant__ int factor = 10;

static __device__ int own = 2000;

__device__ int scaled(int number) { return number * factor + own; }

// The kernels of a first course in CUDA, each checked against the host.

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    printf("%s\n", cudaGetErrorName(error));
    exit(1);
}

// Host and device copies of an array.
template <class T> struct Array {
    T *host, *device;
    size_t size;

    template <class Initial> Array(int count, Initial initial) : host(new T[count]), size(count * sizeof(T)) {
        for (int i = 0; i < count; i++) host[i] = initial(i);
        check(cudaMalloc(&device, size));
        check(cudaMemcpy(device, host, size, cudaMemcpyHostToDevice));
    }
    explicit Array(int count) : Array(count, [](int) { return 0; }) {}
    ~Array() {
        check(cudaFree(device));
        delete[] host;
    }
    T *fetch() {
        check(cudaGetLastError());
        check(cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost));
        return host;
    }
};

static int scrambled(int i) { return (i * 2654435761u) >> 20; }

__global__ void add_vectors(const float *a, const float *b, float *sum, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sum[i] = a[i] + b[i];
}

static int vector_add() {
    const int count = 5003;
    Array<float> a(count, [](int i) { return i / 3.0f; }), b(count, scrambled), sum(count);
    add_vectors<<<(count + 255) / 256, 256>>>(a.device, b.device, sum.device, count);
    float *result = sum.fetch();
    int wrong = 0;
    for (int i = 0; i < count; i++) wrong += result[i] != a.host[i] + b.host[i];
    return wrong;
}

constexpr int TILE = 16;

__global__ void multiply_tiles(const float *a, const float *b, float *product, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < n && column < n) product[row * n + column] = sum;
}

static int tiled_matmul() {
    const int n = 45, tiles = (n + TILE - 1) / TILE;
    // Small integers, so that every sum is exact in any order.
    Array<float> a(n * n, [](int i) { return scrambled(i) % 17 - 8; });
    Array<float> b(n * n, [](int i) { return scrambled(i + 7) % 13 - 6; }), product(n * n);
    multiply_tiles<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(a.device, b.device, product.device, n);
    float *result = product.fetch();
    int wrong = 0;
    for (int i = 0; i < n * n; i++) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += a.host[i / n * n + k] * b.host[k * n + i % n];
        wrong += result[i] != sum;
    }
    return wrong;
}

__device__ int warp_sum(int value) {
    for (int offset = 16; offset; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
    return value;
}

__global__ void reduce(const int *values, int count, int *total) {
    __shared__ int partial[32];
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) sum += values[i];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    sum = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

static int shuffle_reduction() {
    const int count = 20011;
    Array<int> values(count, scrambled), total(1);
    reduce<<<6, 192>>>(values.device, count, total.device);
    int sum = 0;
    for (int i = 0; i < count; i++) sum += values.host[i];
    return *total.fetch() != sum;
}

__global__ void count_bytes(const unsigned char *bytes, int count, unsigned *bins) {
    __shared__ unsigned local[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) local[i] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        atomicAdd(&local[bytes[i]], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], local[i]);
}

static int atomic_histogram() {
    const int count = 20011;
    Array<unsigned char> bytes(count, [](int i) { return scrambled(i) & scrambled(i / 3); });
    Array<unsigned> bins(256);
    count_bytes<<<5, 96>>>(bytes.device, count, bins.device);
    unsigned *result = bins.fetch();
    for (int i = 0; i < count; i++) result[bytes.host[i]]--;
    int wrong = 0;
    for (int i = 0; i < 256; i++) wrong += result[i] != 0;
    return wrong;
}

// Every rounding is spelled out, so that host and device agree on each pixel.
__host__ __device__ int escape_time(int column, int row) {
    float real = fmaf(column, 0.05f, -2), imaginary = fmaf(row, 0.06f, -1.2f), x = 0, y = 0;
    for (int step = 0; step < 64; step++) {
        if (fmaf(x, x, y * y) > 4) return step;
        float next = fmaf(x, x, fmaf(-y, y, real));
        y = fmaf(x + x, y, imaginary);
        x = next;
    }
    return -1;
}

__global__ void draw(int *image, int width, int height) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < width && row < height) image[row * width + column] = escape_time(column, row);
}

static int mandelbrot() {
    const int width = 60, height = 41;
    Array<int> image(width * height);
    draw<<<dim3(4, 6), dim3(16, 8)>>>(image.device, width, height);
    int *result = image.fetch(), wrong = 0;
    for (int i = 0; i < width * height; i++) wrong += result[i] != escape_time(i % width, i / width);
    return wrong;
}

__constant__ float weights[3];
__device__ float bias = 0.5f;
__managed__ int calls = 10;

__global__ void weigh(float *values) {
    values[threadIdx.x] = values[threadIdx.x] * weights[threadIdx.x % 3] + bias;
    atomicAdd(&calls, 1);
}

static int module_variables() {
    const float chosen[3] = {2, 3, 5};
    Array<float> values(40, [](int i) { return i; });
    check(cudaMemcpyToSymbol(weights, chosen, sizeof chosen));
    weigh<<<1, 40>>>(values.device);
    float *result = values.fetch();
    int wrong = calls != 50;
    for (int i = 0; i < 40; i++) wrong += result[i] != i * chosen[i % 3] + 0.5f;
    return wrong;
}

__host__ __device__ void print_samples(const char *who, int n) {
    printf("%s %d %5u|%-4x|%lld %c %+.3f %e %*d 100%%\n", who, -n, n, 255 + n, (1ll << 40) + n, 'a' + n, n / 8.0,
           n * 1e10f, 4, n);
}

__global__ void print_from_some_threads() {
    if (threadIdx.x % 16 == 1) print_samples("device", blockIdx.x * 3 + threadIdx.x / 16);
}

static void print() {
    for (int n = 0; n < 6; n++) print_samples("host", n);
    print_from_some_threads<<<2, 40>>>();
    check(cudaDeviceSynchronize());
    printf("done\n");
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "print")) {
        print();
    } else if (!strcmp(mode, "print-and-exit")) {
        print_from_some_threads<<<1, 2>>>();
    } else if (!strcmp(mode, "assert")) {
        insist<<<1, 34>>>(33);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
    } else {
#define REPORT(test) printf("%s: %d wrong\n", #test, test())
        REPORT(vector_add);
        REPORT(tiled_matmul);
        REPORT(shuffle_reduction);
        REPORT(atomic_histogram);
        REPORT(mandelbrot);
        REPORT(module_variables);
    }
}

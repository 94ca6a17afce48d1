// The demo: an ordinary program on the CUDA driver API, which runs on NVIDIA's driver as well.
// It draws the Mandelbrot set with the kernel in the given PTX file, and checks every pixel on the host.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// Declared here, so that building needs none of NVIDIA's headers.
int cuInit(unsigned flags);
int cuGetErrorName(int error, const char **name);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetName(char *name, int capacity, int device);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuCtxDestroy_v2(void *context);
int cuModuleLoad(void **module, const char *path);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemsetD32_v2(uint64_t destination, unsigned value, size_t count);
int cuMemcpyDtoH_v2(void *destination, uint64_t source, size_t size);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_size, void *stream, void **arguments,
                   void **extra);

enum { WIDTH = 72, HEIGHT = 24, PIXELS = WIDTH * HEIGHT, BLOCK = 64 };
_Static_assert(PIXELS % BLOCK == 0, "the kernel has no bounds check");

static unsigned width = WIDTH, limit = 96;
static float left = -2.1f, top = -1.15f, pixel_width = 0.04f, pixel_height = 0.1f;

#define CHECK(call) check(call, #call)

static void check(int result, const char *call) {
    if (!result) return;
    const char *name = "an unknown error";
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s failed: %s\n", call, name);
    exit(1);
}

static unsigned steps_on_host(unsigned pixel) {
    float re = (float)(pixel % WIDTH) * pixel_width + left;
    float im = (float)(pixel / WIDTH) * pixel_height + top;
    float x = 0, y = 0;
    unsigned count = 0;
    for (; count < limit && x * x + y * y <= 4; count++) {
        float next_x = x * x - y * y + re;
        y = (x + x) * y + im;
        x = next_x;
    }
    return count;
}

static void run_kernel(int device, const char *ptx_path, unsigned *steps, unsigned *total) {
    void *context, *module, *kernel;
    CHECK(cuCtxCreate_v2(&context, 0, device));
    CHECK(cuModuleLoad(&module, ptx_path));
    CHECK(cuModuleGetFunction(&kernel, module, "mandelbrot"));

    uint64_t device_steps, device_total;
    CHECK(cuMemAlloc_v2(&device_steps, PIXELS * sizeof *steps));
    CHECK(cuMemAlloc_v2(&device_total, sizeof *total));
    CHECK(cuMemsetD32_v2(device_total, 0, 1));
    void *arguments[] = {&device_steps, &device_total, &width, &limit, &left, &top, &pixel_width, &pixel_height};
    CHECK(cuLaunchKernel(kernel, PIXELS / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
    CHECK(cuMemcpyDtoH_v2(steps, device_steps, PIXELS * sizeof *steps));
    CHECK(cuMemcpyDtoH_v2(total, device_total, sizeof *total));
    CHECK(cuCtxDestroy_v2(context));
}

static void draw(const unsigned *steps) {
    static const char shades[] = "    ..::--==++**";
    for (unsigned pixel = 0; pixel < PIXELS; pixel++) {
        unsigned count = steps[pixel];
        putchar(count == limit ? '@' : count < sizeof shades - 1 ? shades[count] : '#');
        if (pixel % WIDTH == WIDTH - 1) putchar('\n');
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PTX_FILE\n", argv[0]);
        return 2;
    }
    int device;
    char name[256];
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDeviceGetName(name, sizeof name, device));

    unsigned steps[PIXELS], total;
    run_kernel(device, argv[1], steps, &total);
    draw(steps);

    unsigned wrong = 0, expected_total = 0;
    for (unsigned pixel = 0; pixel < PIXELS; pixel++) {
        unsigned expected = steps_on_host(pixel);
        wrong += steps[pixel] != expected;
        expected_total += expected;
    }
    if (wrong || total != expected_total) {
        printf("FAILED on %s: %u of %d pixels differ from the host's; the sum is %u and should be %u.\n", name,
               wrong, PIXELS, total, expected_total);
        return 1;
    }
    printf("Passed on %s: all %d pixels, and their sum, match the host's.\n", name, PIXELS);
    return 0;
}

// opencl ROUNDS: times the launch of kernel.cu's twin. A launch sets its arguments, as CUDA's does.
#include <stdint.h>

#include "timing.h"

enum { ANY_DEVICE = -1, READ_WRITE = 1 };
typedef void *object;

// Declared here, since the runtime's package has no headers.
int clGetPlatformIDs(unsigned, object *, unsigned *);
int clGetDeviceIDs(object, uint64_t, unsigned, object *, unsigned *);
object clCreateContext(void *, unsigned, object *, void *, void *, int *);
object clCreateCommandQueue(object, object, uint64_t, int *);
object clCreateBuffer(object, uint64_t, size_t, void *, int *);
object clCreateProgramWithSource(object, unsigned, const char **, size_t *, int *);
int clBuildProgram(object, unsigned, object *, const char *, void *, void *);
object clCreateKernel(object, const char *, int *);
int clSetKernelArg(object, unsigned, size_t, const void *);
int clEnqueueNDRangeKernel(object, object, unsigned, size_t *, size_t *, size_t *, unsigned, void *, void *);
int clEnqueueReadBuffer(object, object, unsigned, size_t, size_t, void *, unsigned, void *, void *);
int clEnqueueWriteBuffer(object, object, unsigned, size_t, size_t, void *, unsigned, void *, void *);
int clFinish(object);

static const char *source =
    "kernel void add(global ulong *total, ulong a, ulong b, int rows, int columns, long stride, float scale, int step) {"
    "    bool is_whole = a + 4 == b && rows == 3 && columns == 5 && stride == 1l << 40 && scale == 0.5f;"
    "    if (get_local_id(0) == 0 && is_whole) *total += step;"
    "}";
static object queue, kernel, total;
static uint64_t expected;

static void launch(void) {
    static int step;
    uint64_t a = 64, b = 68, stride = 1ull << 40;
    int rows = 3, columns = 5, index = 0;
    float scale = 0.5f;
    size_t threads = THREADS;
    expected += step = step % 1000 + 1;
#define SET(value) CHECK(clSetKernelArg(kernel, index++, sizeof value, &value));
    SET(total) SET(a) SET(b) SET(rows) SET(columns) SET(stride) SET(scale) SET(step)
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &threads, &threads, 0, NULL, NULL));
}

static void check_total(void) {
    uint64_t found;
    CHECK(clEnqueueReadBuffer(queue, total, 1, 0, sizeof found, &found, 0, NULL, NULL));
    REQUIRE(found == expected);
}

int main(int count, char **words) {
    object platform, device, context, program;
    REQUIRE(count == 2);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, (uint32_t)ANY_DEVICE, 1, &device, NULL));
    REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    REQUIRE(queue = clCreateCommandQueue(context, device, 0, NULL));
    REQUIRE(total = clCreateBuffer(context, READ_WRITE, sizeof expected, NULL, NULL));
    CHECK(clEnqueueWriteBuffer(queue, total, 1, 0, sizeof expected, &expected, 0, NULL, NULL));
    REQUIRE(program = clCreateProgramWithSource(context, 1, &source, NULL, NULL));
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    REQUIRE(kernel = clCreateKernel(program, "add", NULL));
    for (int round = atoi(words[1]); round--;) {
        TIME("peer: launch", BATCH, launch(), check_total());
        TIME("peer: launch and synchronize", BATCH, launch(); CHECK(clFinish(queue)), check_total());
    }
}

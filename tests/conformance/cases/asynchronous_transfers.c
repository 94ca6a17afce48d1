/* Copies and fills that are held at a gate, to show that they are in their stream's order. */

#include <cuda_runtime_api.h>

#include "harness.h"

enum { WIDTH = 8, HEIGHT = 3, PITCH = 16, SIZE = PITCH * HEIGHT };

static CUstream stream;
static unsigned char *given, *got;

static void start(void) {
    new_context();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    given = (unsigned char *)new_pinned_zeros(SIZE), got = (unsigned char *)new_pinned_zeros(SIZE);
    for (int i = 0; i < SIZE; i++) given[i] = i + 1;
}

/* Row by row, `got` must have what `given` has, and zeros between the rows. */
static void check_rows(void) {
    OK(cuStreamSynchronize(stream));
    for (int i = 0; i < SIZE; i++) EQUAL(got[i], i % PITCH < WIDTH ? given[i] : 0);
    memset(got, 0, SIZE);
}

static void check_filled(CUdeviceptr address, int width, const void *pattern, int pattern_size) {
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(got, address, SIZE));
    for (int i = 0; i < SIZE; i++)
        EQUAL(got[i], i % PITCH < width ? ((const unsigned char *)pattern)[i % pattern_size] : 0);
}

CASE(linear_copies_follow_their_stream) {
    start();
    CUdeviceptr first = new_zeros(SIZE), second = new_zeros(SIZE);
    close_gate(stream);
    OK(cuMemcpyAsync(first, (CUdeviceptr)given, SIZE, stream));
    OK(cuMemcpyDtoDAsync(second, first, SIZE, stream));
    OK(cuMemcpyAsync((CUdeviceptr)got, second, SIZE, stream));
    pause_briefly();
    EQUAL(got[0], 0);
    open_gate();
    OK(cuStreamSynchronize(stream));
    OK(memcmp(got, given, SIZE));
}

CASE(fills_of_each_width) {
    start();
    CUdeviceptr address = new_zeros(SIZE);
    OK(cuMemsetD2D8Async(address, PITCH, 'a', 3, HEIGHT, stream));
    check_filled(address, 3, "a", 1);
    OK(cuMemsetD2D16(address, PITCH, 0x6362, 2, HEIGHT));
    check_filled(address, 4, "bc", 2);
    OK(cuMemsetD2D32Async(address, PITCH, 0x67666564, 2, HEIGHT, stream));
    check_filled(address, 8, "defg", 4);
    OK(cudaMemset2DAsync((void *)address, PITCH, 'h', 9, HEIGHT, stream));
    check_filled(address, 9, "h", 1);
    struct cudaPitchedPtr slices = {(void *)address, PITCH, PITCH, 1};
    OK(cudaMemset3D(slices, 'i', (struct cudaExtent){10, 1, HEIGHT}));
    check_filled(address, 10, "i", 1);
    OK(cuMemsetD8Async(address, 'j', SIZE, stream));
    check_filled(address, PITCH, "j", 1);
    OK(cuMemsetD16(address, 0x6c6b, SIZE / 2));
    check_filled(address, PITCH, "kl", 2);
    OK(cudaMemsetAsync((void *)address, 'm', SIZE, stream));
    check_filled(address, PITCH, "m", 1);
}

CASE(the_driver_copies_rows) {
    start();
    CUdeviceptr packed = new_zeros(SIZE);
    CUDA_MEMCPY2D up = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = given, .srcPitch = PITCH,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = packed, .dstPitch = WIDTH,
                        .WidthInBytes = WIDTH, .Height = HEIGHT};
    CUDA_MEMCPY2D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = packed, .srcPitch = WIDTH,
                          .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = got, .dstPitch = PITCH,
                          .WidthInBytes = WIDTH, .Height = HEIGHT};
    OK(cuMemcpy2DUnaligned(&up));
    OK(cuMemcpy2DAsync(&down, stream));
    check_rows();
}

CASE(the_driver_copies_through_an_array) {
    start();
    CUDA_ARRAY_DESCRIPTOR wanted = {SIZE / 4, 0, CU_AD_FORMAT_UNSIGNED_INT16, 2}, told;
    CUarray array;
    OK(cuArrayCreate(&array, &wanted));
    OK(cuArrayGetDescriptor(&told, array));
    OK(memcmp(&told, &wanted, sizeof told));
    OK(cuMemcpyHtoAAsync(array, 0, given, SIZE, stream));
    OK(cuMemcpyAtoHAsync(got, array, 4, SIZE - 4, stream));
    OK(cuStreamSynchronize(stream));
    OK(memcmp(got, given + 4, SIZE - 4));
}

CASE(the_runtime_copies_rows) {
    start();
    void *pitched;
    size_t pitch;
    OK(cudaMallocPitch(&pitched, &pitch, WIDTH, HEIGHT));
    TRUE(pitch >= WIDTH);
    OK(cudaMemcpy2DAsync(pitched, pitch, given, PITCH, WIDTH, HEIGHT, cudaMemcpyHostToDevice, stream));
    OK(cudaMemcpy2DAsync(got, PITCH, pitched, pitch, WIDTH, HEIGHT, cudaMemcpyDefault, stream));
    check_rows();

    struct cudaChannelFormatDesc bytes = {8, 0, 0, 0, cudaChannelFormatKindUnsigned};
    cudaArray_t array;
    OK(cudaMallocArray(&array, &bytes, WIDTH, HEIGHT, 0));
    OK(cudaMemcpy2DToArrayAsync(array, 0, 0, given, PITCH, WIDTH, HEIGHT, cudaMemcpyHostToDevice, stream));
    OK(cudaMemcpy2DFromArrayAsync(got, PITCH, array, 0, 0, WIDTH, HEIGHT, cudaMemcpyDeviceToHost, stream));
    check_rows();
}

CASE(the_runtime_copies_slices) {
    start();
    struct cudaChannelFormatDesc pairs = {8, 8, 0, 0, cudaChannelFormatKindUnsigned}, told;
    struct cudaExtent extent = {WIDTH / 2, 1, HEIGHT};
    cudaArray_t array;
    OK(cudaMalloc3DArray(&array, &pairs, extent, 0));
    OK(cudaGetChannelDesc(&told, array));
    OK(memcmp(&told, &pairs, sizeof told));
    struct cudaMemcpy3DParms up = {.srcPtr = {given, PITCH, PITCH, 1}, .dstArray = array, .extent = extent,
                                   .kind = cudaMemcpyHostToDevice};
    struct cudaMemcpy3DParms down = {.srcArray = array, .dstPtr = {got, PITCH, PITCH, 1}, .extent = extent,
                                     .kind = cudaMemcpyDeviceToHost};
    OK(cudaMemcpy3D(&up));
    OK(cudaMemcpy3DAsync(&down, stream));
    check_rows();
}

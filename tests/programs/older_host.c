/* Usage: older_host FATBIN. Registers and launches `scale` with the calls that nvcc 11 and 12 generate. */

#include <cuda_runtime_api.h>
#include <stdio.h>

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFunction(void **binary, const char *stand_in, char *, const char *name, int thread_limit,
                            uint3 *, uint3 *, dim3 *, dim3 *, int *);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);

static unsigned long long fatbin[1 << 13];
static struct {
    int magic, version;
    void *fatbin, *prelinked;
} wrapper = {0x466243B1, 1, fatbin, NULL};
static char stand_in;

int main(int argc, char **argv) {
    if (!fread(fatbin, 1, sizeof fatbin, fopen(argv[1], "rb"))) return 1;
    void **binary = __cudaRegisterFatBinary(&wrapper);
    __cudaRegisterFunction(binary, &stand_in, "scale", "scale", -1, NULL, NULL, NULL, NULL, NULL);
    __cudaRegisterFatBinaryEnd(binary);

    struct cudaDeviceProp properties;
    int version, count = 1, clock;
    cudaRuntimeGetVersion(&version);
    cudaGetDeviceProperties(&properties, 0);
    cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, 0);
    printf("CUDA %d, capability %d.%d, clocks agree: %d\n", version / 1000, properties.major, properties.minor,
           clock == properties.clockRate);

    float *value, factor = 2.5f;
    void *parameters[] = {&value, &factor, &count};
    cudaMallocManaged((void **)&value, sizeof *value, cudaMemAttachGlobal);
    *value = 3;
    cudaLaunchKernel(&stand_in, (dim3){1, 1, 1}, (dim3){32, 1, 1}, parameters, 0, NULL);
    cudaDeviceSynchronize();
    printf("%.1f %s\n", *value, cudaGetErrorName(cudaGetLastError()));

    struct cudaResourceDesc memory = {cudaResourceTypeLinear};
    memory.res.linear = (typeof(memory.res.linear)){value, {32, 0, 0, 0, cudaChannelFormatKindFloat}, 4};
    struct { struct cudaTextureDesc sampler; int after; } given = {{.maxAnisotropy = 3}, 1}, got = {.after = 7};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &memory, &given.sampler, NULL);
    cudaGetTextureObjectTextureDesc(&got.sampler, texture);
    printf("%d %d %s\n", got.sampler.maxAnisotropy, got.after, cudaGetErrorName(cudaGetLastError()));

    __cudaUnregisterFatBinary(binary);
    puts(cudaGetErrorName(cudaLaunchKernel(&stand_in, (dim3){1, 1, 1}, (dim3){32, 1, 1}, parameters, 0, NULL)));
}

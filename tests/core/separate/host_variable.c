/* No compiler that we have registers a host variable, so this does by hand what one would. */

#include <cuda_runtime_api.h>
#include <stdio.h>

void *__cudaRegisterFatBinary(const void *image);
void __cudaRegisterFunction(void *binary, const void *stand_in, const char *symbol, const char *name);
void __cudaRegisterHostVar(void *binary, const char *name, void *address, size_t size);

static const char ptx[] = ".version 7.1\n.target sm_86\n.address_size 64\n"
                          ".extern .global .u32 first, second;\n"
                          ".entry bump() { red.global.add.u32 [first], 1; red.global.add.u32 [second], 2; }";
static int first = 10, second = 20;

int main(void) {
    void *binary = __cudaRegisterFatBinary(ptx);
    dim3 one = {1, 1, 1};
    __cudaRegisterFunction(binary, ptx, "bump", "bump");
    __cudaRegisterHostVar(binary, "first", &first, sizeof first);
    __cudaRegisterHostVar(binary, "second", &second, sizeof second);
    if (cudaLaunchKernel(ptx, one, one, NULL, 0, NULL) || cudaDeviceSynchronize())
        return 1;
    printf("%d %d\n", first, second);
}

// Prints all that it can see of the mock driver, and ends in a call that crashes.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "mock_driver.h"

int main(void) {
    setbuf(stdout, NULL);
    errno = 41;
    int status = cuInit(1);
    printf("status %d, errno %d\n", status, errno);

    unsigned long long pointer;
    cuMemAlloc_v2(&pointer, 1);
    printf("pointer %llx\n", pointer);
    cuIpcOpenMemHandle_v2(&pointer, (struct ipc_handle){"abc"}, 1);
    cuTexRefSetMipmapLevelClamp((void *)8, 0.5f, 1.0f / 0.0f);
    void *module;
    printf("wild image: %d\n", cuModuleLoadData(&module, (void *)24));

    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    struct two_doubles (*future)(FUTURE_PARAMETERS) = dlsym(driver, "cuFromTheFuture");
    struct two_doubles both = future(1, 2, 3, 4, 5, 6, 7, 8, (struct ipc_handle){"big"}, 1, 2, 3, 4, 5, 6, 7, 8, 9.5);
    printf("gives %g and %g\n", both.first, both.second);
    printf("lacks %p %p %p\n", dlsym(driver, "cuMemFree_v2"), dlsym(RTLD_DEFAULT, "cuMemFree_v2"),
           dlsym(RTLD_DEFAULT, "cudaMalloc"));

    typeof(cuMemAlloc_v2) *allocate;
    cuGetProcAddress_v2("cuMemAlloc", (void **)&allocate, 12000, 0, NULL);
    allocate(&pointer, 2);
    printf("pointer %llx\n", pointer);
    cuGetProcAddress_v2("cuMemFree", &module, 12000, 0, NULL);
    printf("finds %p\n", module);

    typeof(cuGetExportTable) *get_table;
    cuGetProcAddress_v2("cuGetExportTable", (void **)&get_table, 12000, 0, NULL);
    const void *const *table;
    get_table((const void **)&table, (unsigned char[16]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
    Dl_info entry;
    dladdr(table[1], &entry);
    printf("the same table: %d, whose function is in %s and gives %d\n", table == mock_table, entry.dli_fname,
           ((int (*)(void))table[1])());
    return cuCtxSynchronize();
}

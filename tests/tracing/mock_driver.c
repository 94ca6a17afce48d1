// Another vendor's libcuda, which says what it was given.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mock_driver.h"

int cuInit(unsigned flags) {
    errno += 1;
    return flags ? 12345 : 0;
}

static int allocate(unsigned long long *pointer, size_t size) {
    *pointer = 0xd0000000 + size;
    return 0;
}

int cuMemAlloc_v2(unsigned long long *pointer, size_t size) { return cuInit(0) + allocate(pointer, size); }
int cuModuleLoadData(void **module, const void *image) { return *module = (void *)image, 0; }
int cuCtxSynchronize(void) { abort(); }

int cuIpcOpenMemHandle_v2(unsigned long long *pointer, struct ipc_handle handle, unsigned flags) {
    printf("opens %s with %u\n", handle.text, flags);
    return *pointer = 0xd1, 0;
}

int cuTexRefSetMipmapLevelClamp(void *texture, float least, float most) {
    printf("clamps %p to %g and %g\n", texture, least, most);
    return 0;
}

struct two_doubles cuFromTheFuture(FUTURE_PARAMETERS) {
    printf("gets %ld %ld %ld %ld %ld %ld %ld %ld %s, %g %g %g %g %g %g %g %g %g\n", a, b, c, d, e, f, g, h, big.text,
           r, s, t, u, v, w, x, y, z);
    return (struct two_doubles){r + z, h};
}

int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long long flags, int *result) {
    (void)version, (void)flags, (void)result;
    *function = !strcmp(name, "cuMemAlloc")         ? (void *)allocate
                : !strcmp(name, "cuGetExportTable") ? (void *)cuGetExportTable
                                                    : NULL;
    return 0;
}

static int private_function(void) { return 77; }
const void *const mock_table[] = {(void *)16, private_function};

int cuGetExportTable(const void **table, const unsigned char *identifier) {
    return *table = mock_table, identifier[0] ? 0 : 1;
}

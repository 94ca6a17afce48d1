#include <stddef.h>

struct ipc_handle {
    char text[64];
};
struct two_doubles {
    double first, second;
};

// More than the registers hold, of both kinds.
#define FUTURE_PARAMETERS                                                                                      \
    long a, long b, long c, long d, long e, long f, long g, long h, struct ipc_handle big, double r, double s, \
        double t, double u, double v, double w, double x, double y, double z

int cuInit(unsigned flags);
int cuMemAlloc_v2(unsigned long long *pointer, size_t size);
int cuModuleLoadData(void **module, const void *image);
int cuCtxSynchronize(void);
int cuIpcOpenMemHandle_v2(unsigned long long *pointer, struct ipc_handle handle, unsigned flags);
int cuTexRefSetMipmapLevelClamp(void *texture, float least, float most);
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long long flags, int *result);
int cuGetExportTable(const void **table, const unsigned char *identifier);
extern const void *const mock_table[2];

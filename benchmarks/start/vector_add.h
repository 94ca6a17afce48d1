/* What the programs share: their data, and the line that ends a measurement. */
#include <stdio.h>
#include <stdlib.h>

#define TRY(call)                                                \
    do {                                                         \
        int status = call;                                       \
        if (status) {                                            \
            fprintf(stderr, "%s gives %d\n", #call, status);     \
            exit(1);                                             \
        }                                                        \
    } while (0)

enum { COUNT = 4096, BLOCK = 256 };

static float a[COUNT], b[COUNT], sum[COUNT];

static void make_inputs(void) {
    for (int i = 0; i < COUNT; i++) a[i] = i, b[i] = 0.5f * i + 1;
}

/* Prints the number of right sums, and the process's peak of resident memory in kB. */
static void report(void) {
    int right = 0;
    for (int i = 0; i < COUNT; i++) right += sum[i] == a[i] + b[i];
    long peak = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    printf("%d %ld\n", right, peak);
    fflush(stdout);
}

#include "gpu/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print(const char *format, va_list arguments) {
    flockfile(stderr);
    fputs("zluda-py: the simulator ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

void stop(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);  // kept, so that other threads which meet the same fault stay quiet
    print(format, arguments);
    abort();
}

void *allocate(size_t size) { return calloc(1, size) ?: (stop("is out of memory"), NULL); }

// Every simulated clock is the host's monotonic clock, at some rate.
#pragma once

#include <stdint.h>
#include <time.h>

enum {
    NANOSECOND_HZ = 1000000000,
    SYSTEM_CLOCK_HZ = NANOSECOND_HZ,
    SHADER_CLOCK_HZ = NANOSECOND_HZ,
    REAL_TIME_CLOCK_HZ = 100000000,
};

static inline uint64_t clock_ticks(uint64_t hertz) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * hertz + now.tv_nsec / (NANOSECOND_HZ / hertz);
}

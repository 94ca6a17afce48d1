// What the programs here share. Each prints lines of a name, a tab, and a round's microseconds for one call.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 200, GRAPHS = 10, THREADS = 32 };

#define REQUIRE(condition)                                                    \
    do {                                                                      \
        if (!(condition)) {                                                   \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);   \
            exit(1);                                                          \
        }                                                                     \
    } while (0)
#define CHECK(call) REQUIRE((call) == 0)

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

// The first batch only warms up. `settle` follows each, and is not timed.
#define TIME(name, repeats, call, settle)                                 \
    for (int timed = 0; timed < 2; timed++) {                             \
        double start = microseconds();                                    \
        for (int repeat = 0; repeat < (repeats); repeat++) { call; }      \
        double each = (microseconds() - start) / (repeats);               \
        settle;                                                           \
        if (timed) printf("%s\t%f\n", name, each);                        \
    }

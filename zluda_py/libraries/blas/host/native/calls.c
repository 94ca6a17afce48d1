/* Calls CBLAS's routines with arguments that are data. calls.py packs these structs. */
#include <semaphore.h>
#include <string.h>

#include "product.h"

enum {
    MOST_CALLERS = 96, /* OpenBLAS has 128 buffers, and prints a warning when more threads want one */
    MOST_WORDS = 14,
    MOST_REALS = 2,
};

static sem_t callers;

__attribute__((constructor)) static void initialise(void) { sem_init(&callers, 0, MOST_CALLERS); }

void enter_blas(void) {
    while (sem_wait(&callers)) {}
}

void leave_blas(void) { sem_post(&callers); }

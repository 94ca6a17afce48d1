#pragma once

#include <pthread.h>

// Starts a thread that takes none of the host program's asynchronous signals.
pthread_t start_thread(const char *name, void *(*run)(void *), void *argument);

unsigned usable_cores(void);

/* The native half of the CPU device. Functions that return int give 0 or an errno value. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* What a kernel knows of the block that it runs. abi.py has the same layout. */
struct block {
    uint32_t id[3];
    uint32_t grid[3];
    uint32_t dynamic_shared;
    uint32_t streams; /* stores of whole lines are to bypass the cache */
    void (*yield)(void);
    uint64_t (*nanoseconds)(void);
    uint64_t stored; /* the kernel adds the bytes of the stores that could have done so, but did not */
    uint64_t trails[4][5]; /* for the kernel to keep: see trails.py */
};

typedef void kernel_entry(const void *arguments, const struct block *block, void *workspace, void *shared);

/* device.py packs one of these, with the kernel's arguments after it. */
struct launch {
    kernel_entry *entry;
    uint64_t workspace_size;
    uint32_t static_shared;
    uint32_t may_wait; /* a block may spin until an earlier one has run */
    uint32_t grid[3];
    uint32_t dynamic_shared;
};

/* A thread's memory for the block that it is running. */
struct scratch {
    char *start;
    size_t size;
};

/* memory.c: these two surround whatever writes to the device's memory. */
void begin_memory_use(void);
void end_memory_use(void);
/* For a use that may be long and has only this thread: it steps aside if pages are to be replaced. */
void pause_memory_use(void);

/* pool.c */
int run_launch(const struct launch *launch, const void *arguments, unsigned threads, struct scratch *scratch);
void release_scratch(struct scratch *scratch);
void forget_pool(void);

/* streaming.c: one thread's experience of one launch. It starts as zeros. */
struct streaming {
    uint64_t blocks, blocks_in_slice, slices, slice_start;
    double cost[2]; /* nanoseconds a slice, by the value of `streams` */
};
/* Call this after each block. */
void steer_stores(struct streaming *streaming, struct block *block, uint64_t blocks_in_launch);

/* threads.c */
int start_thread(void *(*body)(void *), void *argument, const char *name);
void reset_floating_point(void);
uint64_t nanoseconds(void);
bool spin_while_equal(const _Atomic uint64_t *word, uint64_t value);

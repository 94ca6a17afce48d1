// What Python tells C to do in place of a call. core/lessons.py writes these, as arrays of words.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "bridge.h"

typedef _Atomic word counter;

struct process {
    counter epoch;       // memos of any other are void
    counter paused;      // nothing is learnt meanwhile
    counter has_chores;  // for after a wait
    int (*holds_gil)(void);
};

PUBLIC extern struct process zluda_py_process;

// A device's function, which gives 0 for success.
struct call {
    int (*function)(word, word, word, word, word);
    word arguments[5];
};

// Starts a lesson of work or of a launch, and keeps the stream in order with the legacy one. See core/queues.py.
struct order {
    word may_block;      // this goes for the whole lesson
    word epoch;
    counter *awaited;    // null if the stream keeps no such order
    counter *seen;       // the crossings can be skipped if these two are equal
    counter *counts[2];  // of work; either may be null
    word count;
    struct crossing {
        counter *work, *ordered;
        struct call record, wait;
    } crossings[];
};

struct work_lesson {
    word count;
    struct call calls[];
};

struct wait_lesson {
    word may_block;
    const counter *has_output;  // which Python collects
    word busy;                  // a call's result if work remains; 0 if it would wait for that
    word count;
    struct {
        struct call call;
        const counter *work, *ordered;  // if there are such, and they are equal, the call is not needed
    } steps[];
};

struct launch_lesson {
    const counter *may_write;  // to the channel, if the kernel does
    counter *writing;
    // As hipModuleLaunchKernel.
    int (*launch)(word, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, word, void *, word *);
    word kernel, queue;
    word most_blocks[3], most_shared;
    word size, parameters_end, count;
    struct { word offset, size; } places[];  // then a block of arguments, of `size` bytes, with blank parameters
};

struct launch_request {
    word kernel, stream;
    uint32_t grid[3], block[3];
    word shared;
    void *const *pointers;
    const word *extra;
};

enum { DONE = 0, NOT_READY = 600, LEFT_TO_PYTHON = -1, PARTLY_DONE = -2 };

int repeat_work(const struct order *order);
int repeat_wait(const struct wait_lesson *lesson);
int repeat_launch(const struct order *order, const struct launch_request *request);

// Counts of executed instructions, for the file that ZLUDA_PY_SIM_COUNTS names.
#pragma once

#include "gpu/code_object.h"

enum { MAX_MNEMONICS = 8192 };

// For start-up: a queue's thread must not read the environment, which the host may be changing. Reports a
// file that cannot be written, and returns false.
bool open_counts(void);

// The same number for every instruction whose text starts with this word. Callers take turns.
uint16_t number_mnemonic(const char *text);

// MAX_MNEMONICS zeros for `free`, or NULL if nobody wants counts.
uint64_t *new_counts(void);

// Adds one thread's counts to a launch's, and frees them. Both may be NULL.
void merge_counts(uint64_t *total, uint64_t *part);

// Appends a launch's line to the file.
void write_counts(const uint64_t *counts, const KernelDescriptor *kernel, const Target *target,
                  uint64_t waves);

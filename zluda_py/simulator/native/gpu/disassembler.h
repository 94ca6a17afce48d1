// Machine code to text, by AMD's own comgr, which HIP has already loaded. Not thread-safe.
#pragma once

#include "gpu/target.h"

// Returns the instruction's text, for `free`, or NULL if these bytes are none.
char *disassemble(const Target *target, uint64_t address, uint64_t end, uint64_t *size);

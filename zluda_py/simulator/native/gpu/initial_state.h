// What a wave's registers hold when it starts: "Initial Kernel Execution State" in LLVM's AMDGPU guide.
#pragma once

#include "gpu/dispatch.h"
#include "gpu/wave.h"

enum { UNINITIALISED_BYTE = 0xba };  // real registers, LDS and scratch do not start as zero

// The part that all waves of a launch share: the mode, the number of registers and the user SGPRs.
void set_launch_registers(Wave *wave, const DispatchPacket *packet, const void *queue, uint64_t id);

// The wave's place in the grid, and EXEC. `item` counts through a group of `size`, x first.
void set_wave_registers(Wave *wave, const uint32_t size[3], uint32_t item[3]);

// Runs one kernel launch: a grid of work-groups, each a set of waves.
#pragma once

#include "gpu/code_object.h"

// `hsa_kernel_dispatch_packet_t`. The grid is counted in work-items, so the last groups may be partial.
typedef struct {
    uint16_t header, setup;
    uint16_t group_size[3], reserved0;
    uint32_t grid_size[3];
    uint32_t scratch_size, lds_size;
    const KernelDescriptor *kernel;
    const void *kernargs;
    uint64_t reserved1, completion_signal;
} DispatchPacket;

// Returns when every wave has ended. `interrupt` is called when a wave asks for the host's attention.
void run_dispatch(const DispatchPacket *packet, const void *queue, uint64_t id, unsigned compute_units,
                  void (*interrupt)(void));

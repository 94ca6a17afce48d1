// The devices that HSA lists, and their memory pools.
#pragma once

#include <stdatomic.h>

#include "gpu/target.h"
#include "hsa/abi.h"

enum {
    HSA_AMD_SEGMENT_GLOBAL = 0,
    HSA_AMD_SEGMENT_GROUP = 3,
};

enum {
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT = 1,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED = 2,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED = 4,
};

enum { POOLS_PER_AGENT = 3 };

struct Pool {
    Agent *owner;
    uint32_t segment;
    uint32_t flags;
};

struct Agent {
    const Target *target;  // NULL for the host
    uint32_t node;
    Pool pools[POOLS_PER_AGENT];
    size_t memory_size;
    atomic_size_t memory_used;
};

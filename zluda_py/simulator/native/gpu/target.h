// The GPUs that the simulator can be.
#pragma once

#include <stdint.h>

enum { MAX_GROUP_SIZE = 1024 };

typedef struct {
    const char *name;
    const char *isa;  // as HSA and comgr spell it
    uint8_t elf_machine;
    uint32_t chip_id;
    uint32_t wave_size;  // the default; each kernel's descriptor has its own
    uint32_t compute_units, simds_per_unit, waves_per_unit;
    uint32_t lds_size, lds_granule;
    uint32_t vgpr_granule;  // registers times lanes
} Target;

const Target *default_target(void);

// Reports an unknown name, and returns NULL.
const Target *find_target(const char *name);

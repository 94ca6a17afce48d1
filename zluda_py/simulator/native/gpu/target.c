#include "gpu/target.h"

#include <string.h>

#include "gpu/report.h"

// Far fewer compute units than the real cards have: programs size their grids by them.
static const Target targets[] = {
    {
        .name = "gfx1100",
        .isa = "amdgcn-amd-amdhsa--gfx1100",
        .elf_machine = 0x41,
        .chip_id = 0x744c,
        .wave_size = 32,
        .compute_units = 8,
        .simds_per_unit = 2,
        .waves_per_unit = 32,
        .lds_size = 64 << 10,
        .lds_granule = 512,
        .vgpr_granule = 8 * 32,
    },
};

enum { TARGET_COUNT = sizeof targets / sizeof *targets };

const Target *default_target(void) { return &targets[0]; }

const Target *find_target(const char *name) {
    char known[16 * TARGET_COUNT] = "";
    for (unsigned i = 0; i < TARGET_COUNT; i++) {
        if (strcmp(targets[i].name, name) == 0) return &targets[i];
        strcat(strcat(known, i ? ", " : ""), targets[i].name);
    }
    report("does not execute '%s'; it executes %s", name, known);
    return NULL;
}

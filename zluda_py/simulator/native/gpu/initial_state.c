#include "gpu/initial_state.h"

#include <string.h>

#include "gpu/address_space.h"

enum { ITEM_ID_BITS = 10, ACCUMULATOR_GRANULE = 4 };

static const char *unmodelled_setting(const KernelDescriptor *kernel, const Target *target) {
    if ((kernel->wants_scratch_buffer || kernel->wants_flat_scratch) && !target->sets_up_scratch)
        return "scratch through buffer resources on this GPU";
    if (kernel->wave32 && target->generation == GFX9) return "waves of 32 lanes on this GPU";
    if (kernel->wants_group_info) return "the work-group information register";
    if (kernel->preloaded_words && target->generation != GFX9) return "preloaded arguments on this GPU";
    if (kernel->trapped_exceptions) return "traps on arithmetic exceptions";
    return NULL;
}

static void count_vector_registers(Wave *wave, const Target *target) {
    unsigned all = (wave->kernel->vgpr_granules + 1) * target->vgpr_granule / wave->lanes;
    unsigned ordinary = (wave->kernel->accumulator_offset + 1) * ACCUMULATOR_GRANULE;
    wave->vgpr_count = target->accumulators == AGPRS_AFTER_VGPRS && ordinary < all ? ordinary : all;
    wave->agpr_count = target->accumulators == AGPRS_APART ? all : all - wave->vgpr_count;
}

// A buffer resource that interleaves the lanes' words. Its base, like the flat one, is only a token here.
static uint64_t *put_scratch_buffer(uint64_t *next, const Wave *wave) {
    enum { SWIZZLE_BIT = 63, INDEX_STRIDE_BIT = 53, ADD_LANE_BIT = 55, STRIDE_OF_32 = 2, STRIDE_OF_64 = 3 };
    uint64_t stride = wave->lanes == 32 ? STRIDE_OF_32 : STRIDE_OF_64;
    *next++ = SCRATCH_BASE | 1ull << SWIZZLE_BIT;
    *next++ = UINT32_MAX | stride << INDEX_STRIDE_BIT | 1ull << ADD_LANE_BIT;
    return next;
}

// Such a kernel starts with 256 bytes that only firmware which cannot preload runs.
static void preload_arguments(Wave *wave, const uint32_t *arguments, unsigned first_sgpr) {
    const KernelDescriptor *kernel = wave->kernel;
    if (first_sgpr + kernel->preloaded_words > kernel->user_sgpr_count)
        fault(wave, "met more preloaded arguments than user SGPRs");
    memcpy(&wave->sgprs[first_sgpr], arguments + kernel->first_preloaded_word,
           kernel->preloaded_words * sizeof *arguments);
    wave->pc += 256;
}

void set_launch_registers(Wave *wave, const DispatchPacket *packet, const void *queue, uint64_t id) {
    const KernelDescriptor *kernel = wave->kernel;
    const Target *target = wave->code->target;
    const char *setting = unmodelled_setting(kernel, target);
    if (setting) fault(wave, "does not model %s", setting);
    set_mode(wave, kernel->float_mode | kernel->dx10_clamp * MODE_DX10_CLAMP | kernel->ieee_mode * MODE_IEEE |
                       kernel->saturates_f16 * MODE_SATURATES_F16);
    count_vector_registers(wave, target);

    memset(wave->sgprs, UNINITIALISED_BYTE, sizeof wave->sgprs);
    if (!target->sets_up_scratch) write_sgpr_pair(wave, SGPR_FLAT_SCRATCH, SCRATCH_BASE);
    uint64_t values[8], *next = values;
    if (kernel->wants_scratch_buffer) next = put_scratch_buffer(next, wave);
    if (kernel->wants_packet) *next++ = (uintptr_t)packet;
    if (kernel->wants_queue) *next++ = (uintptr_t)queue;
    if (kernel->wants_kernargs) *next++ = (uintptr_t)packet->kernargs;
    if (kernel->wants_dispatch_id) *next++ = id;
    if (kernel->wants_flat_scratch) *next++ = SCRATCH_BASE;
    if (kernel->wants_scratch_size) *next++ = wave->scratch_size;
    memcpy(wave->sgprs, values, (next - values) * sizeof *values);
    unsigned used = 2 * (next - values) - kernel->wants_scratch_size;
    if (kernel->preloaded_words) preload_arguments(wave, packet->kernargs, used);
}

// gfx12 always gives the ids, in the trap handler's registers.
static void number_wave(Wave *wave, const Target *target) {
    const KernelDescriptor *kernel = wave->kernel;
    if (target->generation >= GFX12) {
        uint32_t *ttmp = &wave->sgprs[SGPR_TTMP];
        ttmp[9] = wave->group_id[0];
        ttmp[7] = (wave->group_id[1] & 0xffff) | wave->group_id[2] << 16;
        ttmp[8] = wave->index << 25;
        return;
    }
    uint32_t *next = &wave->sgprs[kernel->user_sgpr_count];
    for (unsigned axis = 0; axis < 3; axis++)
        if (kernel->wants_group_ids >> axis & 1) *next++ = wave->group_id[axis];
    if (target->sets_up_scratch && kernel->uses_scratch) *next = 0;  // the wave's offset in scratch
}

void set_wave_registers(Wave *wave, const uint32_t size[3], uint32_t item[3]) {
    const Target *target = wave->code->target;
    number_wave(wave, target);
    unsigned axes = wave->kernel->last_item_dimension + 1, lane = 0;
    for (; lane < wave->lanes && item[2] < size[2]; lane++) {
        if (target->packs_item_ids)
            vgpr(wave, 0)[lane] = (item[0] | item[1] << ITEM_ID_BITS | item[2] << 2 * ITEM_ID_BITS) &
                                  low_bits(axes * ITEM_ID_BITS);
        else
            for (unsigned axis = 0; axis < axes && axis < 3; axis++) vgpr(wave, axis)[lane] = item[axis];
        for (unsigned axis = 0; ++item[axis] == size[axis] && axis < 2; axis++) item[axis] = 0;
    }
    write_mask(wave, SGPR_EXEC, low_bits(lane));
}

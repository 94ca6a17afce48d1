/* Decides whether a thread's stores bypass the cache.
 *
 * That may pay once a launch's results are too many to stay in the cache. But whether it does depends on the
 * processor and on how the addresses fall, so each thread times both ways, in slices of a few blocks.
 */
#include "cpu.h"

enum { LEAST_BYTES = 16 << 20, SLICE_BYTES = 256 << 10, SLICES_BETWEEN_TRIALS = 64 };
static const double GREATEST_RISE = 1.125; /* a slice may have been interrupted */

static void end_slice(struct streaming *streaming, struct block *block) {
    uint64_t now = nanoseconds();
    double *cost = streaming->cost;
    if (streaming->slices++) {
        double measured = now - streaming->slice_start, limit = GREATEST_RISE * cost[block->streams];
        cost[block->streams] = limit && limit < measured ? limit : measured;
    }
    streaming->slice_start = now;
    /* A way that has not been timed costs 0, and so has the next turn. */
    bool is_trial = streaming->slices % SLICES_BETWEEN_TRIALS == 0;
    block->streams = (cost[true] <= cost[false]) != is_trial;
}

void steer_stores(struct streaming *streaming, struct block *block, uint64_t blocks_in_launch) {
    streaming->blocks++;
    if (streaming->slices) {
        if (streaming->blocks < streaming->blocks_in_slice) return;
    } else {
        if (block->stored < SLICE_BYTES) return;
        if ((double)block->stored * blocks_in_launch < (double)LEAST_BYTES * streaming->blocks) return;
        streaming->blocks_in_slice = streaming->blocks;
    }
    streaming->blocks = 0;
    end_slice(streaming, block);
}

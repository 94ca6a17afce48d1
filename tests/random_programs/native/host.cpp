// The reference: a block's threads are fibers, and floats round in the processor's own modes.
// Build it with -O0, so that no arithmetic moves across a change of mode.
#include "host.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "runner.h"

Dimensions threadIdx, blockIdx;

// ---- Floats

struct Rounding {
    enum { rn = FE_TONEAREST, rz = FE_TOWARDZERO, ru = FE_UPWARD, rd = FE_DOWNWARD };
    explicit Rounding(int mode) { std::fesetround(mode); }
    ~Rounding() { std::fesetround(rn); }
};

static float flush(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0f, x) : x; }

#define DEFINE(r, Result, name, parameters, value) \
    Result name parameters { \
        Rounding mode(Rounding::r); \
        return value; \
    }
IN_EVERY_MODE(DEFINE)

// ---- Threads

enum State { READY, AWAITS_WARP, AWAITS_BLOCK, EXITED };

struct Thread {
    ucontext_t context;
    State state;
    const void *place;  // in the program, while it waits
    u32 offered;
    std::vector<u32> received;  // the offers of all that it met
    char stack[1 << 16];
};

static Thread threads[MOST_THREADS];
static u32 thread_count, rank;
static ucontext_t scheduler;

static const std::vector<u32> &meet(State state, const void *place, u32 value) {
    Thread &self = threads[rank];
    self.state = state;
    self.place = place;
    self.offered = value;
    swapcontext(&self.context, &scheduler);
    return self.received;
}

// Wakes a range of threads if all that are left of it wait for each other.
static bool release(u32 first, u32 end, State awaited) {
    std::vector<Thread *> met;
    std::vector<u32> offers;
    for (Thread *thread = threads + first; thread < threads + end; thread++) {
        if (thread->state == EXITED) continue;
        if (thread->state != awaited) return false;
        met.push_back(thread);
        offers.push_back(thread->offered);
    }
    if (met.empty()) return false;
    if (awaited == AWAITS_WARP && met.size() < end - first) fail("a warp operation names a lane that exited");
    for (Thread *thread : met) {
        if (thread->place != met[0]->place) fail("threads wait for each other in different places");
        thread->state = READY;
        thread->received = offers;
    }
    return true;
}

static bool release_some() {
    for (u32 first = 0; first < thread_count; first += 32)
        if (release(first, min(first + 32, thread_count), AWAITS_WARP)) return true;
    return release(0, thread_count, AWAITS_BLOCK);
}

static void (*kernel)(const u32 *in, u32 *out);
static const u32 *kernel_input;
static u32 *kernel_output;

static void thread_main() {
    kernel(kernel_input, kernel_output);
    threads[rank].state = EXITED;
}

static void run_block(Dimensions block, bool backwards) {
    for (Thread *thread = threads; thread < threads + thread_count; thread++) {
        thread->state = READY;
        getcontext(&thread->context);
        thread->context.uc_stack = {thread->stack, 0, sizeof thread->stack};
        thread->context.uc_link = &scheduler;
        makecontext(&thread->context, thread_main, 0);
    }
    do {
        for (u32 turn = 0; turn < thread_count; turn++) {
            rank = backwards ? thread_count - 1 - turn : turn;
            threadIdx = {rank % block.x, rank / block.x % block.y, rank / block.x / block.y};
            if (threads[rank].state == READY) swapcontext(&scheduler, &threads[rank].context);
        }
    } while (release_some());
    for (u32 i = 0; i < thread_count; i++)
        if (threads[i].state != EXITED) fail("the threads are deadlocked");
}

static void run_grid(const Launch &launch, std::vector<u32> &output, bool backwards) {
    kernel_input = launch.input;
    kernel_output = output.data();
    thread_count = launch.threads();
    for (u32 turn = 0; turn < launch.blocks; turn++) {
        blockIdx = {backwards ? launch.blocks - 1 - turn : turn, 0, 0};
        run_block(launch.block, backwards);
    }
}

void run(const Launch &launch, std::vector<u32> &output) {
    void *module = dlopen(launch.module.c_str(), RTLD_NOW);
    if (!module || !(kernel = (decltype(kernel))dlsym(module, launch.kernel.c_str()))) fail(dlerror());
    std::vector<u32> second_output = output;
    run_grid(launch, output, false);
    run_grid(launch, second_output, true);
    if (output != second_output) fail("the output depends on the order of the threads");
}

// ---- Barriers, votes and shuffles

#define CALLER __builtin_return_address(0)

static int count(const std::vector<u32> &offers) { return std::count(offers.begin(), offers.end(), 1); }

void __syncthreads() { meet(AWAITS_BLOCK, CALLER, 0); }
int __syncthreads_count(int holds) { return count(meet(AWAITS_BLOCK, CALLER, holds != 0)); }
int __syncthreads_or(int holds) { return count(meet(AWAITS_BLOCK, CALLER, holds != 0)) > 0; }
int __syncthreads_and(int holds) { return count(meet(AWAITS_BLOCK, CALLER, !holds)) == 0; }

static const std::vector<u32> &meet_warp(u32 members, const void *place, u32 value) {
    const std::vector<u32> &offers = meet(AWAITS_WARP, place, value);
    if (members != (1ull << offers.size()) - 1) fail("the member mask is not the warp");
    return offers;
}

int __any_sync(u32 members, int holds) { return count(meet_warp(members, CALLER, holds != 0)) > 0; }
int __all_sync(u32 members, int holds) { return count(meet_warp(members, CALLER, !holds)) == 0; }

u32 __ballot_sync(u32 members, int holds) {
    u32 ballot = 0;
    for (u32 bit : meet_warp(members, CALLER, u32(holds != 0) << rank % 32)) ballot |= bit;
    return ballot;
}

// `source` counts from the start of the thread's group of `width` lanes. Outside it, a thread reads itself.
static u32 shuffle(u32 members, const void *place, u32 value, u32 source, u32 width) {
    const std::vector<u32> &offers = meet_warp(members, place, value);
    return source < width ? offers.at(rank % 32 / width * width + source) : value;
}

u32 __shfl_sync(u32 members, u32 value, u32 lane, u32 width) {
    return shuffle(members, CALLER, value, lane % width, width);
}

u32 __shfl_up_sync(u32 members, u32 value, u32 step, u32 width) {
    return shuffle(members, CALLER, value, rank % width - step, width);
}

u32 __shfl_down_sync(u32 members, u32 value, u32 step, u32 width) {
    return shuffle(members, CALLER, value, rank % width + step, width);
}

u32 __shfl_xor_sync(u32 members, u32 value, u32 step, u32 width) {
    return shuffle(members, CALLER, value, rank % width ^ step, width);
}

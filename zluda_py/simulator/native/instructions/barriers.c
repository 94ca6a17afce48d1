// The work-group's barrier. gfx12 splits it in two: a wave signals, may go on working, and waits later.
#include "gpu/instruction.h"

enum { WORK_GROUP_BARRIER = UINT16_MAX };  // -1, in however many bits

static void signal_barrier(Wave *wave, const Instruction *instruction) {
    if (wave->barriers_signalled++ != wave->barriers_awaited)
        fault(wave, "met a second signal to a barrier, with no wait between");
}

static void await_barrier(Wave *wave, const Instruction *instruction) {
    if (++wave->barriers_awaited != wave->barriers_signalled)
        fault(wave, "met a wait for a barrier that the wave has not signalled");
    wave->state = WAVE_AT_BARRIER;
}

static void signal_and_await(Wave *wave, const Instruction *instruction) {
    signal_barrier(wave, instruction);
    await_barrier(wave, instruction);
}

static const char *bind_half(Instruction *instruction) {
    const Operand *barrier = &instruction->operands[0];
    return barrier->kind != OPERAND_SGPR && (uint16_t)barrier->value == WORK_GROUP_BARRIER ? NULL
                                                                                           : "this barrier";
}

PLAIN(s_barrier, signal_and_await)
OPCODE(s_barrier_signal, .execute = signal_barrier, .bind = bind_half)
OPCODE(s_barrier_wait, .execute = await_barrier, .bind = bind_half)

// Repeats without Python what Python has done for the same arguments. shortcuts.py says when that is right,
// and has the same layouts.
#pragma once

#include <stdbool.h>

#include "bridge.h"

enum { KEY_WORDS = 6, OUTPUTS = 2 };

enum form { ANSWER, WORK, WAIT, LAUNCH, RUNTIME_LAUNCH, LAUNCH_EX, RUNTIME_LAUNCH_EX, PUSH, POP };

struct shortcut {
    word form;
    entry_point python;
    entry_point teach;         // gives a lesson from malloc, or null
    entry_point fail;          // reports work that was only partly queued
    word masks[KEY_WORDS];     // the bits of each argument that the outcome depends on
    word outputs[OUTPUTS][2];  // an argument's position, and the size of what it points to
};

// The address of a shortcut has its lowest bit set, which tells it from an entry point.
static inline const struct shortcut *as_shortcut(entry_point entry) {
    return (word)entry & 1 ? (const struct shortcut *)((word)entry - 1) : 0;
}

// There are 11 arguments, which is what cuLaunchKernel takes.
word shortcut_call(const struct shortcut *shortcut, const word *arguments);

// bridge.c
word call_python(entry_point entry, const word *arguments);

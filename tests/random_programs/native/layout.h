#pragma once

typedef unsigned u32;

// The output is TOTALS words for atomics, then two words a thread.
enum { INPUT_WORDS = 128, TOTALS = 8, MOST_THREADS = 160 };

struct Dimensions {
    u32 x, y, z;
};

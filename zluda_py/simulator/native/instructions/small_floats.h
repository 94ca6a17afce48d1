// The 8-bit floats. gfx12 has the OCP formats. CDNA 3 has the FNUZ ones, whose bias is one more, and whose
// only value that is not a number takes the place of -0.
#pragma once

#include <stdint.h>

typedef enum { FP8, BF8, FP8_FNUZ, BF8_FNUZ } SmallFormat;

float as_small_float(uint8_t bits, SmallFormat format);

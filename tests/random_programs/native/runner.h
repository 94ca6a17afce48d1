#pragma once

#include <string>
#include <vector>

#include "layout.h"

struct Launch {
    std::string module, kernel;
    u32 blocks;
    Dimensions block;
    alignas(8) u32 input[INPUT_WORDS];

    u32 threads() const { return block.x * block.y * block.z; }
};

// Defined by host.cpp or by driver.cpp. `output` starts as zeros.
void run(const Launch &launch, std::vector<u32> &output);

[[noreturn]] void fail(const std::string &message);

// Reads one launch a line, and prints one output a line.
#include "runner.h"

#include <unistd.h>

#include <iostream>

enum { PATIENCE_SECONDS = 120 };

void fail(const std::string &message) {
    std::cerr << message << std::endl;
    _exit(1);
}

int main() {
    Launch launch;
    Dimensions &block = launch.block;
    while (std::cin >> launch.module >> launch.kernel >> launch.blocks >> block.x >> block.y >> block.z) {
        for (u32 &word : launch.input) std::cin >> word;
        std::vector<u32> output(TOTALS + 2 * launch.blocks * launch.threads());
        alarm(PATIENCE_SECONDS);
        run(launch, output);
        for (u32 word : output) std::cout << word << ' ';
        std::cout << std::endl;
    }
}

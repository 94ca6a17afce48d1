// What the calls for virtual memory need of the pools.
#pragma once

#include "hsa/agents.h"

// False if the agent has less than `size` left. It is given back by subtracting from `memory_used`.
bool take_memory(Agent *owner, size_t size);

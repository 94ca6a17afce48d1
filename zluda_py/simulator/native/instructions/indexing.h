#pragma once

#include "gpu/instruction.h"

// Executes any instruction while MODE_INDEXES_VGPRS is on.
Executor execute_indexed;

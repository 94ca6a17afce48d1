// Opcodes are named as on gfx11. Other generations spell many of them differently.
#pragma once

#include <stddef.h>

#include "gpu/target.h"

// Writes the name of the row that has the mnemonic's meaning on that generation.
void resolve_alias(Generation generation, const char *mnemonic, char *name, size_t capacity);

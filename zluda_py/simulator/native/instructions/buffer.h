// The untyped buffer instructions. Their rows are in flat.c, whose operations they share.
#pragma once

#include "instructions/memory.h"

Executor buffer_load, buffer_store, buffer_atomic;
const char *bind_buffer(Instruction *instruction);

#define IN_BUFFER(action, suffix, ...)                                                  \
    OPCODE(buffer_##action##_##suffix, .execute = buffer_##action, .bind = bind_buffer, \
           .modifiers = WITH(offset) | WITH(offen) | WITH(idxen) | CACHE_POLICIES,      \
           .detail = ACCESS(__VA_ARGS__))

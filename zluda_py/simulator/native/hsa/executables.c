// Executables: a loaded code object, and the variables that the host defined for it beforehand.
#include <stdlib.h>

#include "gpu/code_object.h"
#include "gpu/report.h"
#include "hsa/agents.h"

enum {
    HSA_EXECUTABLE_SYMBOL_INFO_TYPE = 0,
    HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH = 1,
    HSA_EXECUTABLE_SYMBOL_INFO_NAME = 2,
    HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE = 9,
    HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST = 10,
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK = 15,
    HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS = 21,
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT = 22,
};

enum { HSA_SYMBOL_KIND_VARIABLE, HSA_SYMBOL_KIND_KERNEL };

typedef struct {
    const void *image;
    size_t size;
} Reader;

typedef struct {
    Symbol *externals;
    CodeObject *code;
} Executable;

static Symbol *symbols_of(const Executable *executable) {
    return executable->code ? executable->code->symbols : NULL;
}

Status hsa_code_object_reader_create_from_memory(const void *image, size_t size, Reader **reader) {
    if (!image || size == 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    *reader = allocate(sizeof **reader);
    **reader = (Reader){image, size};
    return HSA_STATUS_SUCCESS;
}

Status hsa_code_object_reader_destroy(Reader *reader) {
    free(reader);
    return HSA_STATUS_SUCCESS;
}

Status hsa_executable_create_alt(int profile, int rounding, const char *options, Executable **executable) {
    *executable = allocate(sizeof **executable);
    return HSA_STATUS_SUCCESS;
}

Status hsa_executable_destroy(Executable *executable) {
    if (executable->code) unload_code_object(executable->code);
    free_symbols(executable->externals);
    free(executable);
    return HSA_STATUS_SUCCESS;
}

Status hsa_executable_agent_global_variable_define(Executable *executable, Agent *agent, const char *name,
                                                   void *address) {
    add_symbol(&executable->externals, name, address);
    return HSA_STATUS_SUCCESS;
}

Status hsa_executable_load_agent_code_object(Executable *executable, Agent *agent, Reader *reader,
                                             const char *options, CodeObject **loaded) {
    if (executable->code) {
        report("holds only one code object in an executable");
        return HSA_STATUS_ERROR;
    }
    executable->code = load_code_object(agent->target, reader->image, reader->size, executable->externals);
    if (loaded) *loaded = executable->code;
    return executable->code ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
}

// Loading has already resolved every symbol.
Status hsa_executable_freeze(Executable *executable, const char *options) { return HSA_STATUS_SUCCESS; }

Status hsa_executable_get_symbol_by_name(Executable *executable, const char *name, Agent **agent,
                                         const Symbol **symbol) {
    *symbol = find_symbol(symbols_of(executable), name) ?: find_symbol(executable->externals, name);
    return *symbol ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

Status hsa_executable_iterate_symbols(Executable *executable, Status (*visit)(Executable *, Symbol *, void *),
                                      void *data) {
    Status status = HSA_STATUS_SUCCESS;
    for (Symbol *symbol = symbols_of(executable); symbol && status == HSA_STATUS_SUCCESS;
         symbol = symbol->next)
        status = visit(executable, symbol, data);
    return status;
}

Status hsa_executable_symbol_get_info(const Symbol *symbol, int attribute, void *answer) {
    const KernelDescriptor *descriptor = symbol->address;
    switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
        return ANSWER(uint32_t, symbol->is_kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH: return ANSWER(uint32_t, strlen(symbol->name));
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME:
        memcpy(answer, symbol->name, strlen(symbol->name));
        return HSA_STATUS_SUCCESS;
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: return ANSWER(uint32_t, symbol->size);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST: return ANSWER(bool, false);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS:
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: return ANSWER(uint64_t, (uintptr_t)symbol->address);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
        return ANSWER(bool, symbol->is_kernel && descriptor->uses_dynamic_stack);
    }
    report("does not know symbol attribute %#x", attribute);
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

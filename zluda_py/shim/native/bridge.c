#include "bridge.h"

#include <string.h>

#include "python.h"

static bool is_named(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    return !strncmp(name, prefix, length) &&
           (!strcmp(name + length, "GetErrorName") || !strcmp(name + length, "GetErrorString"));
}

// Answers without Python. A program asks what the error means next, and prints the text unchecked.
static word refuse(const char *name, word code, word second_argument) {
    static const char explanation[] = "zluda-py is not running";
    bool returns_text = is_named(name, "cuda") || !strcmp(name, "nvmlErrorString") ||
                        strstr(name, "GetStatusName") || strstr(name, "GetStatusString");
    if (returns_text) return (word)explanation;
    if (is_named(name, "cu") && second_argument) *(const char **)second_argument = explanation;
    return code;
}

word zluda_py_call(const struct library *library, int index, PARAMETERS) {
    const char *name = library->names[index];
    enum python_state state = python_state();
    if (state != PYTHON_RUNNING)
        return refuse(name, state == PYTHON_FINISHED ? library->finished : library->not_started, w1);

    struct exception_in_flight exception = python_set_exception_aside();
    entry_point entry = library->entry_points[index];
    if (!entry) {
        entry = (entry_point)python_resolve(library->package, library->soname, name);
        library->entry_points[index] = entry;
    }
    word result = entry ? entry(ARGUMENTS) : refuse(name, library->not_started, w1);
    python_put_exception_back(exception);
    python_raise_deferred();
    return result;
}

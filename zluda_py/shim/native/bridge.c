#include "bridge.h"

#include <string.h>

#include "python.h"
#include "shortcuts.h"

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

static inline word enter(entry_point entry, PARAMETERS) {
    struct exception_in_flight exception = python_set_exception_aside();
    word result = entry(ARGUMENTS);
    python_put_exception_back(exception);
    return result;
}

word call_python(entry_point entry, const word *a) {
    return enter(entry, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], 0, 0, 0, 0, 0, 0, 0, 0,
                 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

word zluda_py_call(const struct library *library, int index, PARAMETERS) {
    const char *name = library->names[index];
    enum python_state state = python_state();
    if (state != PYTHON_RUNNING)
        return refuse(name, state == PYTHON_FINISHED ? library->finished : library->not_started, w1);

    entry_point entry = library->entry_points[index];
    if (!entry) {
        struct exception_in_flight exception = python_set_exception_aside();
        entry = (entry_point)python_resolve(library->package, library->soname, name);
        library->entry_points[index] = entry;
        python_put_exception_back(exception);
    }
    const struct shortcut *shortcut = as_shortcut(entry);
    word result = shortcut ? shortcut_call(shortcut, (word[]){w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10})
                  : entry  ? enter(entry, ARGUMENTS)
                           : refuse(name, library->not_started, w1);
    python_raise_deferred();
    return result;
}

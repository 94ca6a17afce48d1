#define _GNU_SOURCE
#include "python.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bridge.h"
#include "python_api.h"

// Tells the user why Python is unavailable, and is false.
#define FAIL(format, ...) (dprintf(2, "zluda-py: " format "\n", ##__VA_ARGS__), false)

static struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(DECLARE)
} python;

static bool available;
static bool embedded;  // we started it, and never finalise it
static char boot_script[PATH_MAX];
static PyObject *resolver;  // guarded by the GIL
static __thread PyObject *deferred_error;

// ---- Forks and exits of a C host, of which Python would otherwise not hear

static __thread bool forking_outside_python;
static __thread int gil_before_fork;

static void before_fork(void) {
    forking_outside_python = !python.PyGILState_Check();
    if (!forking_outside_python) return;
    gil_before_fork = python.PyGILState_Ensure();
    python.PyOS_BeforeFork();
}

static void after_fork(void (*tell_python)(void)) {
    if (!forking_outside_python) return;
    tell_python();
    python.PyGILState_Release(gil_before_fork);
}

static void after_fork_in_parent(void) { after_fork(python.PyOS_AfterFork_Parent); }
static void after_fork_in_child(void) { after_fork(python.PyOS_AfterFork_Child); }

static void call_at_exit(int status, void *function) {
    (void)status;
    int gil = python.PyGILState_Ensure();
    if (!python.PyObject_CallFunction(function, NULL)) python.PyErr_WriteUnraisable(function);
    python.PyGILState_Release(gil);
}

// Called by host.py. False if the interpreter is the host's, which is gone by the time of C's exit handlers.
PUBLIC int zluda_py_at_exit(PyObject *function) {
    if (!embedded) return false;
    python.Py_IncRef(function);
    return on_exit(call_at_exit, function) == 0;
}

__attribute__((destructor)) static void run_python_exit_handlers(void) {
    if (!embedded) return;
    int gil = python.PyGILState_Ensure();
    python.PyRun_SimpleStringFlags("import atexit; atexit._run_exitfuncs()", NULL);
    python.PyGILState_Release(gil);
}

// ---- Starting or joining

// The first fields of ZLUDA_PY_PYTHON (see cli/environment.py). Each is empty if it is not known.
struct installation {
    char *version, *executable, *libpython;
};

static char *next_field(char **rest) { return *rest ? strsep(rest, ":") : ""; }

static bool bind_functions(void *library) {
#define BIND(result, name, ...) \
    if (!(python.name = dlsym(library, #name))) return FAIL("this Python lacks %s", #name);
    PYTHON_FUNCTIONS(BIND)
    return true;
}

static bool join(const struct installation *ours, const char *host_version) {
    size_t length = strlen(ours->version);
    if (length && (strncmp(host_version, ours->version, length) || host_version[length] != '.'))
        return FAIL("this program runs on Python %.*s, but zluda-py is installed for Python %s. Install "
                    "zluda-py in the program's own environment (Python 3.11 or later), and use that copy.",
                    (int)strcspn(host_version, " "), host_version, ours->version);
    if (!bind_functions(RTLD_DEFAULT)) return false;
    return python.Py_IsInitialized() || FAIL("this program has a Python of its own, which is not running");
}

// Isolated mode ignores PYTHONHOME and PYTHONPATH and leaves the locale alone, and the absolute path of
// the executable keeps PATH out of the search for the standard library. Without `site`, the .pth files
// of other packages cost no time; boot.py adds the packages' folders.
static PyStatus initialise(char *executable) {
    PyPreConfig preconfig;
    python.PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = python.Py_PreInitialize(&preconfig);
    if (status.failed) return status;

    PyConfig config;
    python.PyConfig_InitPythonConfig(&config);  // the isolated one takes no options
    config.install_signal_handlers = false;
    status = python.PyConfig_SetBytesArgv(&config, 3, (char *[]){executable, "-I", "-S"});
    if (!status.failed) status = python.Py_InitializeFromConfig(&config);
    python.PyConfig_Clear(&config);
    return status;
}

// The first import of `_signal` takes over SIGINT even in isolated mode, so get it done and undo that.
static void leave_sigint_alone(void) {
    struct sigaction hosts;
    sigaction(SIGINT, NULL, &hosts);
    python.PyRun_SimpleStringFlags("import _signal", NULL);
    sigaction(SIGINT, &hosts, NULL);
}

static bool start(const struct installation *ours) {
    if (!*ours->executable)
        return FAIL("cannot find Python. Start this program with `zluda-py run`, or after "
                    "`eval \"$(zluda-py env)\"`.");
    if (!*ours->libpython)
        return FAIL("%s has no shared libpython, so only Python programs can use it. Install the library "
                    "(libpython%s on Debian and Ubuntu), or install zluda-py with a Python that has one.",
                    ours->executable, ours->version);
    // Globally, because extension modules expect to find Python's symbols in the program.
    void *library = dlopen(ours->libpython, RTLD_NOW | RTLD_GLOBAL);
    if (!library) return FAIL("cannot load Python: %s", dlerror());
    if (!bind_functions(library)) return false;
    if (python.Py_IsInitialized()) return true;  // the host had loaded the same file privately

    PyStatus status = initialise(ours->executable);
    if (status.failed)
        return FAIL("cannot start %s: %s", ours->executable, status.message ? status.message : "it exited");
    leave_sigint_alone();
    python.PyEval_SaveThread();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    embedded = true;
    return true;
}

static bool find_boot_script(void) {
    Dl_info this_library;
    if (!dladdr(&python, &this_library)) return FAIL("cannot find its own files");
    const char *path = this_library.dli_fname;
    snprintf(boot_script, sizeof boot_script, "%.*s/../shim/boot.py", (int)(strrchr(path, '/') - path), path);
    return access(boot_script, R_OK) == 0 || FAIL("cannot read %s: %s", boot_script, strerror(errno));
}

// Runs no Python in a host's interpreter: a thread that waits here may be holding the GIL.
static void start_or_join(void) {
    const char *setting = getenv("ZLUDA_PY_PYTHON");
    char *rest = setting ? strdupa(setting) : NULL;
    struct installation ours;
    ours.version = next_field(&rest);
    ours.executable = next_field(&rest);
    ours.libpython = next_field(&rest);

    const char *(*host_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    available = find_boot_script() && (host_version ? join(&ours, host_version()) : start(&ours));
}

enum python_state python_state(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_or_join);
    if (!available) return PYTHON_UNAVAILABLE;
    if (python.Py_IsInitialized()) return PYTHON_RUNNING;
    // Programs free their buffers in destructors that run during finalisation. The main thread can still
    // serve those; Python would end any other thread that asked for the GIL.
    bool finalising_here = syscall(SYS_gettid) == getpid() && python.PyGILState_GetThisThreadState();
    return finalising_here && resolver ? PYTHON_RUNNING : PYTHON_FINISHED;
}

// ---- Calls

static PyObject *load_resolver(void) {
    FILE *script = fopen(boot_script, "re");
    if (!script) return NULL;
    PyObject *globals = python.PyDict_New();
    if (!python.PyRun_FileExFlags(script, boot_script, Py_file_input, globals, globals, true, NULL))
        return NULL;
    return python.PyDict_GetItemString(globals, "resolve");
}

// boot.py reports its own failures, so what escapes it came from one of the host's signal handlers.
static void defer_current_error(void) {
    PyObject *type, *traceback;
    python.PyErr_Fetch(&type, &deferred_error, &traceback);
    python.PyErr_NormalizeException(&type, &deferred_error, &traceback);
    python.Py_DecRef(type);
    python.Py_DecRef(traceback);
}

void *python_resolve(const char *package, const char *soname, const char *name) {
    int gil = python.PyGILState_Ensure();
    PyObject *resolve = resolver ? resolver : load_resolver();
    if (resolve) resolver = resolve;
    PyObject *address = resolve ? python.PyObject_CallFunction(resolve, "sss", package, soname, name) : NULL;
    void *entry = address ? python.PyLong_AsVoidPtr(address) : NULL;
    if (!address) defer_current_error();
    python.Py_DecRef(address);
    python.PyGILState_Release(gil);
    return entry;
}

struct exception_in_flight python_set_exception_aside(void) {
    // A thread that Python does not know yet has none, and must get its lasting state from cffi.
    if (embedded || !python.PyGILState_GetThisThreadState()) return (struct exception_in_flight){0};
    int gil = python.PyGILState_Ensure();
    PyObject *type, *value, *traceback;
    python.PyErr_Fetch(&type, &value, &traceback);
    return (struct exception_in_flight){true, gil, type, value, traceback};
}

void python_put_exception_back(struct exception_in_flight exception) {
    if (!exception.is_held) return;
    if (exception.type) python.PyErr_Restore(exception.type, exception.value, exception.traceback);
    python.PyGILState_Release(exception.gil);
}

// Called by host.py.
PUBLIC void zluda_py_raise_after_call(PyObject *error) {
    python.Py_IncRef(error);
    deferred_error = error;
}

static int raise_error(void *error) {
    python.PyErr_Restore(python.PyObject_Type(error), error, NULL);
    return -1;
}

void python_raise_deferred(void) {
    if (deferred_error && !embedded) python.Py_AddPendingCall(raise_error, deferred_error);
    deferred_error = NULL;
}

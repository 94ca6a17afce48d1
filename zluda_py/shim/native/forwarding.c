// Preloaded by `--driver`. It stands between a program and another vendor's CUDA libraries, shows each call
// to tracing/other_driver.py, and passes it on unchanged.
//
// It has none of their sonames, so the program loads the libraries that it would load without us. A linked
// call reaches us because we come first; a function that is looked up is swapped for a stub that leads to it.
// Export tables pass as any other output does.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge.h"

#define QUOTE(text) #text
#define VALUE(macro) QUOTE(macro)
#define DRIVER "libcuda.so.1"

// ---- Stubs. Each puts the address of its route in r11, and jumps to `forward`.

struct route {
    const char *library, *name;
    void *_Atomic target;  // of a linked name, null until its first call
};
#define ROUTE_SIZE 24
#define STUB_SIZE 16
#define MOST_LOOKED_UP 8192
#define STUB(route) "endbr64; lea " route "(%rip), %r11; jmp forward; .balign " VALUE(STUB_SIZE) "\n"

#define PLAIN(number, name, soname) {soname, #name, NULL},
#define VERSIONED PLAIN
__attribute__((used)) static struct route linked[] = {
#include "all_exports.inc"
};
#undef PLAIN
#undef VERSIONED

__attribute__((used)) static struct route looked_up[MOST_LOOKED_UP];
static _Atomic size_t looked_up_count;

// A name with a single @ answers only a program that was linked with that release of the library.
#define LINKED_STUB(number, symbol) \
    ".globl " symbol "; .type " symbol ", @function; " symbol ": " STUB("linked+" #number "*" VALUE(ROUTE_SIZE))
#define PLAIN(number, name, soname) LINKED_STUB(number, #name)
#define VERSIONED(number, name, soname) \
    LINKED_STUB(number, "stub_" #number) ".symver stub_" #number ", " #name "@" soname "\n"
__asm__(".pushsection .text; .balign " VALUE(STUB_SIZE) "; linked_stubs:\n"
#include "all_exports.inc"
        "looked_up_stubs: .set .Lslot, 0; .rept " VALUE(MOST_LOOKED_UP) "\n"
        STUB("looked_up+.Lslot*" VALUE(ROUTE_SIZE))
        ".set .Lslot, .Lslot+1; .endr; end_of_stubs: .popsection");
__attribute__((visibility("hidden"))) extern char linked_stubs[], looked_up_stubs[], end_of_stubs[];

static bool is_stub(const void *function) {
    return (word)function >= (word)linked_stubs && (word)function < (word)end_of_stubs;
}

// ---- Passing a call on

// Everything that could be an argument, and later the result. tracing/frames.py has the same layout.
struct frame {
    word stack[24];
    word integers[6];
    word vectors[8][2];
    word rax, rdx;
    struct route *route;
    word is_recorded;
    void *python_thread;
    word results[2][2], alignment;
};
_Static_assert(sizeof(struct route) == ROUTE_SIZE && sizeof(struct frame) == 448 &&
                   offsetof(struct frame, rax) == 368 && offsetof(struct frame, results) == 408,
               "`forward` has these numbers");

__asm__(".pushsection .text\n"
        "forward: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "sub $448, %rsp; mov %rax, 368(%rsp); mov %r11, 384(%rsp)\n"
        ".set .Lat, 0; .rept 24; mov .Lat+16(%rbp), %rax; mov %rax, .Lat(%rsp); .set .Lat, .Lat+8; .endr\n"
        ".irp r, rdi, rsi, rdx, rcx, r8, r9; mov %\\r, .Lat(%rsp); .set .Lat, .Lat+8; .endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups %xmm\\n, 240+16*\\n(%rsp); .endr\n"
        "mov %rsp, %rdi; call before_call; mov %rax, %r11\n"
        ".set .Lat, 192; .irp r, rdi, rsi, rdx, rcx, r8, r9; mov .Lat(%rsp), %\\r; .set .Lat, .Lat+8; .endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups 240+16*\\n(%rsp), %xmm\\n; .endr\n"
        "mov 368(%rsp), %rax; call *%r11\n"
        "mov %rax, 368(%rsp); mov %rdx, 376(%rsp); movups %xmm0, 408(%rsp); movups %xmm1, 424(%rsp)\n"
        "mov %rsp, %rdi; call after_call\n"
        "mov 368(%rsp), %rax; mov 376(%rsp), %rdx; movups 408(%rsp), %xmm0; movups 424(%rsp), %xmm1\n"
        "leave; .cfi_def_cfa %rsp, 8; ret\n"
        ".cfi_endproc; .popsection");

typedef void *(*symbol_finder)(void *library, const char *name);

static symbol_finder real_dlsym(void) {
    static _Atomic symbol_finder found;
    if (!found) found = (symbol_finder)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return found;
}

static const char *driver_path(void) {
    static const char *_Atomic path;
    if (!path) path = strdup(getenv("ZLUDA_PY_DRIVER") ?: DRIVER);
    return path;
}

// A library that has the function stays loaded, since the route keeps its address.
static void *find_in(const char *file, const struct route *route, bool by_version) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return NULL;
    void *found = by_version ? dlvsym(library, route->name, route->library) : real_dlsym()(library, route->name);
    if (found && !is_stub(found)) return found;
    dlclose(library);
    return NULL;
}

static void *find_target(const struct route *route) {
    bool is_drivers = !strcmp(route->library, DRIVER);
    void *found = find_in(is_drivers ? driver_path() : route->library, route, false);
    // Wheels rename the libraries that they bundle, but not the versions of their symbols.
    for (struct link_map *map = _r_debug.r_map; map && !found && !is_drivers; map = map->l_next)
        if (*map->l_name) found = find_in(map->l_name, route, true);
    if (found) return found;
    dprintf(2, "zluda-py: the program needs %s, which its %s lacks\n", route->name, route->library);
    _exit(127);  // as the loader would
}

enum hook { BEGIN, END };

// False if Python is not running.
static bool tell_python(enum hook hook, struct frame *frame) {
    static const char *const names[] = {"begin", "end"};
    static _Atomic entry_point entry_points[2];
    static const struct library hooks = {"", "tracing.other_driver", names, entry_points, false, false};
    return (int)zluda_py_call(&hooks, hook, (word)frame, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                              0, 0, 0, 0, 0, 0, 0);
}

// Python fills this in. A caller must give up the GIL, or it might wait for a lock of the library's while the
// lock's holder waits to record a call.
PUBLIC struct {
    int (*is_held)(void);
    void *(*release)(void);
    void (*take)(void *thread);
} zluda_py_gil;

__attribute__((used)) static void *before_call(struct frame *frame) {
    int programs_errno = errno;
    struct route *route = frame->route;
    if (!route->target) route->target = find_target(route);
    frame->is_recorded = tell_python(BEGIN, frame);
    frame->python_thread = frame->is_recorded && zluda_py_gil.is_held() ? zluda_py_gil.release() : NULL;
    errno = programs_errno;
    return route->target;
}

__attribute__((used)) static void after_call(struct frame *frame) {
    int programs_errno = errno;
    if (frame->python_thread) zluda_py_gil.take(frame->python_thread);
    if (frame->is_recorded) tell_python(END, frame);
    errno = programs_errno;
}

// ---- Functions that are looked up

// Python calls this too, for what cuGetProcAddress has found.
PUBLIC void *zluda_py_stub_for(const char *library, const char *name, void *target) {
    if (is_stub(target)) return target;
    size_t slot = 0;
    for (; slot < looked_up_count && slot < MOST_LOOKED_UP; slot++)
        if (looked_up[slot].target == target && !strcmp(looked_up[slot].name, name))
            return looked_up_stubs + slot * STUB_SIZE;
    slot = looked_up_count++;
    if (slot == MOST_LOOKED_UP) dprintf(2, "zluda-py: the trace is incomplete: too many functions were looked up\n");
    if (slot >= MOST_LOOKED_UP || !(looked_up[slot].library = strdup(library)) || !(looked_up[slot].name = strdup(name)))
        return target;
    looked_up[slot].target = target;
    return looked_up_stubs + slot * STUB_SIZE;
}

// By hand, because a sanitizer calls dlsym before its own string functions work.
static bool starts_with(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix) text++, prefix++;
    return !*prefix;
}

static bool is_public(const char *name) {
    for (size_t index = 0; index < sizeof linked / sizeof *linked; index++)
        if (!strcmp(linked[index].name, name)) return true;
    return false;
}

static void *traced(const char *name, void *found) {
    Dl_info place;
    if (!dladdr(found, &place)) return found;
    bool is_drivers = starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z';
    if (is_drivers && !strcmp(place.dli_fname, driver_path())) return zluda_py_stub_for(DRIVER, name, found);
    return is_public(name) ? zluda_py_stub_for(place.dli_fname, name, found) : found;
}

PUBLIC void *dlsym(void *library, const char *name) {
    if (library != RTLD_NEXT && (starts_with(name, "cu") || starts_with(name, "__cuda") || starts_with(name, "nvml"))) {
        void *found = real_dlsym()(library, name);
        bool is_ours = is_stub(found);
        if (is_ours) found = real_dlsym()(RTLD_NEXT, name);  // we have names that the driver may lack
        if (found) return traced(name, found);
        if (is_ours) return NULL;
    }
    // This must compile to a jump: the real dlsym reads its return address to learn who is asking.
    return real_dlsym()(library, name);
}

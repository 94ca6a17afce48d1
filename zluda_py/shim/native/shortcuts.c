// Each thread has its own memos, so using one takes no lock.
#include "shortcuts.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lessons.h"

enum { SLOTS = 4096, PROBES = 8, CONFIGURATIONS = 8 };

// All that a call's outcome may depend on in the calling thread. Python keeps it.
struct thread_state {
    word contexts;
    uint32_t ordinal, last_error;
};

struct key {
    const struct shortcut *shortcut;
    struct thread_state state;
    word words[KEY_WORDS];
};

struct memo {
    struct key key;
    word epoch;
    word successes;  // of Python's
    word outputs[OUTPUTS];
    void *lesson;
};

struct configuration {
    word grid[2], block[2], shared, stream;
};

static __thread struct thread {
    struct thread_state state;
    struct memo **memos;
    word depth;  // of configurations; Python holds those that do not fit
    struct configuration configurations[CONFIGURATIONS];
} this_thread;

struct process zluda_py_process;
static pthread_key_t at_thread_exit;

PUBLIC struct thread_state *zluda_py_thread_state(void) { return &this_thread.state; }

PUBLIC void *zluda_py_copy(const void *bytes, size_t size) {
    void *copy = malloc(size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

PUBLIC word zluda_py_add(counter *count, int change) { return atomic_fetch_add(count, change); }

// ---- Memos

static void free_memos(void *table) {
    struct memo **memos = table;
    this_thread.memos = NULL;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (memos[slot]) free(memos[slot]->lesson);
        free(memos[slot]);
    }
    free(memos);
}

__attribute__((constructor)) static void initialise(void) { pthread_key_create(&at_thread_exit, free_memos); }

// The key's memo, or else the place for it.
static struct memo **slot_of(struct memo **memos, const struct key *key, word epoch) {
    word words[sizeof *key / sizeof(word)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = (hash + words[i]) * 0x9E3779B97F4A7C15;
    hash >>= 40;
    struct memo **least_used = &memos[hash % SLOTS];
    for (int probe = 0; probe < PROBES; probe++) {
        struct memo **slot = &memos[(hash + probe) % SLOTS];
        if (!*slot || (*slot)->epoch != epoch || !memcmp(&(*slot)->key, key, sizeof *key)) return slot;
        if ((*slot)->successes < (*least_used)->successes) least_used = slot;
    }
    return least_used;
}

static bool is_for(const struct memo *memo, const struct key *key, word epoch) {
    return memo && memo->epoch == epoch && !memcmp(&memo->key, key, sizeof *key);
}

// Null if anything has changed since the call began. A memo lasts only until Python next runs in this thread.
static struct memo *make_memo(struct thread *thread, const struct key *key, word epoch) {
    if (zluda_py_process.paused || zluda_py_process.epoch != epoch) return NULL;
    if (memcmp(&thread->state, &key->state, sizeof key->state)) return NULL;
    if (!thread->memos) {
        if (!(thread->memos = calloc(SLOTS, sizeof *thread->memos))) return NULL;
        pthread_setspecific(at_thread_exit, thread->memos);
    }
    struct memo **slot = slot_of(thread->memos, key, epoch);
    if (!*slot && !(*slot = calloc(1, sizeof **slot))) return NULL;
    if (!is_for(*slot, key, epoch)) {
        free((*slot)->lesson);
        **slot = (struct memo){.key = *key, .epoch = epoch};
    }
    return *slot;
}

// A lesson costs more than a call, so it is asked for at the second success, and then ever more rarely.
static void learn(struct thread *thread, const struct key *key, word epoch, const word *arguments) {
    const struct shortcut *shortcut = key->shortcut;
    struct memo *memo = make_memo(thread, key, epoch);
    if (!memo) return;
    word successes = ++memo->successes;
    for (int i = 0; i < OUTPUTS && shortcut->outputs[i][1]; i++)
        memcpy(&memo->outputs[i], (void *)arguments[shortcut->outputs[i][0]], shortcut->outputs[i][1]);
    if (!shortcut->teach || successes < 2 || successes & (successes - 1)) return;
    void *lesson = (void *)call_python(shortcut->teach, arguments);
    memo = make_memo(thread, key, epoch);
    if (memo && !memo->lesson)
        memo->lesson = lesson;
    else
        free(lesson);
}

// ---- Arguments

// CUlaunchConfig and cudaLaunchConfig_t. The driver's `shared` has only 32 bits.
struct launch_config {
    uint32_t grid[3], block[3];
    word shared, stream, attributes;
    uint32_t attribute_count;
};

static bool read_request(enum form form, const word *a, struct launch_request *request) {
    if (form == LAUNCH) {
        *request = (struct launch_request){
            a[0], a[8], {a[1], a[2], a[3]}, {a[4], a[5], a[6]}, (uint32_t)a[7], (void *)a[9], (void *)a[10]};
    } else if (form == RUNTIME_LAUNCH) {  // a dim3 takes two words
        *request = (struct launch_request){
            a[0], a[7], {a[1], a[1] >> 32, a[2]}, {a[3], a[3] >> 32, a[4]}, a[6], (void *)a[5], NULL};
    } else {
        const struct launch_config *config = (const void *)a[0];
        if (!config || config->attribute_count) return false;
        *request = (struct launch_request){a[1], config->stream, .shared = config->shared, (void *)a[2], NULL};
        memcpy(request->grid, config->grid, sizeof config->grid);
        memcpy(request->block, config->block, sizeof config->block);
        if (form == LAUNCH_EX) request->shared = (uint32_t)config->shared, request->extra = (void *)a[3];
    }
    return true;
}

// A memo is read back from them, so each needs a place of its own.
static bool has_outputs(const struct shortcut *shortcut, const word *arguments) {
    _Static_assert(OUTPUTS == 2, "each is compared with the one before");
    word earlier = 0;
    for (int i = 0; i < OUTPUTS && shortcut->outputs[i][1]; i++) {
        word place = arguments[shortcut->outputs[i][0]];
        if (!place || place == earlier) return false;
        earlier = place;
    }
    return true;
}

static int repeat_answer(const struct shortcut *shortcut, const struct memo *memo, const word *arguments) {
    for (int i = 0; i < OUTPUTS && shortcut->outputs[i][1]; i++)
        memcpy((void *)arguments[shortcut->outputs[i][0]], &memo->outputs[i], shortcut->outputs[i][1]);
    return DONE;
}

// ---- The stack of `<<<...>>>`

static word push(struct thread *thread, const struct shortcut *shortcut, const word *arguments) {
    word depth = thread->depth++;
    if (depth >= CONFIGURATIONS) return call_python(shortcut->python, arguments);
    memcpy(&thread->configurations[depth], arguments, sizeof(struct configuration));
    return DONE;
}

static word pop(struct thread *thread, const struct shortcut *shortcut, const word *a) {
    if (!a[0] || !a[1] || !a[2] || !a[3] || !thread->depth || --thread->depth >= CONFIGURATIONS)
        return call_python(shortcut->python, a);
    const struct configuration *top = &thread->configurations[thread->depth];
    memcpy((void *)a[0], top->grid, 3 * sizeof(uint32_t));
    memcpy((void *)a[1], top->block, 3 * sizeof(uint32_t));
    *(word *)a[2] = top->shared;
    *(word *)a[3] = top->stream;
    return DONE;
}

word shortcut_call(const struct shortcut *shortcut, const word *arguments) {
    struct thread *thread = &this_thread;
    enum form form = shortcut->form;
    if (form == PUSH) return push(thread, shortcut, arguments);
    if (form == POP) return pop(thread, shortcut, arguments);

    struct key key = {shortcut, thread->state, {0}};
    struct launch_request request;
    if (form >= LAUNCH) {
        if (!read_request(form, arguments, &request)) return call_python(shortcut->python, arguments);
        key.words[0] = request.kernel, key.words[1] = request.stream;
        memcpy(&key.words[2], request.block, sizeof request.block);
    } else {
        if (!has_outputs(shortcut, arguments)) return call_python(shortcut->python, arguments);
        for (int i = 0; i < KEY_WORDS; i++) key.words[i] = arguments[i] & shortcut->masks[i];
    }

    word epoch = zluda_py_process.epoch;
    const struct memo *memo = thread->memos ? *slot_of(thread->memos, &key, epoch) : NULL;
    if (is_for(memo, &key, epoch) && (form == ANSWER || memo->lesson)) {
        int outcome = form == ANSWER ? repeat_answer(shortcut, memo, arguments)
                                     : follow(memo->lesson, form, epoch, form >= LAUNCH ? &request : NULL);
        if (outcome >= 0) return outcome;
        return call_python(outcome == PARTLY_DONE ? shortcut->fail : shortcut->python, arguments);
    }
    word result = call_python(shortcut->python, arguments);
    if ((int)result == DONE || (form == WAIT && (int)result == NOT_READY)) learn(thread, &key, epoch, arguments);
    return result;
}

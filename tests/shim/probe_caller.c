// Calls made as a real client makes them: with arguments placed by a C compiler, and from C threads.
#include <pthread.h>
#include <stddef.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { char bytes[64]; } token;
typedef struct { int x, y, z, w, kind; } format;

int launch(void *function, dim3 grid, dim3 block, void *arguments, size_t shared, void *stream);
int straddle(int a, int b, int c, int d, int e, dim3 shape, int f);
int open_token(int before, token token, float scale, int after);
format make_format(int x, int kind);

int call_launch(void) { return launch((void *)1, (dim3){2, 3, 4}, (dim3){5, 6, 7}, (void *)8, 9, (void *)10); }
int call_straddle(void) { return straddle(1, 2, 3, 4, 5, (dim3){6, 7, 8}, 9); }
int call_open_token(void) { return open_token(-1, (token){"sixty-four bytes on the stack"}, 0.5f, -2); }

int call_make_format(void) {
    format made = make_format(32, 2);
    return made.x * 100 + made.kind;
}

int count_call(void);

static void *count_three_calls(void *unused) {
    for (int call = 0; call < 3; call++) count_call();
    return unused;
}

void call_from_a_new_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, count_three_calls, NULL);
    pthread_join(thread, NULL);
}

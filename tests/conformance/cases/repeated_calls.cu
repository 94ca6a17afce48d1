// A call that has succeeded many times must still notice whatever has changed since.
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define OFTEN(statement) \
    for (int repeat = 0; repeat < TIMES; repeat++) statement
enum { TIMES = 6 };

__global__ void append(int *digits, int digit) { *digits = (*digits * 10 + digit) % 1000000; }

static int *target;
static CUfunction add;

static CUresult add_in(CUstream stream, int amount = 1) {
    void *parameters[] = {&target, &amount};
    return launch(add, 1, 1, stream, parameters);
}

static CUmodule prepare(void) {
    CUmodule module = load_kernels();
    add = kernel(module, "add");
    target = new_pinned_zeros(64);
    return module;
}

CASE(each_launch_has_its_own_arguments) {
    new_context();
    CUmodule module = prepare();
    CUfunction mix = kernel(module, "mix"), visit = kernel(module, "visit");
    struct { char a; double b; short c; struct { void *next; int value; } d; double *sum; char e; } all;
    size_t size = (char *)(&all.e + 1) - &all.a;
    void *pointers[] = {&all.a, &all.b, &all.c, &all.d, &all.sum, &all.e};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &all, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    double *sums = (double *)new_pinned_zeros(64);
    for (int n = 0; n < 20; n++) {
        all = {char(n), 100.0 * n, short(3 * n), {NULL, 10000 * n}, sums + n, char(5 * n)};
        void **by_pointer = n % 2 ? pointers : NULL, **by_buffer = n % 2 ? NULL : extra;
        OK(n < 10 ? cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, 0, by_pointer, by_buffer)
                  : cuLaunchKernelEx(&config, mix, by_pointer, by_buffer));
    }
    int *visits = new_pinned_zeros(TIMES * 2 * 3 * 8);
    void *parameters[] = {&visits};
    OFTEN(OK(cuLaunchKernel(visit, repeat + 1, 2, 3, 2, 2, 2, 0, 0, parameters, NULL)));
    OFTEN(OK(cudaLaunchKernel(visit, dim3(3, repeat + 1, 2), dim3(1, 2, 4), parameters, 0, 0)));
    OK(cuCtxSynchronize());
    for (int n = 0; n < 20; n++) EQUAL(sums[n], 10109 * n);
    for (int index = 0; index < TIMES * 48; index++) EQUAL(visits[index], 2 * (TIMES - index / 48));

    EQUAL(cuLaunchKernel(mix, 0, 1, 1, 1, 1, 1, 0, 0, pointers, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernel(mix, 1, 65536, 1, 1, 1, 1, 0, 0, pointers, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 1 << 20, 0, pointers, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, 0, pointers, extra), CUDA_ERROR_INVALID_VALUE);
    OK(cuFuncSetAttribute(mix, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16));
    EQUAL(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 32, 0, pointers, NULL), CUDA_ERROR_INVALID_VALUE);
}

static int nested(int *digits, int depth) {
    if (depth) append<<<1, 1>>>(digits, nested(digits, depth - 1));
    return depth % 10;
}

CASE(a_launch_may_be_among_the_arguments_of_another) {
    new_context();
    int *digits = new_pinned_zeros(1);
    nested(digits, 13);
    OK(cudaDeviceSynchronize());
    EQUAL(*digits, 789012);
    OK(cudaGetLastError());
}

CASE(the_legacy_stream_keeps_its_order) {
    new_context();
    CUstream blocking = new_stream(0);
    int *digits = new_pinned_zeros(1);
    for (int round = 0; round < 2 * TIMES; round++) {
        CUstream first = round % 2 ? blocking : 0, second = round % 2 ? 0 : blocking;
        close_gate(first);
        append<<<1, 1, 0, first>>>(digits, 1);
        append<<<1, 1, 0, first>>>(digits, 2);
        EQUAL(cuStreamQuery(0), CUDA_ERROR_NOT_READY);
        append<<<1, 1, 0, second>>>(digits, 3);
        append<<<1, 1, 0, second>>>(digits, 4);
        append<<<1, 1, 0, first>>>(digits, 5);
        append<<<1, 1, 0, second>>>(digits, 6);
        open_gate();
        OK(cuStreamSynchronize(0));
        EQUAL(*digits, 123456);
    }
}

static void *count_in_turn(void *context) {
    OK(cuCtxSetCurrent((CUcontext)context));
    int *digits = new_pinned_zeros(1);
    for (int round = 0; round < 4; round++) {
        CUstream own = new_stream(0);
        for (int batch = 0; batch < 10; batch++) {
            for (int digit = 1; digit <= 6; digit++) append<<<1, 1, 0, (batch + digit) % 2 ? own : 0>>>(digits, digit);
            OK(cuStreamSynchronize(0));
            EQUAL(*digits, 123456);
            *digits = 0;
        }
        OK(cuStreamDestroy(own));
    }
    return NULL;
}

CASE(the_legacy_stream_keeps_its_order_among_threads) {
    CUcontext context = new_context();
    pthread_t threads[4];
    for (pthread_t &thread : threads) OK(pthread_create(&thread, NULL, count_in_turn, context));
    for (pthread_t thread : threads) OK(pthread_join(thread, NULL));
}

CASE(a_wait_covers_new_streams_and_records) {
    new_context();
    prepare();
    CUevent event = new_event(0);
    OFTEN((OK(cuCtxSynchronize()), OK(cuStreamQuery(0)), OK(cuEventQuery(event))));
    CUstream follower = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuLaunchHostFunc(follower, [](void *) { pause_briefly(), target[1] = 1; }, NULL));
    OK(cuCtxSynchronize());
    EQUAL(target[1], 1);
    CUstream stream = new_stream(0);
    for (int round = 1; round <= TIMES; round++) {
        close_gate(stream);
        OK(add_in(stream));
        OK(cuEventRecord(event, stream));
        OK(cuStreamWaitEvent(follower, event, 0));
        EQUAL(cuStreamQuery(0), CUDA_ERROR_NOT_READY);
        EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        EQUAL(cuStreamQuery(follower), CUDA_ERROR_NOT_READY);
        open_gate();
        OK(round % 2 ? cuCtxSynchronize() : cuEventSynchronize(event));
        EQUAL(*target, round);
    }
}

CASE(a_capture_takes_the_launches) {
    new_context();
    prepare();
    CUstream stream = new_stream(0);
    CUstreamCaptureStatus status;
    CUgraph graph;
    size_t nodes;
    OFTEN((OK(add_in(stream)), OK(cuStreamIsCapturing(stream, &status))));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OFTEN((OK(add_in(stream)), OK(cuStreamIsCapturing(stream, &status)), EQUAL(status, 1)));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuStreamIsCapturing(stream, &status));
    EQUAL(status, 0);
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    OK(cuCtxSynchronize());
    EQUAL(nodes, TIMES);
    EQUAL(*target, TIMES);
}

CASE(what_is_gone_is_refused) {
    new_context();
    CUmodule module = prepare();
    CUstream stream = new_stream(0);
    CUevent event = new_event(0);
    CUdeviceptr memory = new_zeros(4);
    OFTEN((*target = repeat, OK(cuMemcpyHtoDAsync(memory, target, 4, 0)), EQUAL(int_at(memory), repeat)));
    for (int n = 0; n < 2 * TIMES; n++) {
        OK(n % 2 ? cuMemsetD32Async(memory, 0xFEDCBA98, 1, 0) : cuMemsetD16Async(memory, 0x8001, 2, 0));
        OK(cudaMemsetAsync((void *)memory, -2, 1, 0));
        EQUAL((unsigned)int_at(memory), n % 2 ? 0xFEDCBAFE : 0x800180FE);
    }
    OK(cuMemFree(memory));
    EQUAL(cuMemsetD32Async(memory, 0xFEDCBA98, 1, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemcpyHtoDAsync(memory, target, 4, 0), CUDA_ERROR_INVALID_VALUE);
    OFTEN(OK(cuEventRecord(event, 0)));
    OK(cuEventDestroy(event));
    EQUAL(cuEventRecord(event, 0), CUDA_ERROR_INVALID_HANDLE);
    OFTEN(OK(add_in(stream)));
    OK(cuStreamDestroy(stream));
    EQUAL(add_in(stream), CUDA_ERROR_INVALID_HANDLE);
    OFTEN(OK(add_in(0)));
    OK(cuModuleUnload(module));
    EQUAL(add_in(0), CUDA_ERROR_INVALID_HANDLE);
}

static void expect_no_context(void) {
    CUcontext current;
    OFTEN((OK(cuCtxGetCurrent(&current)), EQUAL(current, NULL)));
    EQUAL(add_in(0), CUDA_ERROR_INVALID_CONTEXT);
}

CASE(answers_follow_the_thread) {
    CUcontext first = new_context(), current;
    prepare();
    OFTEN((OK(add_in(0)), OK(cuCtxGetCurrent(&current)), OK(cudaGetLastError())));
    run_in_thread(expect_no_context);
    CUcontext second = new_context();
    OFTEN((OK(cuCtxGetCurrent(&current)), EQUAL(current, second)));
    EQUAL(add_in(0), CUDA_ERROR_INVALID_HANDLE);
    OFTEN(OK(cuCtxPushCurrent(first)));
    OFTEN(OK(cuCtxSetCurrent(NULL)));
    OK(cuCtxGetCurrent(&current));
    EQUAL(current, second);
    EQUAL(cuCtxGetCurrent(NULL), CUDA_ERROR_INVALID_VALUE);
    OFTEN((EQUAL(cudaSetDevice(99), cudaErrorInvalidDevice), EQUAL(cudaGetLastError(), cudaErrorInvalidDevice),
           OK(cudaGetLastError())));
}

CASE(every_line_is_printed) {
    new_context();
    CUfunction greet = kernel(load_kernels(), "greet");
    int number = 4;
    void *parameters[] = {&number};
    OFTEN(OK(cuCtxSynchronize()));
    for (int round = 0; round < TIMES; round++) {
        begin_capture(1);
        OFTEN(OK(launch(greet, 1, 1, 0, parameters)));
        OK(cuCtxSynchronize());
        EQUAL(strlen(end_capture()), TIMES * strlen("device 4 text 1.00\n"));
    }
}

CASE(a_busy_stream_holds_back_no_other_streams_lines) {
    new_context();
    CUfunction greet = kernel(load_kernels(), "greet");
    CUstream busy = new_stream(CU_STREAM_NON_BLOCKING), stream = new_stream(CU_STREAM_NON_BLOCKING);
    int number = 4;
    void *parameters[] = {&number};
    const size_t line = strlen("device 4 text 1.00\n");
    begin_capture(1);
    OK(launch(greet, 1, 1, busy, parameters));
    OK(launch(greet, 1, 1, stream, parameters));
    OK(cuCtxSynchronize());
    EQUAL(strlen(end_capture()), 2 * line);
    close_gate(busy);
    OK(launch(greet, 1, 1, busy, parameters));
    for (int threads = 1; threads <= TIMES; threads++) {
        begin_capture(1);
        OK(launch(greet, 1, threads, stream, parameters));
        OK(cuStreamSynchronize(stream));
        EQUAL(strlen(end_capture()), threads * line);
    }
    begin_capture(1);
    open_gate();
    OK(cuCtxSynchronize());
    EQUAL(strlen(end_capture()), line);
}

CASE(a_graph_prints_at_every_launch) {
    new_context();
    CUfunction greet = kernel(load_kernels(), "greet");
    CUstream stream = new_stream(0);
    CUgraph graph;
    CUgraphExec executable;
    int number = 4;
    void *parameters[] = {&number};
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OFTEN(OK(launch(greet, 1, 1, stream, parameters)));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    for (int launches = TIMES; launches; launches--) {
        begin_capture(1);
        for (int n = 0; n < launches; n++) OK(cuGraphLaunch(executable, stream));
        OK(cuStreamSynchronize(stream));
        EQUAL(strlen(end_capture()), launches * TIMES * strlen("device 4 text 1.00\n"));
    }
    OK(cuGraphExecDestroy(executable));
}

CASE(outputs_may_share_a_place) {
    int both, major, minor, expected;
    CUresult (*capability)(int *, int *, CUdevice) = NULL;
    OK(cuGetProcAddress("cuDeviceComputeCapability", (void **)&capability, CUDA_VERSION, 0, NULL));
    OFTEN(OK(capability(&both, &both, 0)));
    OK(capability(&major, &minor, 0));
    OK(cuDeviceGetAttribute(&expected, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    EQUAL(major, expected);
}

static pthread_barrier_t meeting;

static void *wait_while_it_is_destroyed(void *context) {
    cuCtxSetCurrent((CUcontext)context);
    OFTEN(cuCtxSynchronize());
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return (void *)cuCtxSynchronize();
}

ISOLATED_CASE(a_wait_outlasts_its_context) {
    OK(cuInit(0));
    CUcontext context = new_context();
    CUfunction require_positive = kernel(prepare(), "require_positive");
    int number = 1;
    void *parameters[] = {&number}, *result;
    OK(launch(require_positive, 1, 1, new_stream(CU_STREAM_NON_BLOCKING), parameters));
    pthread_t waiter;
    pthread_barrier_init(&meeting, NULL, 2);
    OK(pthread_create(&waiter, NULL, wait_while_it_is_destroyed, context));
    pthread_barrier_wait(&meeting);
    close_gate(0);
    pthread_barrier_wait(&meeting);
    pause_briefly();
    signal(SIGUSR1, [](int) { usleep(300000); });  // as if the waiter had lost its processor
    OK(pthread_kill(waiter, SIGUSR1));
    pause_briefly();
    open_gate();
    destroy_context(context);
    OK(pthread_join(waiter, &result));
    TRUE(!result || (size_t)result == CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

ISOLATED_CASE(a_fault_ends_it_all) {
    OK(cuInit(0));
    new_context();
    CUfunction require_positive = kernel(prepare(), "require_positive");
    int number = 1;
    void *parameters[] = {&number};
    OFTEN((OK(add_in(0)), OK(launch(require_positive, 1, 1, 0, parameters)), OK(cuCtxSynchronize())));
    OFTEN((OK(cudaGetLastError()), OK(cuStreamQuery(0))));
    number = 0;
    OK(launch(require_positive, 1, 1, 0, parameters));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ASSERT);
    EQUAL(add_in(0), CUDA_ERROR_ASSERT);
    EQUAL(cuStreamQuery(0), CUDA_ERROR_ASSERT);
}

CASE(the_child_of_a_fork_is_refused) {
    new_context();
    prepare();
    int count, status;
    OFTEN((OK(add_in(0)), OK(cuDeviceGetCount(&count))));
    OK(cuCtxSynchronize());
    if (!fork()) _exit(add_in(0) != CUDA_ERROR_NOT_INITIALIZED || cuDeviceGetCount(&count) == CUDA_SUCCESS);
    wait(&status);
    EQUAL(status, 0);
}

CASE(a_graph_follows_its_updates) {
    new_context();
    CUmodule module = prepare();
    CUstream stream = new_stream(0), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode nodes[TIMES];
    CUDA_KERNEL_NODE_PARAMS node;
    size_t count = TIMES;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OFTEN(OK(add_in(stream)));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, nodes, &count));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphKernelNodeGetParams(nodes[2], &node));
    int amount, expected = 0;
    void *parameters[] = {&target, &amount};
    node.kernelParams = parameters;

    OFTEN((OK(cuGraphLaunch(executable, stream)), expected += TIMES));
    for (amount = 100; amount < 1000; amount += 100) {
        OK(cuGraphExecKernelNodeSetParams(executable, nodes[2], &node));
        OK(cuGraphLaunch(executable, stream));
        expected += TIMES - 1 + amount;
    }
    OK(cuGraphNodeSetEnabled(executable, nodes[2], 0));
    OK(cuGraphNodeSetEnabled(executable, nodes[5], 0));
    OFTEN((OK(cuGraphLaunch(executable, stream)), expected += TIMES - 2));
    OK(cuStreamSynchronize(stream));
    EQUAL(*target, expected);

    // Launches of one graph never overlap, and those under way outlive it.
    OK(cuGraphInstantiate(&executable, graph, 0));
    OFTEN(OK(cuGraphLaunch(executable, other)));
    OK(cuStreamSynchronize(other));
    close_gate(stream);
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphLaunch(executable, other));
    pause_briefly();
    EQUAL(*target, expected + TIMES * TIMES);
    OK(cuGraphExecDestroy(executable));
    open_gate();
    OK(cuCtxSynchronize());
    EQUAL(*target, expected + (TIMES + 2) * TIMES);

    OK(cuGraphInstantiate(&executable, graph, 0));
    OFTEN(OK(cuGraphLaunch(executable, stream)));
    OK(cuModuleUnload(module));
    EQUAL(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_HANDLE);
    OK(cuGraphExecDestroy(executable));
}

// host ROUNDS [HIP_LIBRARY CODE_OBJECT]: times our calls, and in turn with them HIP's own.
#include <assert.h>
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "kernel.cu"
#include "timing.h"

static unsigned long long *total, expected;
static const float *a = (const float *)64, *b = a + 1;
static int rows = 3, columns = 5, step;
static long long stride = 1ll << 40;
static float scale = 0.5f;
static void *parameters[] = {&total, &a, &b, &rows, &columns, &stride, &scale, &step};
static CUcontext context;
static CUfunction function;
static cudaStream_t stream;

// The host must look for its output after every wait.
__global__ void add_with_assertion(unsigned long long *total, int step) {
    assert(step > 0);
    *total += step;
}

// No two launches in a row have the same arguments.
static void next_step() { expected += step = step % 1000 + 1; }

static void check_total() {
    unsigned long long found;
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(&found, total, sizeof found, cudaMemcpyDeviceToHost));
    REQUIRE(found == expected);
}

static void launch(cudaStream_t on) {
    next_step();
    CHECK(cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 0, on, parameters, NULL));
}

static void launch_with_chevrons(cudaStream_t on) {
    next_step();
    add<<<1, THREADS, 0, on>>>(total, a, b, rows, columns, stride, scale, step);
}

static void *time_simple_calls(void *on_other_thread) {
    CUcontext current;
    int value;
    CHECK(cudaSetDevice(0));
    CHECK(cudaDeviceSynchronize());
#define SIMPLE(name, call, outcome) \
    TIME(on_other_thread ? name ", second thread" : name, BATCH, CHECK(call), REQUIRE(outcome))
    SIMPLE("cuCtxGetCurrent", cuCtxGetCurrent(&current), current == context);
    SIMPLE("cudaGetDevice", cudaGetDevice(&value), value == 0);
    if (on_other_thread) return NULL;
    SIMPLE("cuCtxSetCurrent", cuCtxSetCurrent(context), true);
    SIMPLE("cuDeviceGetAttribute", cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0), value == 32);
    SIMPLE("cudaDeviceGetAttribute", cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0), value == 32);
    SIMPLE("cudaSetDevice", cudaSetDevice(0), true);
    SIMPLE("cudaGetLastError", cudaGetLastError(), true);
    SIMPLE("cuStreamQuery", cuStreamQuery(stream), true);
    SIMPLE("cudaStreamQuery, legacy stream", cudaStreamQuery(0), true);
    SIMPLE("cuCtxPush/PopCurrent", repeat % 2 ? cuCtxPopCurrent(&current) : cuCtxPushCurrent(context), true);
    SIMPLE("cuCtxGetFlags, in Python", cuCtxGetFlags((unsigned *)&value), value == 0);
    cudaStreamCaptureStatus status;
    SIMPLE("cudaStreamIsCapturing", cudaStreamIsCapturing(stream, &status), !status);
    return NULL;
}

static void time_busy_query() {
    static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&held);
    CHECK(cudaLaunchHostFunc(stream, [](void *) { pthread_mutex_lock(&held), pthread_mutex_unlock(&held); }, NULL));
    TIME("cuStreamQuery, busy stream", BATCH, REQUIRE(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY), );
    pthread_mutex_unlock(&held);
    CHECK(cudaStreamSynchronize(stream));
}

static void time_copies_and_events() {
    enum { INTS = 1 << 16 };
    static int *pinned, *on_device;
    static cudaEvent_t event;
    if (!pinned) {
        CHECK(cudaMallocHost(&pinned, 256));
        CHECK(cudaMalloc(&on_device, INTS * sizeof(int)));
        CHECK(cudaEventCreate(&event));
    }
    int sent = *pinned = ++step, arrived;
    TIME("cudaMemcpyAsync, 256 pinned bytes", BATCH,
         CHECK(cudaMemcpyAsync(on_device, pinned, 256, cudaMemcpyHostToDevice, stream)),
         CHECK(cudaMemcpy(&arrived, on_device, sizeof arrived, cudaMemcpyDeviceToHost)));
    REQUIRE(arrived == sent);
    static int fresh;
    TIME("cudaMemcpyAsync, new addresses", BATCH,
         CHECK(cudaMemcpyAsync(on_device + ++fresh % INTS, pinned, 4, cudaMemcpyHostToDevice, stream)),
         CHECK(cudaMemcpy(&arrived, on_device + fresh % INTS, sizeof arrived, cudaMemcpyDeviceToHost)));
    REQUIRE(arrived == sent);
    TIME("cudaMemsetAsync", BATCH, CHECK(cudaMemsetAsync(on_device, 1, 256, stream)),
         CHECK(cudaMemcpy(&arrived, on_device, sizeof arrived, cudaMemcpyDeviceToHost)));
    REQUIRE(arrived == 0x01010101);
    TIME("cudaEventRecord", BATCH, CHECK(cudaEventRecord(event, stream)), CHECK(cudaEventSynchronize(event)));
}

static void time_launches() {
    TIME("cuLaunchKernel, legacy stream", BATCH, launch(0), check_total());
    TIME("cuLaunchKernel", BATCH, launch(stream), check_total());
    TIME("<<<>>>, legacy stream", BATCH, launch_with_chevrons(0), check_total());
    TIME("<<<>>>", BATCH, launch_with_chevrons(stream), check_total());
    TIME("cuLaunchKernel, both in turn", BATCH, launch(repeat % 2 ? stream : 0), check_total());
    TIME("launch with assert and synchronize", BATCH,
         (next_step(), add_with_assertion<<<1, 1, 0, stream>>>(total, step)); CHECK(cuStreamSynchronize(stream)),
         check_total());
    TIME("launch and synchronize", BATCH, launch(stream); CHECK(cuStreamSynchronize(stream)), check_total());

    static cudaGraphExec_t executable;
    static unsigned long long sum;
    if (!executable) {
        cudaGraph_t graph;
        unsigned long long before = expected;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int node = 0; node < BATCH; node++) launch(stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
        sum = expected - before, expected = before;
    }
    TIME("graph launch", GRAPHS, CHECK(cudaGraphLaunch(executable, stream)); expected += sum, check_total());
}

// HIP's functions take the same arguments as the driver's, and all of them are integers or pointers.
static void *hip;
#define HIP(name, ...)                                                     \
    do {                                                                   \
        static auto found = (int (*)(...))dlsym(hip, "hip" #name);         \
        REQUIRE(found && found(__VA_ARGS__) == 0);                         \
    } while (0)

static void time_hip(const char *code_object) {
    static void *native, *queue, *second, *executable, *event, *none;
    static unsigned long long sum;
    auto launch = [](void *on) {
        next_step();
        HIP(ModuleLaunchKernel, native, 1, 1, 1, THREADS, 1, 1, 0, on, parameters, none);
    };
    auto settle = [] {
        HIP(StreamSynchronize, queue);
        check_total();
    };
    if (!native) {
        void *module, *graph;
        HIP(ModuleLoad, &module, code_object);
        HIP(ModuleGetFunction, &native, module, "add");
        HIP(StreamCreateWithFlags, &queue, CU_STREAM_NON_BLOCKING);
        HIP(StreamCreateWithFlags, &second, CU_STREAM_NON_BLOCKING);
        HIP(EventCreate, &event);
        unsigned long long before = expected;
        HIP(StreamBeginCapture, queue, CU_STREAM_CAPTURE_MODE_GLOBAL);
        for (int node = 0; node < BATCH; node++) launch(queue);
        HIP(StreamEndCapture, queue, &graph);
        HIP(GraphInstantiateWithFlags, &executable, graph, 0ull);
        sum = expected - before, expected = before;
    }
    TIME("peer: launch", BATCH, launch(queue), settle());
    auto hand_over = [launch](void *from, void *to) {
        HIP(EventRecord, event, from);
        HIP(StreamWaitEvent, to, event, 0);
        launch(to);
    };
    TIME("peer: cuLaunchKernel, both in turn", BATCH, repeat % 2 ? hand_over(second, queue) : hand_over(queue, second),
         settle());
    TIME("peer: launch and synchronize", BATCH, launch(queue); HIP(StreamSynchronize, queue), settle());
    TIME("peer: graph launch", GRAPHS, HIP(GraphLaunch, executable, queue); expected += sum, settle());
    TIME("peer: cudaEventRecord", BATCH, HIP(EventRecord, event, queue), settle());
}

int main(int count, char **words) {
    CHECK(cudaMalloc(&total, sizeof *total));
    CHECK(cudaMemset(total, 0, sizeof *total));
    CHECK(cuCtxGetCurrent(&context));
    CHECK(cudaGetFuncBySymbol(&function, (void *)add));
    CHECK(cudaStreamCreate(&stream));
    if (count > 2) REQUIRE(hip = dlopen(words[2], RTLD_NOW));
    for (int round = atoi(words[1]); round--;) {
        pthread_t thread;
        time_simple_calls(NULL);
        CHECK(pthread_create(&thread, NULL, time_simple_calls, &thread));
        CHECK(pthread_join(thread, NULL));
        time_busy_query();
        time_copies_and_events();
        time_launches();
        if (hip) time_hip(words[3]);
    }
}

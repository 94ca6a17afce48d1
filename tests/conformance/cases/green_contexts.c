#include <cuda_runtime_api.h>

#include "harness.h"

/* Newer than the headers and runtime that we build with. The runtime's types are the driver's, renamed. */
#define NEWER __attribute__((weak)) int
typedef struct {
    unsigned smCount, coscheduledSmCount, preferredCoscheduledSmCount, flags, reserved[12];
} Group;
typedef void *ExecutionContext;
NEWER cuDevSmResourceSplit(CUdevResource *, unsigned, const CUdevResource *, CUdevResource *, unsigned,
                           Group *);
NEWER cuStreamGetDevResource(CUstream, CUdevResource *, int);
NEWER cudaDevSmResourceSplit(CUdevResource *, unsigned, const CUdevResource *, CUdevResource *, unsigned,
                             Group *);
NEWER cudaDevSmResourceSplitByCount(CUdevResource *, unsigned *, const CUdevResource *, CUdevResource *,
                                    unsigned,
                                    unsigned);
NEWER cudaDevResourceGenerateDesc(CUdevResourceDesc *, CUdevResource *, unsigned);
NEWER cudaDeviceGetDevResource(int, CUdevResource *, int);
NEWER cudaDeviceGetExecutionCtx(ExecutionContext *, int);
NEWER cudaExecutionCtxDestroy(ExecutionContext);
NEWER cudaExecutionCtxGetDevResource(ExecutionContext, CUdevResource *, int);
NEWER cudaExecutionCtxGetDevice(int *, ExecutionContext);
NEWER cudaExecutionCtxGetId(ExecutionContext, unsigned long long *);
NEWER cudaExecutionCtxRecordEvent(ExecutionContext, cudaEvent_t);
NEWER cudaExecutionCtxStreamCreate(cudaStream_t *, ExecutionContext, unsigned, int);
NEWER cudaExecutionCtxSynchronize(ExecutionContext);
NEWER cudaExecutionCtxWaitEvent(ExecutionContext, cudaEvent_t);
NEWER cudaGreenCtxCreate(ExecutionContext *, CUdevResourceDesc, int, unsigned);
NEWER cudaStreamGetDevResource(cudaStream_t, CUdevResource *, int);
enum { SM = CU_DEV_RESOURCE_TYPE_SM, FINE = CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING };
enum { STREAM_DETACHED = 917 };

/* Each block lingers, and notes in counts[1] how many were running. */
static const char CROWD[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".entry crowd(.param .u64 counts) {\n"
    "    .reg .b64 %a; .reg .b32 %n, %i; .reg .pred %p;\n"
    "    ld.param.u64 %a, [counts]; mov.u32 %i, %tid.x; setp.ne.u32 %p, %i, 0; @%p bra END;\n"
    "    atom.global.add.u32 %n, [%a], 1;\n"
    "LINGER: atom.global.add.u32 %n, [%a], 0; red.global.max.u32 [%a+4], %n; nanosleep.u32 100;\n"
    "    add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 3000; @%p bra LINGER;\n"
    "    red.global.add.s32 [%a], -1;\n"
    "END: bar.sync 0; ret;\n"
    "}\n";

static void check_crowding(CUstream stream, int multiprocessors) {
    CUmodule module;
    int threads;
    OK(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    OK(cuModuleLoadData(&module, CROWD));
    CUdeviceptr counts = new_zeros(8);
    OK(launch(kernel(module, "crowd"), 24, 1024, stream, (void *[]){&counts}));
    OK(cuStreamSynchronize(stream));
    int peak = int_at(counts + 4);
    TRUE(peak >= 1 && peak <= multiprocessors * (threads / 1024));
}

static CUdevResource whole_device(void) {
    CUdevResource whole;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    return whole;
}

static unsigned count_in(const CUdevResource *resource) {
    return resource->type == CU_DEV_RESOURCE_TYPE_SM ? resource->sm.smCount : 0;
}

static CUgreenCtx smallest_green_context(unsigned *multiprocessors) {
    CUdevResource whole = whole_device(), part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    OK(cuDevSmResourceSplitByCount(&part, &(unsigned){1}, &whole, NULL, FINE, 1));
    OK(cuDevResourceGenerateDesc(&description, &part, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    *multiprocessors = part.sm.smCount;
    return green;
}

CASE(splitting_shares_out_every_multiprocessor_once) {
    CUdevResource whole = whole_device(), parts[2], rest;
    CUdevResourceDesc description;
    int total;
    unsigned groups;
    OK(cuDeviceGetAttribute(&total, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    EQUAL(whole.sm.smCount, total);
    EQUAL(cuDevSmResourceSplitByCount(NULL, &groups, &whole, NULL, 0, total + 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuDeviceGetDevResource(0, &rest, CU_DEV_RESOURCE_TYPE_INVALID), CUDA_ERROR_INVALID_RESOURCE_TYPE);
    if (total < 2) return;
    OK(cuDevSmResourceSplitByCount(NULL, &groups, &whole, NULL, FINE, 1));
    TRUE(groups >= 2);
    groups = 2;
    OK(cuDevSmResourceSplitByCount(parts, &groups, &whole, &rest, FINE, 1));
    EQUAL(2 * count_in(&parts[1]) + count_in(&rest), total);
    OK(cuDevResourceGenerateDesc(&description, parts, 2));
    EQUAL(cuDevSmResourceSplitByCount(&rest, &groups, &parts[0], NULL, 0, 1),
          CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);

    Group group = {0};
    OK(cuDevSmResourceSplit(parts, 1, &whole, &rest, 0, &group));
    TRUE(group.smCount && group.smCount == count_in(&parts[0]));
    EQUAL(group.smCount + count_in(&rest), total);
    Group too_many[] = {group, group};
    EQUAL(cudaDevSmResourceSplit(parts, 2, &whole, NULL, 0, too_many),
          CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
}

CASE(a_green_context_shares_the_primary_one_and_keeps_to_its_multiprocessors) {
    unsigned size, flags;
    int active;
    CUgreenCtx green = smallest_green_context(&size), found;
    CUcontext converted, primary, owner;
    CUdevResource resource;
    CUstream stream;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    TRUE(active);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxFromGreenCtx(&converted, green));
    OK(cuGreenCtxGetDevResource(green, &resource, CU_DEV_RESOURCE_TYPE_SM));
    EQUAL(resource.sm.smCount, size);
    OK(cuCtxGetDevResource(primary, &resource, CU_DEV_RESOURCE_TYPE_SM));
    EQUAL(resource.sm.smCount, whole_device().sm.smCount);
    EQUAL(cuGreenCtxStreamCreate(&stream, green, 0, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    OK(cuStreamGetCtx_v2(stream, &owner, &found));
    TRUE(owner == primary && found == green);
    OK(cuStreamGetDevResource(stream, &resource, SM));
    EQUAL(resource.sm.smCount, size);

    OK(cuCtxPushCurrent(primary));
    check_crowding(stream, size);
    OK(cuStreamGetGreenCtx(NULL, &found));
    TRUE(!found);

    unsigned long long id, current_id;
    OK(cuCtxSetCurrent(converted));
    OK(cuCtxGetCurrent(&owner));
    OK(cuStreamGetGreenCtx(new_stream(0), &found));
    OK(cuGreenCtxGetId(green, &id));
    OK(cuGreenCtxGetId(NULL, &current_id));
    TRUE(owner == converted && found == green && id == current_id);
    check_crowding(NULL, size);

    OK(cuCtxSetCurrent(primary));
    OK(cuGreenCtxDestroy(green));
    EQUAL(cuStreamQuery(stream), STREAM_DETACHED);
    OK(cuStreamDestroy(stream));
    OK(cuDevicePrimaryCtxRelease(0));
}

CASE(a_green_contexts_events_concern_only_its_own_work) {
    unsigned size;
    CUgreenCtx green = smallest_green_context(&size);
    CUcontext primary;
    CUstream inside;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent(primary));
    OK(cuGreenCtxStreamCreate(&inside, green, CU_STREAM_NON_BLOCKING, 0));
    CUstream outside = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent gated = new_event(0), of_green = new_event(0);
    close_gate(outside);
    OK(cuEventRecord(gated, outside));
    OK(cuGreenCtxRecordEvent(green, of_green));
    OK(cuEventSynchronize(of_green));
    OK(cuGreenCtxWaitEvent(green, gated));
    OK(cuEventRecord(of_green, inside));
    pause_briefly();
    EQUAL(cuEventQuery(of_green), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuCtxSynchronize());
    OK(cuEventQuery(of_green));
    OK(cuGreenCtxDestroy(green));
    OK(cuDevicePrimaryCtxRelease(0));
}

CASE(a_green_context_keeps_its_configuration_of_work_queues) {
    enum { WORKQUEUE_CONFIG = 1000, WORKQUEUE = 10000, BALANCED = 1 };
    typedef struct {
        unsigned device, concurrency, scope;
    } Config;
    CUdevResource resources[2] = {whole_device()}, got;
    CUdevResourceDesc description;
    CUgreenCtx green;
    OK(cuDeviceGetDevResource(0, &resources[1], WORKQUEUE_CONFIG));
    Config config = {0, 3, BALANCED};
    memcpy(&resources[1].sm, &config, sizeof config);
    OK(cuDevResourceGenerateDesc(&description, resources, 2));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxGetDevResource(green, &got, WORKQUEUE_CONFIG));
    OK(memcmp(&got.sm, &config, sizeof config));
    OK(cuGreenCtxGetDevResource(green, &resources[1], WORKQUEUE));
    EQUAL(resources[1].type, WORKQUEUE);
    OK(cuDevResourceGenerateDesc(&description, resources, 2));
    OK(cuGreenCtxDestroy(green));
}

CASE(an_affinity_limits_a_context) {
    int supported;
    CUcontext context;
    CUexecAffinityParam affinity = {CU_EXEC_AFFINITY_TYPE_SM_COUNT, {{1}}};
    OK(cuDeviceGetExecAffinitySupport(&supported, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));
    CUresult result = cuCtxCreate(&context, &(CUctxCreateParams){&affinity, 1}, 0, 0);
    EQUAL(result, supported ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    if (!supported) return;
    affinity.param.smCount.val = 99;
    OK(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
    TRUE(affinity.param.smCount.val <= 2);
    check_crowding(NULL, affinity.param.smCount.val);
    OK(cuCtxDestroy(context));
}

CASE(the_runtimes_execution_contexts) {
    CUdevResource whole, part, resource;
    CUdevResourceDesc description;
    ExecutionContext device, green;
    OK(cudaSetDevice(0));
    OK(cudaDeviceGetExecutionCtx(&device, 0));
    OK(cudaDeviceGetDevResource(0, &whole, SM));
    OK(cudaDevSmResourceSplitByCount(&part, &(unsigned){1}, &whole, NULL, FINE, 1));
    OK(cudaDevResourceGenerateDesc(&description, &part, 1));
    OK(cudaGreenCtxCreate(&green, description, 0, 0));
    OK(cudaExecutionCtxGetDevResource(green, &resource, SM));
    EQUAL(resource.sm.smCount, part.sm.smCount);
    int ordinal = -1;
    unsigned long long ids[2];
    OK(cudaExecutionCtxGetDevice(&ordinal, green));
    OK(cudaExecutionCtxGetId(device, &ids[0]));
    OK(cudaExecutionCtxGetId(green, &ids[1]));
    TRUE(ordinal == 0 && ids[0] != ids[1]);

    cudaStream_t stream;
    CUevent all = new_event(0), later = new_event(0);
    OK(cudaExecutionCtxStreamCreate(&stream, green, 0, 0));
    OK(cudaStreamGetDevResource(stream, &resource, SM));
    EQUAL(resource.sm.smCount, part.sm.smCount);
    close_gate(stream);
    OK(cudaExecutionCtxRecordEvent(device, all));
    OK(cudaExecutionCtxWaitEvent(device, all));
    OK(cudaEventRecord(later, NULL));
    pause_briefly();
    EQUAL(cudaEventQuery(later), cudaErrorNotReady);
    open_gate();
    OK(cudaExecutionCtxSynchronize(device));
    OK(cudaEventQuery(later));
    OK(cudaStreamDestroy(stream));
    OK(cudaExecutionCtxDestroy(green));
    EQUAL(cudaExecutionCtxSynchronize(NULL), cudaErrorInvalidValue);
}

/* A case's second process is this program again. It runs a PEER, which talks to the case over a socket. */

#include <cuda_runtime_api.h>
#include <dirent.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define PEER(name) DEFINE_CASE(name, true)
#define FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define LAZY CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
#define SHARED_EVENT (CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING)
#define SEND(value) EQUAL(send(channel, &(value), sizeof(value), MSG_NOSIGNAL), sizeof(value))
#define RECEIVE(value) receive(&(value), sizeof(value))

enum { PEERS_CHANNEL = 100, PEERS_DESCRIPTOR, LARGE = 8 << 20 };

extern char **environ;
CUresult open_as_of_cuda_10(CUdeviceptr *, CUipcMemHandle, unsigned) __asm__("cuIpcOpenMemHandle");

static const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static int channel = PEERS_CHANNEL;
static pid_t peer;
static FILE *peers_output;

/* The peer gets `descriptor`, if there is one, as PEERS_DESCRIPTOR. */
static void start_peer(char *name, int descriptor) {
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (peer) close(channel); /* of a case that failed */
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    peers_output = tmpfile();
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(peers_output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], PEERS_CHANNEL);
    if (descriptor >= 0) posix_spawn_file_actions_adddup2(&actions, descriptor, PEERS_DESCRIPTOR);
    OK(posix_spawn(&peer, "/proc/self/exe", &actions, NULL,
                   (char *[]){"peer", (char *)path_of(""), name, NULL}, environ));
    close(ends[1]);
    channel = ends[0];
}

static void finish_peer(void) {
    int status;
    char verdict[600] = "the peer said nothing";
    close(channel);
    EQUAL(waitpid(peer, &status, 0), peer);
    peer = 0;
    rewind(peers_output);
    if (fgets(verdict, sizeof verdict, peers_output)) verdict[strcspn(verdict, "\n")] = 0;
    fclose(peers_output);
    check_equal(strstr(verdict, ": passed") != NULL, true, verdict, __FILE__, __LINE__);
    EQUAL(status, 0);
}

static void receive(void *value, size_t size) {
    ssize_t received = recv(channel, value, size, MSG_WAITALL);
    if (received != size && peer) finish_peer();
    EQUAL(received, size);
}

/* Returns when the other process has come to its matching call. */
static void meet(void) {
    char token = 0;
    send(channel, &token, 1, MSG_NOSIGNAL);
    RECEIVE(token);
}

static void add(CUdeviceptr target, int amount, CUstream stream) {
    OK(launch(kernel(load_kernels(), "add"), 1, 1, stream, (void *[]){&target, &amount}));
}

static void store(CUdeviceptr target, int value) {
    OK(cuMemsetD32(target, value, 1));
    OK(cuCtxSynchronize());
}

static int open_descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

PEER(open_allocations) {
    CUipcMemHandle handles[2];
    CUdeviceptr small, large, again, base;
    new_context();
    RECEIVE(handles);
    OK(cuIpcOpenMemHandle(&small, handles[0], LAZY));
    OK(cuIpcOpenMemHandle(&large, handles[1], LAZY));
    OK(open_as_of_cuda_10(&again, handles[0], LAZY));
    EQUAL(again, small);
    OK(cuIpcCloseMemHandle(again));
    OK(cuMemGetAddressRange(&base, NULL, large + 100));
    EQUAL(base, large);
    EQUAL(int_at(small), 1);
    EQUAL(int_at(large + LARGE - 4), 2);
    EQUAL(cuMemFree(small), CUDA_ERROR_INVALID_VALUE);
    add(small, 10, NULL);
    add(large + LARGE - 4, 20, NULL);
    OK(cuCtxSynchronize());
    meet();
    meet();
    EQUAL(int_at(small), 111);
    OK(cuIpcCloseMemHandle(small));
    OK(cuIpcCloseMemHandle(large));
    EQUAL(cuIpcCloseMemHandle(small), CUDA_ERROR_INVALID_VALUE);
    meet();
    meet();
    TRUE(cuIpcOpenMemHandle(&small, handles[0], LAZY));
}

CASE(another_process_shares_an_allocation_until_it_is_freed) {
    CUipcMemHandle handles[2];
    start_peer("open_allocations", -1);
    new_context();
    CUdeviceptr small = new_zeros(4), neighbour = new_zeros(4), large = new_zeros(LARGE);
    store(small, 1);
    store(neighbour, 5);
    store(large + LARGE - 4, 2);
    OK(cuIpcGetMemHandle(&handles[0], small));
    OK(cuIpcGetMemHandle(&handles[1], large));
    SEND(handles);
    meet();
    EQUAL(int_at(small), 11);
    EQUAL(int_at(large + LARGE - 4), 22);
    add(small, 100, NULL);
    OK(cuCtxSynchronize());
    meet();
    meet();
    EQUAL(int_at(small), 111);
    OK(cuMemFree(small));
    EQUAL(int_at(neighbour), 5);
    meet();
    finish_peer();
}

CASE(exporting_neither_waits_for_queued_work_nor_loses_any) {
    CUipcMemHandle handle;
    new_context();
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), busy = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream waiting = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr counters = new_zeros(LARGE), second = counters + 4;
    CUfunction function = kernel(load_kernels(), "add");
    volatile int *flag = new_pinned_zeros(1);
    OK(cuStreamWaitValue32(waiting, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    close_gate(held);
    OK(launch(function, 1, 1, held, (void *[]){&counters, &(int){7}}));
    for (int i = 0; i < 200; i++) OK(launch(function, 1, 1, busy, (void *[]){&second, &(int){1}}));
    OK(cuIpcGetMemHandle(&handle, counters));
    *flag = 1;
    open_gate();
    OK(cuCtxSynchronize());
    EQUAL(int_at(counters), 7);
    EQUAL(int_at(second), 200);
}

CASE(handles_are_unique_and_cost_no_descriptors) {
    CUipcMemHandle first, later;
    new_context();
    CUdeviceptr address = new_zeros(100);
    OK(cuIpcGetMemHandle(&first, address));
    OK(cuIpcGetMemHandle(&later, address));
    OK(memcmp(&first, &later, sizeof first));
    OK(cuMemFree(address));
    int before = open_descriptors();
    for (int i = 0; i < 50; i++) {
        OK(cuIpcGetMemHandle(&later, new_zeros(100)));
        TRUE(memcmp(&first, &later, sizeof first));
    }
    TRUE(open_descriptors() < before + 10);
}

CASE(bad_handles_and_pointers_are_refused) {
    CUipcMemHandle handle = {0};
    CUipcEventHandle event_handle = {0};
    CUdeviceptr address;
    CUevent event;
    new_context();
    TRUE(cuIpcOpenMemHandle(&address, handle, LAZY));
    TRUE(cuIpcOpenEventHandle(&event, event_handle));
    EQUAL(cuIpcGetMemHandle(&handle, (CUdeviceptr)&handle), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocManaged(&address, 4, CU_MEM_ATTACH_GLOBAL));
    EQUAL(cuIpcGetMemHandle(&handle, address), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuIpcCloseMemHandle(new_zeros(4)), CUDA_ERROR_INVALID_VALUE);
    OK(cuIpcGetMemHandle(&handle, new_zeros(4)));
    EQUAL(cuIpcOpenMemHandle(&address, handle, LAZY), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuIpcGetEventHandle(&event_handle, new_event(CU_EVENT_DISABLE_TIMING)), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuEventCreate(&event, CU_EVENT_INTERPROCESS), CUDA_ERROR_INVALID_VALUE);
}

PEER(open_event) {
    CUipcEventHandle handle;
    CUevent event;
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    RECEIVE(handle);
    OK(cuIpcOpenEventHandle(&event, handle));
    EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    OK(cuStreamWaitEvent(stream, event, 0));
    meet();
    meet();
    OK(cuEventQuery(event));
    pause_briefly();
    EQUAL(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    meet();
    OK(cuStreamSynchronize(stream));

    close_gate(stream);
    OK(cuEventRecord(event, stream));
    OK(cuEventDestroy(event));
    meet();
    meet();
    open_gate();
    meet();
}

CASE(an_event_orders_work_between_processes) {
    CUipcEventHandle handle;
    start_peer("open_event", -1);
    new_context();
    CUevent event = new_event(SHARED_EVENT);
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), free = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuEventQuery(event));
    close_gate(held);
    for (int i = 0; i < 3; i++) OK(cuEventRecord(event, held));
    OK(cuIpcGetEventHandle(&handle, event));
    SEND(handle);
    meet();
    /* A later record that ends first must not release the wait for the earlier one. */
    OK(cuEventRecord(event, free));
    OK(cuEventSynchronize(event));
    meet();
    meet();
    open_gate();

    meet();
    EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    meet();
    OK(cuEventSynchronize(event));
    OK(cuEventQuery(event));
    meet();
    finish_peer();
    OK(cuEventDestroy(event));
}

static size_t granularity(void) {
    size_t size;
    OK(cuMemGetAllocationGranularity(&size, &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, FD, device},
                                     0));
    return size;
}

static CUdeviceptr map_and_release(CUmemGenericAllocationHandle handle) {
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, granularity(), 0, 0, 0));
    OK(cuMemMap(address, granularity(), 0, handle, 0));
    OK(cuMemSetAccess(address, granularity(), &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                      1));
    OK(cuMemRelease(handle));
    return address;
}

PEER(import_descriptor) {
    CUmemGenericAllocationHandle handle;
    CUexternalMemory external;
    cudaExternalMemory_t runtimes;
    CUdeviceptr buffer;
    void *whole;
    new_context();
    OK(cuMemImportFromShareableHandle(&handle, (void *)PEERS_DESCRIPTOR, FD));
    CUdeviceptr address = map_and_release(handle);
    add(address + 4096, 10, NULL);

    int copy = dup(PEERS_DESCRIPTOR);
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC source = {
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, {copy}, granularity()};
    OK(cuImportExternalMemory(&external, &source));
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.offset = 4096, .size = granularity()};
    EQUAL(cuExternalMemoryGetMappedBuffer(&buffer, external, &part), CUDA_ERROR_INVALID_VALUE);
    part.size = 4096;
    OK(cuExternalMemoryGetMappedBuffer(&buffer, external, &part));
    add(buffer, 100, NULL);
    OK(cuMemFree(buffer));
    OK(cuDestroyExternalMemory(external));
    EQUAL(cuDestroyExternalMemory(external), CUDA_ERROR_INVALID_HANDLE);

    struct cudaExternalMemoryHandleDesc again = {
        cudaExternalMemoryHandleTypeOpaqueFd, {PEERS_DESCRIPTOR}, granularity()};
    OK(cudaImportExternalMemory(&runtimes, &again));
    OK(cudaExternalMemoryGetMappedBuffer(&whole, runtimes,
                                         &(struct cudaExternalMemoryBufferDesc){0, again.size}));
    add((CUdeviceptr)whole + 4096, 1000, NULL);
    OK(cudaDeviceSynchronize());
    OK(cudaDestroyExternalMemory(runtimes));
    OK(cudaFree(whole));
}

CASE(another_process_maps_memory_by_its_descriptor) {
    CUmemGenericAllocationHandle handle;
    int descriptor;
    new_context();
    OK(cuMemCreate(&handle, granularity(), &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, FD, device},
                   0));
    OK(cuMemExportToShareableHandle(&descriptor, handle, FD, 0));
    CUdeviceptr address = map_and_release(handle);
    store(address + 4096, 1);
    start_peer("import_descriptor", descriptor);
    close(descriptor);
    finish_peer();
    EQUAL(int_at(address + 4096), 1111);
}

static CUmemoryPool new_pool(CUmemAllocationHandleType handle_types) {
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED, handle_types, device}));
    return pool;
}

PEER(import_pool) {
    CUmemoryPool pool, owner;
    CUmemPoolPtrExportData data[3];
    CUdeviceptr first, second, refused;
    new_context();
    OK(cuMemPoolImportFromShareableHandle(&pool, (void *)PEERS_DESCRIPTOR, FD, 0));
    close(PEERS_DESCRIPTOR);
    RECEIVE(data);
    OK(cuMemPoolImportPointer(&first, pool, &data[0]));
    OK(cuMemPoolImportPointer(&second, pool, &data[1]));
    EQUAL(cuMemPoolImportPointer(&refused, pool, &data[2]), CUDA_ERROR_INVALID_VALUE);
    TRUE(cuMemAllocFromPoolAsync(&refused, 4, pool, NULL));
    TRUE(cuDeviceSetMemPool(0, pool));
    OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, second));
    TRUE(owner == pool);
    add(first, 10, NULL);
    OK(cuMemFreeAsync(first, NULL));
    add(second, 20, NULL);
    OK(cuCtxSynchronize());
    OK(cuMemFree(second));
    OK(cuMemPoolImportPointer(&first, pool, &data[0]));
    EQUAL(int_at(first), 11);
    OK(cuMemFree(first));
    OK(cuMemPoolDestroy(pool));
}

CASE(another_process_imports_a_pool_and_its_pointers) {
    CUmemPoolPtrExportData data[3], refused;
    CUdeviceptr blocks[3], private;
    int descriptor;
    new_context();
    CUmemoryPool pool = new_pool(FD), other = new_pool(FD), unshared = new_pool(CU_MEM_HANDLE_TYPE_NONE);
    EQUAL(cuMemPoolExportToShareableHandle(&descriptor, unshared, FD, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocFromPoolAsync(&private, 4, unshared, NULL));
    EQUAL(cuMemPoolExportPointer(&refused, private), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(private));
    OK(cuMemPoolExportToShareableHandle(&descriptor, pool, FD, 0));
    start_peer("import_pool", descriptor);
    close(descriptor);
    for (int i = 0; i < 3; i++) {
        OK(cuMemAllocFromPoolAsync(&blocks[i], 1000, i < 2 ? pool : other, NULL));
        store(blocks[i], i + 1);
        OK(cuMemPoolExportPointer(&data[i], blocks[i]));
    }
    SEND(data);
    finish_peer();
    EQUAL(int_at(blocks[0]), 11);
    EQUAL(int_at(blocks[1]), 22);
    for (int i = 0; i < 3; i++) OK(cuMemFree(blocks[i]));
    OK(cuMemPoolDestroy(pool));
    OK(cuMemPoolDestroy(other));
    OK(cuMemPoolDestroy(unshared));
}

PEER(import_host_pool) {
    CUmemoryPool pool;
    CUmemPoolPtrExportData data;
    CUdeviceptr block;
    new_context();
    OK(cuMemPoolImportFromShareableHandle(&pool, (void *)PEERS_DESCRIPTOR, FD, 0));
    RECEIVE(data);
    OK(cuMemPoolImportPointer(&block, pool, &data));
    int copy;
    OK(cuMemcpy((CUdeviceptr)&copy, block, 4));
    *(int *)block = copy + 10;
    OK(cuMemPoolSetAccess(pool, &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    add(block, 100, NULL);
    OK(cuMemFreeAsync(block, NULL));
    OK(cuCtxSynchronize());
}

CASE(another_process_imports_a_pool_of_host_memory) {
    CUmemoryPool pool;
    CUmemPoolPtrExportData data;
    CUdeviceptr block;
    int descriptor;
    new_context();
    OK(cuMemPoolCreate(
        &pool, &(CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED, FD, {CU_MEM_LOCATION_TYPE_HOST_NUMA}}));
    OK(cuMemPoolExportToShareableHandle(&descriptor, pool, FD, 0));
    start_peer("import_host_pool", descriptor);
    close(descriptor);
    OK(cuMemAllocFromPoolAsync(&block, 4, pool, NULL));
    OK(cuCtxSynchronize());
    *(int *)block = 1;
    OK(cuMemPoolExportPointer(&data, block));
    SEND(data);
    finish_peer();
    EQUAL(*(int *)block, 111);
    OK(cuMemFree(block));
    OK(cuMemPoolDestroy(pool));
}

struct RuntimeHandles {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
    struct cudaMemPoolPtrExportData block;
};

PEER(open_through_the_runtime) {
    struct RuntimeHandles handles;
    cudaMemPool_t pool;
    cudaEvent_t event;
    void *memory, *block;
    RECEIVE(handles);
    OK(cudaIpcOpenMemHandle(&memory, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    OK(cudaIpcOpenEventHandle(&event, handles.event));
    OK(cudaMemPoolImportFromShareableHandle(&pool, (void *)PEERS_DESCRIPTOR,
                                            cudaMemHandleTypePosixFileDescriptor, 0));
    OK(cudaMemPoolImportPointer(&block, pool, &handles.block));
    EQUAL(cudaEventQuery(event), cudaErrorNotReady);
    OK(cudaStreamWaitEvent(NULL, event, 0));
    OK(cudaMemcpyAsync(block, memory, 4, cudaMemcpyDeviceToDevice, NULL));
    meet();
    OK(cudaDeviceSynchronize());
    OK(cudaIpcCloseMemHandle(memory));
    EQUAL(cudaIpcCloseMemHandle(memory), cudaErrorInvalidValue);
    OK(cudaFree(block));
    OK(cudaEventDestroy(event));
}

CASE(the_runtime_shares_memory_events_and_pools) {
    struct RuntimeHandles handles;
    cudaEvent_t event;
    void *block;
    int descriptor;
    new_context();
    cudaMemPool_t pool = new_pool(FD);
    OK(cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypePosixFileDescriptor, 0));
    start_peer("open_through_the_runtime", descriptor);
    close(descriptor);
    void *memory = (void *)new_zeros(4);
    OK(cudaMallocFromPoolAsync(&block, 4, pool, NULL));
    OK(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
    OK(cudaMemPoolExportPointer(&handles.block, block));
    OK(cudaIpcGetMemHandle(&handles.memory, memory));
    OK(cudaIpcGetEventHandle(&handles.event, event));
    close_gate(NULL);
    OK(cudaMemsetAsync(memory, 1, 4, NULL));
    OK(cudaEventRecord(event, NULL));
    SEND(handles);
    meet();
    open_gate();
    finish_peer();
    EQUAL(int_at((CUdeviceptr)block), 0x01010101);
    OK(cudaFree(block));
    OK(cudaMemPoolDestroy(pool));
}

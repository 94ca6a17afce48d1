#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* cuDeviceGetProperties is */

static int attribute_of(CUdevice device, CUdevice_attribute attribute) {
    int value;
    OK(cuDeviceGetAttribute(&value, attribute, device));
    return value;
}

CASE(a_device_is_found_by_each_form_of_its_bus_id) {
    int domain = attribute_of(0, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
    int bus = attribute_of(0, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
    int slot = attribute_of(0, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), found = -1;
    char text[32];
    OK(cudaDeviceGetPCIBusId(text, sizeof text, 0));
    OK(cudaDeviceGetByPCIBusId(&found, text));
    EQUAL(found, 0);
    snprintf(text, sizeof text, "%X:%X:%X", domain, bus, slot);
    OK(cuDeviceGetByPCIBusId(&found, text));
    snprintf(text, sizeof text, "%x:%x.0", bus, slot);
    if (!domain) OK(cuDeviceGetByPCIBusId(&found, text));
    EQUAL(cuDeviceGetByPCIBusId(&found, "0fff:ff:1f.0"), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuDeviceGetByPCIBusId(&found, "the first"), CUDA_ERROR_INVALID_VALUE);
}

CASE(the_older_descriptions_of_a_device_agree_with_the_newer) {
    CUdevprop old;
    struct cudaDeviceProp new;
    OK(cuDeviceGetProperties(&old, 0));
    OK(cudaGetDeviceProperties(&new, 0));
    EQUAL(old.SIMDWidth, new.warpSize);
    EQUAL(old.maxThreadsDim[2], new.maxThreadsDim[2]);
    EQUAL(old.maxGridSize[1], new.maxGridSize[1]);
    EQUAL(old.sharedMemPerBlock, new.sharedMemPerBlock);
    EQUAL(old.textureAlign, new.textureAlignment);

    char luid[8] = "unset";
    unsigned mask = 99;
    CUresult result = cuDeviceGetLuid(luid, &mask, 0);
    if (result != CUDA_ERROR_NOT_SUPPORTED)
        TRUE(!result && !memcmp(luid, new.luid, 8) && mask == new.luidDeviceNodeMask);

    int driver, runtime;
    OK(cuDriverGetVersion(&driver));
    OK(cudaDriverGetVersion(&runtime));
    EQUAL(runtime, driver);
}

CASE(atomics_with_the_host_agree_with_the_attribute) {
    CUatomicOperation operations[] = {CU_ATOMIC_OPERATION_INTEGER_ADD, CU_ATOMIC_OPERATION_CAS, 99};
    unsigned driver[2], runtime[2];
    OK(cuDeviceGetHostAtomicCapabilities(driver, operations, 2, 0));
    OK(cudaDeviceGetHostAtomicCapabilities(runtime, (enum cudaAtomicOperation *)operations, 2, 0));
    OK(memcmp(driver, runtime, sizeof driver));
    if (!attribute_of(0, CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED))
        EQUAL(!!(driver[0] & CU_ATOMIC_CAPABILITY_SCALAR_32), attribute_of(0,
              CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED));
    EQUAL(cuDeviceGetHostAtomicCapabilities(driver, operations + 1, 2, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuDeviceGetHostAtomicCapabilities(driver, operations, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

static void check_links(void) {
    int can, supported, native;
    unsigned capabilities[2];
    CUatomicOperation add = CU_ATOMIC_OPERATION_INTEGER_ADD;
    OK(cuDeviceCanAccessPeer(&can, 0, 0));
    EQUAL(can, 0);
    OK(cudaDeviceCanAccessPeer(&can, 0, 1));
    OK(cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 1));
    EQUAL(supported, can);
    OK(cudaDeviceGetP2PAttribute(&native, cudaDevP2PAttrNativeAtomicSupported, 0, 1));
    OK(cuDeviceGetP2PAtomicCapabilities(&capabilities[0], &add, 1, 0, 1));
    OK(cudaDeviceGetP2PAtomicCapabilities(&capabilities[1], (enum cudaAtomicOperation *)&add, 1, 0, 1));
    EQUAL(capabilities[0], capabilities[1]);
    if (native) TRUE(capabilities[0] & CU_ATOMIC_CAPABILITY_SCALAR_64);
    EQUAL(cuDeviceGetP2PAttribute(&can, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 1, 1),
          CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuDeviceCanAccessPeer(&can, 0, 99), CUDA_ERROR_INVALID_DEVICE);
}

ISOLATED_CASE(two_devices_differ_and_reach_each_other) {
    if (!two_devices()) return;
    CUuuid uuids[2];
    char bus_id[32];
    int found, can, amount = 5;
    for (int i = 0; i < 2; i++) OK(cuDeviceGetUuid(&uuids[i], i));
    TRUE(memcmp(&uuids[0], &uuids[1], sizeof(CUuuid)));
    OK(cuDeviceGetPCIBusId(bus_id, sizeof bus_id, 1));
    OK(cuDeviceGetByPCIBusId(&found, bus_id));
    EQUAL(found, 1);
    check_links();

    CUcontext second = new_context_on(1);
    CUstream stream = new_stream(0);
    CUevent event = new_event(0);
    CUdeviceptr far = new_zeros(4);
    CUfunction add_there = kernel(load_kernels(), "add");
    close_gate(stream);
    OK(launch(add_there, 1, 1, stream, (void *[]){&far, &amount}));
    OK(cuEventRecord(event, stream));

    CUcontext first = new_context_on(0);
    OK(cuStreamGetDevice(stream, &found));
    EQUAL(found, 1);
    OK(cuStreamWaitEvent(NULL, event, 0));
    pause_briefly();
    EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    open_gate();
    EQUAL(int_at(far), 5);

    EQUAL(cuCtxDisablePeerAccess(second), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    EQUAL(cuCtxEnablePeerAccess(first, 0), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuDeviceCanAccessPeer(&can, 0, 1));
    EQUAL(cuCtxEnablePeerAccess(second, 0), can ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    if (getenv("ZLUDA_PY_DEVICE") && strcmp(getenv("ZLUDA_PY_DEVICE"), "hip")) TRUE(can);
    if (!can) return;
    EQUAL(cuCtxEnablePeerAccess(second, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    EQUAL(cuCtxEnablePeerAccess(second, 1), CUDA_ERROR_INVALID_VALUE);
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&far, &amount}));
    EQUAL(int_at(far), 10);
    OK(cuCtxDisablePeerAccess(second));
    EQUAL(cuCtxDisablePeerAccess(second), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

static int current_device(void) {
    int device;
    OK(cudaGetDevice(&device));
    return device;
}

static void start_on_the_first_valid_device(void) {
    int order[] = {1, 0}, device;
    EQUAL(cudaSetValidDevices((int[]){99}, 1), cudaErrorInvalidDevice);
    EQUAL(cudaSetValidDevices(NULL, 1), cudaErrorInvalidValue);
    OK(cudaSetValidDevices(order, 2));
    OK(cudaFree(NULL));
    OK(cuCtxGetDevice(&device));
    EQUAL(device, 1);
}

ISOLATED_CASE(the_runtime_chooses_among_two_devices) {
    if (!two_devices()) return;
    int count, chosen, active, can;
    unsigned flags;
    OK(cudaGetDeviceCount(&count));
    TRUE(count >= 2);
    struct cudaDeviceProp wanted;
    OK(cudaGetDeviceProperties(&wanted, 1));
    OK(cudaChooseDevice(&chosen, &wanted));
    struct cudaDeviceProp got;
    OK(cudaGetDeviceProperties(&got, chosen));
    EQUAL(got.totalGlobalMem, wanted.totalGlobalMem);

    OK(cudaInitDevice(1, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    OK(cuDevicePrimaryCtxGetState(1, &flags, &active));
    TRUE(active && flags & CU_CTX_SCHED_YIELD);
    EQUAL(current_device(), 0);
    EQUAL(cudaInitDevice(99, 0, 0), cudaErrorInvalidDevice);
    run_in_thread(start_on_the_first_valid_device);

    OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    OK(cudaGetDeviceFlags(&flags));
    EQUAL(flags & cudaDeviceScheduleMask, cudaDeviceScheduleBlockingSync);
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    TRUE(active);

    OK(cudaDeviceCanAccessPeer(&can, 0, 1));
    if (!can) return;
    OK(cudaDeviceEnablePeerAccess(1, 0));
    EQUAL(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessAlreadyEnabled);
    EQUAL(cudaDeviceEnablePeerAccess(0, 0), cudaErrorInvalidDevice);
    OK(cudaDeviceDisablePeerAccess(1));
    OK(cudaDeviceEnablePeerAccess(1, 0));
    OK(cudaSetDevice(1));
    EQUAL(current_device(), 1);
    OK(cudaDeviceReset());
    OK(cudaSetDevice(1));
    OK(cudaSetDevice(0));
    EQUAL(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
}

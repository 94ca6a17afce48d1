/* What the driver's cases for graphs share. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "harness.h"

#pragma GCC diagnostic ignored "-Wunused-function"

/* `append` puts a digit after those of a number, so that the number tells what ran, and in which order. */
static const char PTX[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".entry append(.param .u64 number, .param .u32 digit) {\n"
    "  .reg .b64 %p; .reg .b32 %n, %d;\n"
    "  ld.param.u64 %p, [number]; ld.param.u32 %d, [digit];\n"
    "  ld.global.u32 %n, [%p]; mad.lo.u32 %n, %n, 10, %d; st.global.u32 [%p], %n; ret;\n"
    "}";

static CUcontext context;
static CUmodule module;
static CUfunction append;
static CUdeviceptr number;
static CUstream stream;
static CUgraph graph;

static CUgraph new_graph(void) {
    CUgraph made;
    OK(cuGraphCreate(&made, 0));
    return made;
}

static void set_up(void) {
    context = new_context();
    OK(cuModuleLoadData(&module, PTX));
    append = kernel(module, "append");
    number = new_zeros(256);
    stream = new_stream(CU_STREAM_DEFAULT);
    graph = new_graph();
}

/* Valid until the next call. */
static CUDA_KERNEL_NODE_PARAMS *appending_to(CUdeviceptr target, int digit) {
    static CUdeviceptr address;
    static int value;
    static void *pointers[] = {&address, &value};
    static CUDA_KERNEL_NODE_PARAMS parameters;
    address = target, value = digit;
    parameters = (CUDA_KERNEL_NODE_PARAMS){append, 1, 1, 1, 1, 1, 1, .kernelParams = pointers};
    return &parameters;
}

static CUDA_KERNEL_NODE_PARAMS *appending(int digit) { return appending_to(number, digit); }

static CUgraphNode add_digit(CUgraph to, CUgraphNode after, int digit) {
    CUgraphNode node;
    OK(cuGraphAddKernelNode(&node, to, &after, !!after, appending(digit)));
    return node;
}

static CUresult launch_digit(CUstream in, int digit) {
    return launch(append, 1, 1, in, appending(digit)->kernelParams);
}

static CUgraphExec instance_of(CUgraph source) {
    CUgraphExec instance;
    OK(cuGraphInstantiate(&instance, source, 0));
    return instance;
}

/* The number that one launch makes from 0. */
static int run(CUgraphExec instance) {
    OK(cuMemsetD32Async(number, 0, 1, stream));
    OK(cuGraphLaunch(instance, stream));
    OK(cuStreamSynchronize(stream));
    return int_at(number);
}

static int run_once(CUgraph source) {
    CUgraphExec instance = instance_of(source);
    int result = run(instance);
    OK(cuGraphExecDestroy(instance));
    return result;
}

static size_t node_count(CUgraph of) {
    size_t count;
    OK(cuGraphGetNodes(of, NULL, &count));
    return count;
}

static size_t edge_count(CUgraph of) {
    size_t count;
    OK(cuGraphGetEdges(of, NULL, NULL, NULL, &count));
    return count;
}

static CUgraphNodeType type_of(CUgraphNode node) {
    CUgraphNodeType type;
    OK(cuGraphNodeGetType(node, &type));
    return type;
}

static CUDA_MEMCPY3D copying(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to,
                           .WidthInBytes = size, .Height = 1, .Depth = 1};
}

static void count_call(void *count) { ++*(atomic_int *)count; }

/* Newer than the headers, or older. */
#define DECLARE(name, symbol, ...) CUresult name(__VA_ARGS__) __asm__(symbol)
DECLARE(get_node_parameters, "cuGraphNodeGetParams", CUgraphNode, CUgraphNodeParams *);

// Runs a launch through whichever libcuda the process finds.
#include <cuda.h>

#include <map>

#include "runner.h"

#define CHECK(call) \
    if (CUresult result = call) fail(#call " gave " + std::to_string(result))

static CUmodule module_at(const std::string &path) {
    static std::map<std::string, CUmodule> modules;
    if (modules.empty()) {
        CUcontext context;
        CHECK(cuInit(0));
        CHECK(cuDevicePrimaryCtxRetain(&context, 0));
        CHECK(cuCtxSetCurrent(context));
    }
    if (!modules.count(path)) CHECK(cuModuleLoad(&modules[path], path.c_str()));
    return modules[path];
}

void run(const Launch &launch, std::vector<u32> &output) {
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module_at(launch.module), launch.kernel.c_str()));

    size_t size = output.size() * sizeof(u32);
    CUdeviceptr in, out;
    CHECK(cuMemAlloc(&in, sizeof launch.input + size));
    out = in + sizeof launch.input;
    CHECK(cuMemcpyHtoD(in, launch.input, sizeof launch.input));
    CHECK(cuMemcpyHtoD(out, output.data(), size));

    void *arguments[] = {&in, &out};
    auto [x, y, z] = launch.block;
    CHECK(cuLaunchKernel(kernel, launch.blocks, 1, 1, x, y, z, 0, nullptr, arguments, nullptr));
    CHECK(cuMemcpyDtoH(output.data(), out, size));
    CHECK(cuMemFree(in));
}

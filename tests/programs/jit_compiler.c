/* Usage: jit_compiler WAY CUBIN [OPTION]  Builds the kernel `scale` at run time, as a JIT client would.
 *
 * WAY is `nvrtc`, or else what nvJitLink gets from NVRTC: `ptx`, `cubin` or `lto`. OPTION goes to NVRTC.
 * The program links both libraries, or opens them if NVRTC and NVJITLINK are defined as their files. */

#include <dlfcn.h>
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef NVRTC
#define FIND(library, name) ((__typeof__(name) *)dlsym(dlopen(library, RTLD_NOW), #name))
#else
#define FIND(library, name) name
#endif

#define CALL(library, name, ...)                 \
    if (FIND(library, name)(__VA_ARGS__)) {      \
        fputs(#name " failed\n", stderr);        \
        exit(1);                                 \
    }

static const char kernel[] =
    "__device__ float product(float a, float b);"
    "extern \"C\" __global__ void scale(float *values, float factor, int count) {"
    "    int i = blockIdx.x * blockDim.x + threadIdx.x;"
    "    if (i < count) values[i] = product(values[i], factor);"
    "}";
static const char function[] = "__device__ float product(float a, float b) { return a * b; }";

static char code[1 << 20];
static size_t size;

static void compile(const char *source, const char *form, const char *option) {
    const char *options[4] = {"-arch=sm_86"};
    int count = 1;
    if (strcmp(form, "nvrtc")) options[count++] = "-rdc=true";
    if (!strcmp(form, "lto")) options[count++] = "-dlto";
    if (option) options[count++] = option;

    nvrtcProgram program;
    CALL(NVRTC, nvrtcCreateProgram, &program, source, "source.cu", 0, NULL, NULL)
    CALL(NVRTC, nvrtcCompileProgram, program, count, options)
    CALL(NVRTC, nvrtcGetProgramLog, program, code)
    fputs(code, stderr);
    if (!strcmp(form, "ptx")) {
        CALL(NVRTC, nvrtcGetPTXSize, program, &size)
        CALL(NVRTC, nvrtcGetPTX, program, code)
    } else if (!strcmp(form, "lto")) {
        CALL(NVRTC, nvrtcGetLTOIRSize, program, &size)
        CALL(NVRTC, nvrtcGetLTOIR, program, code)
    } else {
        CALL(NVRTC, nvrtcGetCUBINSize, program, &size)
        CALL(NVRTC, nvrtcGetCUBIN, program, code)
    }
}

static void compile_and_link(const char *form, const char *option) {
    const char *options[] = {"-arch=sm_86", "-no-cache", "-lto"}, *sources[] = {kernel, function};
    nvJitLinkHandle link;
    CALL(NVJITLINK, nvJitLinkCreate, &link, strcmp(form, "lto") ? 2 : 3, options)
    for (int i = 0; i < 2; i++) {
        compile(sources[i], form, option);
        CALL(NVJITLINK, nvJitLinkAddData, link, NVJITLINK_INPUT_ANY, code, size, NULL)
    }
    CALL(NVJITLINK, nvJitLinkComplete, link)
    CALL(NVJITLINK, nvJitLinkGetLinkedCubinSize, link, &size)
    CALL(NVJITLINK, nvJitLinkGetLinkedCubin, link, code)
}

int main(int argc, char **argv) {
    const char *way = argv[1], *option = argc > 3 ? argv[3] : NULL;
    char both[sizeof kernel + sizeof function];
    snprintf(both, sizeof both, "%s%s", kernel, function);
    if (!strcmp(way, "nvrtc"))
        compile(both, way, option);
    else
        compile_and_link(way, option);
    FILE *cubin = fopen(argv[2], "w");
    return fwrite(code, 1, size, cubin) != size || fclose(cubin);
}

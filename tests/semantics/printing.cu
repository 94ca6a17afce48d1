// Prints the same lines from the host, with literal formats, and with formats that a kernel has written.
#include <cstdio>

#define SAMPLES(say, none)                                                      \
  say("\n");                                                                    \
  say("1234567\n");                                                             \
  say("%s|%s|%s|%s|%d\n", "", "7 chars", "8 chars.", none, 5);                  \
  say("%d %lld %c %f %hd %zu%%\n", -1, -(1ll << 40), 'x', 0.5, 7, sizeof(int)); \
  say("%*.*f|%-*s|%#llx %u\n", 8, 2, 3.25, 4, "ab", 1ull << 33, 9u);            \
  say("%d\n\0%d", 1);

__device__ char changing[64] = "%d";
__device__ int counts[2];

#define LITERAL(...) counts[0] += printf(__VA_ARGS__)
#define WRITTEN(format, ...) memcpy(changing, format, sizeof format), counts[1] += printf(changing, ##__VA_ARGS__)

extern "C" __global__ void literal(const char *none) { SAMPLES(LITERAL, none) }
extern "C" __global__ void written(const char *none) { SAMPLES(WRITTEN, none) }

int main() {
  SAMPLES(printf, "(null)")
  literal<<<1, 1>>>(nullptr);
  written<<<1, 1>>>(nullptr);
  cudaDeviceSynchronize();
  int found[2];
  cudaMemcpyFromSymbol(found, counts, sizeof found);
  printf("%d %d\n", found[0], found[1]);
}

// Ordinary CUDA C++. Each case is one function, which the host and the device must compute alike.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#define BOTH __host__ __device__
#define CASE(name, ulps)                                          \
  struct name {                                                   \
    static constexpr const char *label = #name;                   \
    static constexpr int tolerance = ulps;                        \
    BOTH static uint64_t run(uint64_t a, uint64_t b, uint64_t c); \
  };                                                              \
  BOTH uint64_t name::run(uint64_t a, uint64_t b, uint64_t c)

template <class To, class From> BOTH To bits(From from) {
  To to{};
  memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
  return to;
}
BOTH uint64_t mix(uint64_t total, uint64_t value) { return (total ^ value) * 0x9E3779B97F4A7C15ull + (total >> 29); }
BOTH uint64_t of(float x) { return x != x ? 0x7FFFFFFF : bits<uint32_t>(x); }
BOTH uint64_t of(double x) { return x != x ? 0x7FFFFFFFFFFFFFFF : bits<uint64_t>(x); }
BOTH float moderate(uint64_t x) { return (int32_t)x / 67108864.0f; }  // within +-32

template <class T> BOTH uint64_t integer_operations(T a, T b, unsigned shift) {
  using U = uint64_t;
  T divisor = b == 0 || b == T(-1) ? 7 : b;
  shift %= 8 * sizeof(T);
  uint64_t total = mix(T(U(a) + U(b)), T(U(a) - U(b)));
  total = mix(mix(mix(total, T(U(a) * U(b))), a / divisor), a % divisor);
  total = mix(mix(mix(total, T(U(a) << shift)), a >> shift), a / 10 + a % 3);
  return mix(mix(total, a < b ? a : b), (a & b) ^ (~a | (a >= b)));
}
CASE(narrow_integers, 0) {
  return mix(mix(integer_operations<int8_t>(a, b, c), integer_operations<uint8_t>(a, b, c)),
             mix(integer_operations<int16_t>(a, b, c), integer_operations<uint16_t>(a, b, c)));
}
CASE(words, 0) { return mix(integer_operations<int32_t>(a, b, c), integer_operations<uint32_t>(a, b, c)); }
CASE(long_words, 0) { return mix(integer_operations<int64_t>(a, b, c), integer_operations<uint64_t>(a, b, c)); }
CASE(wide_products, 0) {
  unsigned __int128 product = (unsigned __int128)a * b + c;
  __int128 signed_product = (__int128)(int64_t)a * (int64_t)b;
  return mix(mix(product >> 64, product), mix(signed_product >> 64, product / (c | 1)));
}
CASE(bit_fields, 0) {
  struct { uint32_t low : 5; int32_t middle : 11; uint32_t high : 16; } fields = bits<decltype(fields)>(a);
  fields.low = b;
  uint32_t word = b, turn = c % 31 + 1;
  return mix(mix(fields.middle, bits<uint32_t>(fields)), word << turn | word >> (32 - turn));
}

template <class T> BOTH uint64_t float_operations(T a, T b, T c) {
  uint64_t total = mix(mix(of(a + b), of(a - b)), mix(of(a * b), of(a / b)));
  total = mix(mix(total, of(fma(a, b, c))), mix(of(sqrt(fabs(a))), of(copysign(a, b))));
  total = mix(mix(total, of(floor(a))), mix(of(ceil(b)), mix(of(trunc(c)), of(rint(a)))));
  return mix(total, (a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * !(a <= c) + 16 * isinf(a) * isinf(a));
}
CASE(singles, 0) { return float_operations(bits<float>(a), bits<float>(b), bits<float>(c)); }
CASE(doubles, 0) { return float_operations(bits<double>(a), bits<double>(b), bits<double>(c)); }
CASE(conversions, 0) {
  uint64_t total = mix(mix(of((float)a), of((float)(int64_t)b)), mix(of((double)a), of((float)(int32_t)c)));
  total = mix(mix(total, of((float)bits<double>(a))), of((double)bits<float>(b)));
  return mix(mix(total, (int)(moderate(a) * 1e6f)), mix((int64_t)(moderate(b) * 1e15), (uint8_t)fabsf(moderate(c))));
}
CASE(halves, 0) {
  __half x = __float2half(moderate(a)), y = __float2half(moderate(b));
  __nv_bfloat16 z = __float2bfloat16(moderate(c));
  __half2 pair = __hmul2(__halves2half2(x, y), __halves2half2(y, y));
  uint64_t total = mix(of(__half2float(__hadd(x, y))), of(__low2float(pair) + __high2float(pair)));
  return mix(mix(total, of(__bfloat162float(__hmul(z, z)))), __hlt(x, y));
}

CASE(exponential, 3) { return of(expf(moderate(a))); }
CASE(logarithm, 2) { return of(logf(bits<float>(a))); }
CASE(sine, 3) { return of(sinf(bits<float>(a))); }
CASE(hyperbolic_tangent, 3) { return of(tanhf(moderate(a) / 8)); }
CASE(power, 5) { return of(powf(fabsf(moderate(a)), moderate(b) / 4)); }
CASE(error_function, 3) { return of(erff(moderate(a) / 8)); }
CASE(remainder_of, 0) { return of(fmodf(bits<float>(a), bits<float>(b))); }
CASE(double_cosine, 3) { return of(cos(bits<double>(a))); }
CASE(double_power, 3) { return of(pow(fabs((double)moderate(a)), (double)moderate(b))); }
CASE(double_arctangent, 3) { return of(atan2((double)moderate(a), (double)moderate(b))); }

CASE(local_array, 0) {
  uint16_t items[24];
  for (int i = 0; i < 24; i++) items[i] = mix(a, i);
  for (int i = 1; i < 24; i++)
    for (int j = i; j > 0 && items[j] < items[j - 1]; j--) {
      uint16_t held = items[j];
      items[j] = items[j - 1];
      items[j - 1] = held;
    }
  return mix(items[b % 24], items[c % 24]);
}
CASE(switches_and_gotos, 0) {
  uint64_t total = 0;
  int steps = a % 9;
  if (b & 1) goto inside;  // a loop with two entries
  while (steps-- > 0) {
    total = mix(total, 1);
  inside:
    switch ((c >> (steps & 31)) % 7) {
      case 0: total += 3;
      case 1: total ^= b; break;
      case 2: continue;
      case 4: return total + 9;
      default: total = mix(total, a);
    }
    total++;
  }
  return total;
}

struct Mixed { char tag; double weight; short counts[3]; };
__noinline__ BOTH Mixed stirred(Mixed given, int *calls, int which) {
  ++*calls;
  given.counts[which] += given.tag;
  given.weight *= 2;
  return given;
}
CASE(structs_by_value, 0) {
  int calls = 0;
  Mixed first = stirred({char(a), moderate(b), {1, 2, 3}}, &calls, c % 3), second = stirred(first, &calls, a % 3);
  return mix(mix(of(second.weight), calls), second.counts[0] + 7 * second.counts[1] + 31 * first.counts[2]);
}

__noinline__ BOTH uint64_t branches(int depth, uint64_t seed);
__noinline__ BOTH uint64_t twig(int depth, uint64_t seed) { return seed % 3 ? branches(depth, seed) + 1 : seed; }
__noinline__ BOTH uint64_t branches(int depth, uint64_t seed) {
  uint32_t kept[3] = {uint32_t(seed), uint32_t(seed >> 9), uint32_t(depth)};
  if (depth == 0) return seed;
  return mix(branches(depth - 1, mix(seed, 1)), twig(depth - 1, mix(seed, 2))) + kept[seed % 3];
}
CASE(recursion, 0) { return branches(a % 5, b) + c; }

struct Shape { BOTH virtual uint64_t area() const = 0; };
struct Square : Shape {
  uint64_t side;
  BOTH Square(uint64_t side) : side(side) {}
  BOTH uint64_t area() const override { return side * side; }
};
struct Ring : Shape {
  const Shape &inner;
  BOTH Ring(const Shape &inner) : inner(inner) {}
  BOTH uint64_t area() const override { return 1000 - inner.area(); }
};
__noinline__ BOTH uint64_t measure(const Shape *shape) { return shape->area(); }
BOTH uint32_t doubled(uint32_t x) { return 2 * x; }
BOTH uint32_t negated(uint32_t x) { return -x; }
CASE(indirect_calls, 0) {
  Square square(a);
  Ring ring(square);
  uint32_t (*volatile function)(uint32_t) = b & 1 ? doubled : negated;
  return mix(measure(c & 1 ? (Shape *)&square : &ring), function(a));
}

__constant__ uint32_t constants[4] = {11, 12, 13, 14};
__device__ uint32_t globals[4] = {21, 22, 23, 24};
__device__ uint32_t *second_half = globals + 2;
__noinline__ BOTH uint32_t element(const uint32_t *const *tables, int table, int index) { return tables[table][index]; }
CASE(generic_pointers, 0) {
  uint32_t locals[2] = {uint32_t(a), uint32_t(a >> 32)};
#ifdef __CUDA_ARCH__
  __shared__ uint32_t block[256][2];
  uint32_t *shared = block[threadIdx.x];
#else
  uint32_t constants[] = {11, 12}, globals[] = {21, 22, 23, 24}, *second_half = globals + 2, shared[2];
#endif
  shared[0] = b, shared[1] = b >> 32;
  const uint32_t *tables[] = {locals, shared, constants, globals, second_half};
  return element(tables, c % 5, c >> 8 & 1);
}

struct alignas(16) Operands { unsigned long long x, y, z, padding; };

template <class Case> __global__ void on_device(const Operands *operands, uint64_t *results, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) results[index] = Case::run(operands[index].x, operands[index].y, operands[index].z);
}

template <class Case> int check(const Operands *operands, uint64_t *results, int count) {
  on_device<Case><<<(count + 199) / 200, 200>>>(operands, results, count);
  if (cudaError_t error = cudaGetLastError() ?: cudaDeviceSynchronize())
    return printf("%s: %s\n", Case::label, cudaGetErrorName(error));
  for (int i = 0; i < count; i++) {
    auto [a, b, c, _] = operands[i];
    uint64_t expected = Case::run(a, b, c);
    if (results[i] - expected + Case::tolerance > 2 * Case::tolerance)
      return printf("%s(%llx, %llx, %llx): %lx, not %lx\n", Case::label, a, b, c, results[i], expected);
  }
  printf("%s ok\n", Case::label);
  return 0;
}

template <class... Cases> int check_all() {
  const std::vector<uint64_t> edges = {0, 1, ~0ull, 0x80000000, 0x7FFFFFFF, 0x7F800000, 0x3F800000, 1ull << 63,
                                       0x7FF0000000000000, 0x3FF8000000008080};
  int count = 1000 + edges.size() * edges.size();
  Operands *operands;
  uint64_t *results, seed = 1;
  cudaMallocManaged(&operands, count * sizeof *operands);
  cudaMallocManaged(&results, count * sizeof *results);
  auto random = [&] { return seed = mix(seed, 12345), seed ^ seed >> 32; };
  for (int i = 0; i < count; i++) operands[i] = {random(), random() >> (i % 3 * 20), random(), 0};
  for (size_t i = 0; i < edges.size() * edges.size(); i++)
    operands[i].x = edges[i / edges.size()], operands[i].y = edges[i % edges.size()];
  return (!!check<Cases>(operands, results, count) + ...);
}

int main() {
  return check_all<narrow_integers, words, long_words, wide_products, bit_fields, singles, doubles, conversions,
                   halves, exponential, logarithm, sine, hyperbolic_tangent, power, error_function, remainder_of,
                   double_cosine, double_power, double_arctangent, local_array, switches_and_gotos,
                   structs_by_value, recursion, indirect_calls, generic_pointers>();
}

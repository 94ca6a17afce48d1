// Sorts, scans and reductions by Thrust and CUB, each compared with the standard library's.
// The arguments are the numbers of elements. Build with -DKEY=type for another type of element.

#include <algorithm>
#include <cstdio>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/system/cuda/execution_policy.h>
#include <vector>

#ifndef ELEMENT_TYPE
#define ELEMENT_TYPE int
#endif
using Key = ELEMENT_TYPE;
using Keys = std::vector<Key>;
using Places = std::vector<int>;

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    printf("%s\n", cudaGetErrorName(error));
    exit(1);
}

template <class T> struct OnDevice {
    size_t count;
    T *data;

    explicit OnDevice(size_t count) : count(count) { check(cudaMalloc(&data, count * sizeof(T))); }
    explicit OnDevice(const std::vector<T> &host) : OnDevice(host.size()) {
        check(cudaMemcpy(data, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    ~OnDevice() { check(cudaFree(data)); }
    T *end() const { return data + count; }
    bool operator==(const std::vector<T> &expected) const {
        std::vector<T> host(count);
        check(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return host == expected;
    }
};

// CUB's functions are called once to size their scratch memory, and once to work.
template <class Algorithm> static void with_scratch(Algorithm algorithm) {
    size_t size = 0;
    check(algorithm(nullptr, size));
    check(algorithm(OnDevice<char>(size).data, size));
}

// Thrust sorts by merging when it does not know the order. This one has many ties, which show stability.
struct ByLowByte {
    __host__ __device__ bool operator()(Key a, Key b) const { return (int(a) & 255) < (int(b) & 255); }
};

struct Sorted {
    Keys keys;
    Places places;

    template <class Order> Sorted(const Keys &given, Places numbered, Order order) : places(numbered) {
        auto by_key = [&](int a, int b) { return order(given[a], given[b]); };
        std::stable_sort(places.begin(), places.end(), by_key);
        for (int place : places) keys.push_back(given[place]);
    }
};

static void report(const char *name, bool is_right) {
    printf("%s: %s\n", name, is_right ? "right" : "WRONG");
}

static void sort_by_radix(const Keys &given, const Places &numbered) {
    Sorted expected(given, numbered, std::less<Key>());
    OnDevice<Key> alone(given), keys(given), keys_out(given.size());
    OnDevice<int> places(numbered), places_out(given.size());
    with_scratch([&](void *scratch, size_t &size) {
        return cub::DeviceRadixSort::SortPairs(
            scratch, size, keys.data, keys_out.data, places.data, places_out.data, ptrdiff_t(given.size()));
    });
    report("CUB radix sort by key", keys_out == expected.keys && places_out == expected.places);
    thrust::stable_sort_by_key(thrust::cuda::par, keys.data, keys.end(), places.data);
    report("Thrust radix sort by key", keys == expected.keys && places == expected.places);
    thrust::sort(thrust::cuda::par, alone.data, alone.end());
    report("Thrust radix sort", alone == expected.keys);
}

static void sort_by_merging(const Keys &given, const Places &numbered) {
    Sorted expected(given, numbered, ByLowByte());
    OnDevice<Key> keys(given), thrust_keys(given);
    OnDevice<int> places(numbered), thrust_places(numbered);
    with_scratch([&](void *scratch, size_t &size) {
        return cub::DeviceMergeSort::StableSortPairs(
            scratch, size, keys.data, places.data, unsigned(given.size()), ByLowByte());
    });
    report("CUB merge sort by key", keys == expected.keys && places == expected.places);
    thrust::stable_sort_by_key(
        thrust::cuda::par, thrust_keys.data, thrust_keys.end(), thrust_places.data, ByLowByte());
    report("Thrust merge sort by key", thrust_keys == expected.keys && thrust_places == expected.places);
}

static void scan_and_reduce(const Keys &given) {
    Keys inclusive(given.size()), exclusive(given.size());
    std::inclusive_scan(given.begin(), given.end(), inclusive.begin());
    std::exclusive_scan(given.begin(), given.end(), exclusive.begin(), Key(0));
    OnDevice<Key> terms(given), sums(given.size()), least(1);
    thrust::inclusive_scan(thrust::cuda::par, terms.data, terms.end(), sums.data);
    report("Thrust inclusive scan", sums == inclusive);
    with_scratch([&](void *scratch, size_t &size) {
        return cub::DeviceScan::ExclusiveSum(scratch, size, terms.data, sums.data, int(given.size()));
    });
    report("CUB exclusive scan", sums == exclusive);
    report("Thrust reduce", thrust::reduce(thrust::cuda::par, terms.data, terms.end()) == inclusive.back());
    with_scratch([&](void *scratch, size_t &size) {
        return cub::DeviceReduce::Min(scratch, size, sums.data, least.data, int(given.size()));
    });
    report("CUB reduce", least == Keys{*std::min_element(exclusive.begin(), exclusive.end())});
}

// Signed whole numbers of that many bits.
static Keys scrambled(int count, int bits) {
    Keys keys(count);
    for (int i = 0; i < count; i++) keys[i] = int((i + 1) * 2654435761u) >> (32 - bits);
    return keys;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        int count = atoi(argv[i]);
        Places numbered(count);
        std::iota(numbered.begin(), numbered.end(), 0);
        sort_by_radix(scrambled(count, 30), numbered);
        sort_by_merging(scrambled(count, 30), numbered);
        scan_and_reduce(scrambled(count, 3));  // small terms, so that sums are exact in any type
    }
}

#include "gpu/address_space.h"

#include <pthread.h>
#include <sys/mman.h>

#include "gpu/report.h"

uint16_t *page_table[LEAF_COUNT];

static void count_mappings(const void *base, size_t size, int change) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uint64_t first = (uintptr_t)base >> PAGE_BITS, last = ((uintptr_t)base + size - 1) >> PAGE_BITS;
    pthread_mutex_lock(&lock);
    for (uint64_t page = first; page <= last; page++) {
        uint16_t **leaf = &page_table[page / LEAF_PAGES];
        if (!*leaf) *leaf = allocate(LEAF_PAGES * sizeof **leaf);
        (*leaf)[page % LEAF_PAGES] += change;
    }
    pthread_mutex_unlock(&lock);
}

void *allocate_pages(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *base = mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (base == MAP_FAILED) return NULL;
    count_mappings(base, size, +1);
    return base;
}

void free_pages(void *base, size_t size) {
    count_mappings(base, size, -1);
    munmap(base, size + PAGE_BYTES);
}

bool map_host_pages(const void *base, size_t size) {
    uintptr_t start = (uintptr_t)base, slack = start % PAGE_BYTES;
    if (start >> ADDRESS_BITS || (size | (start + size)) >> ADDRESS_BITS) return false;
    if (msync((void *)(start - slack), size + slack, MS_ASYNC) != 0) return false;
    count_mappings(base, size, +1);
    return true;
}

void unmap_host_pages(const void *base, size_t size) { count_mappings(base, size, -1); }

// The GPU's page table. Its addresses are the host's, but it reaches only the pages mapped here.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PAGE_BITS = 12,
    PAGE_BYTES = 1 << PAGE_BITS,
    ADDRESS_BITS = 47,
    LEAF_BITS = 18,
    LEAF_PAGES = 1 << LEAF_BITS,
    LEAF_COUNT = 1 << (ADDRESS_BITS - LEAF_BITS - PAGE_BITS),
};

// Flat addresses in these 4 GiB windows mean the work-group's LDS, and the lane's scratch memory.
#define SHARED_APERTURE 0x1000000000000000ull
#define PRIVATE_APERTURE 0x2000000000000000ull

// Where a wave is told that its scratch memory is, on GPUs that tell it.
#define SCRATCH_BASE (1ull << ADDRESS_BITS)

// How often each page is mapped: locked ranges of host memory may share pages.
extern uint16_t *page_table[LEAF_COUNT];

static inline bool is_mapped(uint64_t address) {
    uint64_t page = address >> PAGE_BITS;
    const uint16_t *leaf = page / LEAF_PAGES < LEAF_COUNT ? page_table[page / LEAF_PAGES] : NULL;
    return leaf && leaf[page % LEAF_PAGES];
}

// Zeroed and mapped, with an unmapped page behind it. NULL if the host has no more.
void *allocate_pages(size_t size);
void free_pages(void *base, size_t size);

// False if the host itself does not have the whole range.
bool map_host_pages(const void *base, size_t size);
void unmap_host_pages(const void *base, size_t size);

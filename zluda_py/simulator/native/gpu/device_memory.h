// The GPUs' own memory, which other processes can map too.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t process, file;
    uint64_t inode, address, size;
} SharedPages;

// As `allocate_pages` and `free_pages`.
void *allocate_device_pages(size_t size);
void free_device_pages(void *base, size_t size);

SharedPages share_device_pages(const void *base, size_t size);
// NULL if they cannot be reached. `free_pages` ends the mapping.
void *attach_device_pages(const SharedPages *pages);

/* An ELF file made from a module as it is loaded, for one whose own file cannot be had. It has the
 * exported symbols and the unwind tables. Async-signal-safe. */
#pragma once

#include <link.h>
#include <stdbool.h>

enum {
    IMAGE_COPY_SIZE_MAX = 1 << 30
};

struct image_source {
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uint64_t bias;
    /* False unless all `size` bytes could be read. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
};

/* The file's size; 0 if it is past the limit. */
size_t image_copy_size(const struct image_source *source);

/* `file` has that size, and is all zero. Code and data that no table needs stay so. */
bool image_copy_fill(const struct image_source *source, uint8_t *file, size_t size);

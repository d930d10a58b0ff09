/* The contents of one ELF section, inflated on demand and by whichever thread needs them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "proto/cursor.h"

enum section_compression {
    COMPRESSION_NONE,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
};

/* All zero is an empty section. */
struct section {
    struct bytes bytes;        /* valid as far as section_wait has said */
    struct inflater *inflater; /* NULL if the bytes are the file's own */
    size_t released;
    int fd; /* of the file, which the section does not own; 0 or less if it is not open */
    uint64_t file_offset;
};

/* `stored` is part of a mapped file. A `size` that it cannot inflate to gives an empty section
 * and false. */
bool section_init(struct section *section, struct bytes stored,
                  enum section_compression compression, uint64_t size);
void section_deinit(struct section *section);

/* Waits until the first `size` bytes are there, or all if there are fewer. False if the compressed
 * data is damaged. */
bool section_wait(struct section *section, size_t size);

/* Up to `size` bytes from `offset`, which section_wait has granted. Those of a file are read into
 * `copy`: touching a mapping maps many pages around, and takes several times as long. */
struct bytes section_peek(const struct section *section, uint64_t offset, uint8_t *copy,
                          size_t size);

/* All of the bytes, as a copy if they are the file's own; NULL if they are damaged. From then on
 * the section counts as inflated. It must not be empty. */
uint8_t *section_make_writable(struct section *section);

/* Inflates a little more. False if nothing was left, or if it is damaged. */
bool section_advance(struct section *section);

/* Inflates up to `size`, unless another thread is at work on the section. */
void section_read_ahead(struct section *section, size_t size);

/* Unmaps the pages of a range if they are the file's own. They read as before. */
void section_unmap(const struct section *section, uint64_t start, uint64_t end);

/* Gives back memory before `offset`. Those bytes must not be read again if they were inflated.
 * One thread at a time may call this. */
void section_release(struct section *section, size_t offset);

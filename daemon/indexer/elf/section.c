#include "daemon/indexer/elf/section.h"

#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "daemon/indexer/elf/memory.h"

enum {
    /* Other threads get the output in steps of this size. */
    STEP_SIZE = 256 << 10,
    RELEASE_SIZE = 2 << 20,
    ROOM_SIZE = 2 << 20, /* a huge page */
    /* Neither format can reach this: zlib stops near 1,000 and zstd near 32,000. */
    RATIO_MAX = 1 << 16,
};

struct inflater {
    enum section_compression compression;
    struct bytes input;
    size_t consumed, input_released, latest_room;
    struct inflate_state *zlib;
    ZSTD_DStream *zstd;
    _Atomic size_t ready;
    pthread_mutex_t lock;
    pthread_cond_t progress;
    bool busy, failed;
};

static void add_inflater(struct section *section, struct bytes stored,
                         enum section_compression compression, size_t size)
{
    section->bytes = (struct bytes){memory_check(memory_map(size)), size};
    section->inflater = memory_check(malloc(sizeof *section->inflater));
    *section->inflater = (struct inflater){.compression = compression,
                                           .input = stored,
                                           .lock = PTHREAD_MUTEX_INITIALIZER,
                                           .progress = PTHREAD_COND_INITIALIZER};
}

bool section_init(struct section *section, struct bytes stored,
                  enum section_compression compression, uint64_t size)
{
    *section = (struct section){0};
    if (compression == COMPRESSION_NONE) {
        section->bytes = stored;
        return true;
    }
    if (size / RATIO_MAX > stored.size || size > SIZE_MAX / 2)
        return false;
    if (size)
        add_inflater(section, stored, compression, (size_t)size);
    return true;
}

void section_deinit(struct section *section)
{
    if (section->inflater) {
        free(section->inflater->zlib);
        ZSTD_freeDStream(section->inflater->zstd);
        free(section->inflater);
        memory_unmap((uint8_t *)section->bytes.data, section->bytes.size);
    }
    *section = (struct section){0};
}

static bool inflate_zlib(struct inflater *inflater, uint8_t *out, size_t size, bool is_last)
{
    if (!inflater->zlib) {
        inflater->zlib = memory_check(malloc(sizeof *inflater->zlib));
        isal_inflate_init(inflater->zlib);
        inflater->zlib->crc_flag = ISAL_ZLIB;
    }
    struct inflate_state *state = inflater->zlib;
    size_t left = inflater->input.size - inflater->consumed;
    state->next_in = (uint8_t *)inflater->input.data + inflater->consumed;
    state->avail_in = left < INT32_MAX ? (uint32_t)left : INT32_MAX;
    state->next_out = out;
    state->avail_out = (uint32_t)size;
    int status = isal_inflate(state);
    inflater->consumed = (size_t)(state->next_in - inflater->input.data);
    return status == ISAL_DECOMP_OK && state->avail_out == 0 &&
           (!is_last || state->block_state == ISAL_BLOCK_FINISH);
}

static bool inflate_zstd(struct inflater *inflater, uint8_t *out, size_t size)
{
    if (!inflater->zstd)
        inflater->zstd = memory_check(ZSTD_createDStream());
    ZSTD_inBuffer input = {inflater->input.data, inflater->input.size, inflater->consumed};
    ZSTD_outBuffer output = {out, size, 0};
    /* A call stops at the end of a frame, and lld writes one for each megabyte. */
    while (output.pos < size) {
        size_t before = input.pos + output.pos;
        size_t status = ZSTD_decompressStream(inflater->zstd, &output, &input);
        if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
            memory_exhausted();
        if (ZSTD_isError(status) || input.pos + output.pos == before)
            return false;
    }
    inflater->consumed = input.pos;
    return true;
}

/* Called with the lock held, which it drops while it works. */
static void inflate_step(struct section *section)
{
    struct inflater *inflater = section->inflater;
    inflater->busy = true;
    pthread_mutex_unlock(&inflater->lock);

    size_t left = section->bytes.size - inflater->ready;
    size_t size = left < STEP_SIZE ? left : STEP_SIZE;
    uint8_t *out = (uint8_t *)section->bytes.data + inflater->ready;
    bool inflated = inflater->compression == COMPRESSION_ZLIB
                        ? inflate_zlib(inflater, out, size, size == left)
                        : inflate_zstd(inflater, out, size);
    if (inflater->consumed - inflater->input_released >= RELEASE_SIZE) {
        const uint8_t *input = inflater->input.data;
        memory_release(input + inflater->input_released, input + inflater->consumed);
        inflater->input_released = inflater->consumed;
    }

    pthread_mutex_lock(&inflater->lock);
    inflater->ready += inflated ? size : 0;
    inflater->failed = !inflated;
    inflater->busy = false;
    pthread_cond_broadcast(&inflater->progress);
}

/* A thread that would only wait takes the page faults that lie ahead of the one that inflates.
 * Called as `inflate_step` is. Returns false if there were none. */
static bool prepare_room(struct section *section)
{
    struct inflater *inflater = section->inflater;
    size_t start = inflater->ready - inflater->ready % ROOM_SIZE + ROOM_SIZE;
    if (start <= inflater->latest_room || start >= section->bytes.size)
        return false;
    inflater->latest_room = start;
    pthread_mutex_unlock(&inflater->lock);
    madvise((uint8_t *)section->bytes.data + start, MIN(ROOM_SIZE, section->bytes.size - start),
            MADV_POPULATE_WRITE);
    pthread_mutex_lock(&inflater->lock);
    return true;
}

static bool inflate_to(struct section *section, size_t size, bool wait)
{
    struct inflater *inflater = section->inflater;
    if (size > section->bytes.size)
        size = section->bytes.size;
    if (!inflater || inflater->ready >= size)
        return true;
    pthread_mutex_lock(&inflater->lock);
    while (inflater->ready < size && !inflater->failed && (wait || !inflater->busy)) {
        if (!inflater->busy)
            inflate_step(section);
        else if (!prepare_room(section))
            pthread_cond_wait(&inflater->progress, &inflater->lock);
    }
    pthread_mutex_unlock(&inflater->lock);
    return inflater->ready >= size;
}

bool section_wait(struct section *section, size_t size)
{
    return inflate_to(section, size, true);
}

struct bytes section_peek(const struct section *section, uint64_t offset, uint8_t *copy,
                          size_t size)
{
    size = MIN(size, section->bytes.size - (size_t)offset);
    bool is_copied =
        !section->inflater && section->fd > 0 &&
        pread(section->fd, copy, size, (off_t)(section->file_offset + offset)) == (ssize_t)size;
    return (struct bytes){is_copied ? copy : section->bytes.data + offset, size};
}

uint8_t *section_make_writable(struct section *section)
{
    struct bytes stored = section->bytes;
    if (!section->inflater) {
        add_inflater(section, stored, COMPRESSION_NONE, stored.size);
        memcpy((uint8_t *)section->bytes.data, stored.data, stored.size);
        section->inflater->ready = stored.size;
    }
    return section_wait(section, SIZE_MAX) ? (uint8_t *)section->bytes.data : NULL;
}

bool section_advance(struct section *section)
{
    size_t ready = section->inflater ? section->inflater->ready : section->bytes.size;
    return ready < section->bytes.size && section_wait(section, ready + 1);
}

void section_read_ahead(struct section *section, size_t size)
{
    inflate_to(section, size, false);
}

void section_unmap(const struct section *section, uint64_t start, uint64_t end)
{
    if (!section->inflater && start < end)
        memory_release(section->bytes.data + start, section->bytes.data + end);
}

void section_release(struct section *section, size_t offset)
{
    offset -= offset % RELEASE_SIZE;
    if (offset > section->released) {
        memory_release(section->bytes.data + section->released, section->bytes.data + offset);
        section->released = offset;
    }
}

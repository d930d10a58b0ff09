#include "client/cli/run/uncaptured.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/raw/run_link.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    MARK_SIZE_MAX = 32,
    SEARCH_SIZE_MAX = 1024 * 1024 * 1024,
    KNOWN_MAX = 10000, /* past it, programs are looked at again each time */
};

static const char *const reasons[RUN_UNCAPTURED_REASON_COUNT] = {
    [RUN_UNCAPTURED_PRIVATE] = "it has a finding, but is not dumpable, as after a change of user",
    [RUN_UNCAPTURED_NO_MEMORY] = "it has a finding, but no memory to keep the text in",
    [RUN_UNCAPTURED_UNKNOWN_RUNTIME] = "the place where its sanitizer prints was not found",
    [RUN_UNCAPTURED_OUT_OF_REACH] = "it runs in a sandbox from which symd cannot be reached",
    [RUN_UNCAPTURED_NOT_STORED] = "a run inside this one could not store its report",
    [RUN_UNCAPTURED_STATIC] = "it has a sanitizer, but is linked statically",
    [RUN_UNCAPTURED_FOREIGN] = "it has a sanitizer, but is for another architecture or C library",
    [RUN_UNCAPTURED_SETUID] = "it has a sanitizer, but is setuid or setgid",
    [RUN_UNCAPTURED_NO_PRELOAD] = "it has a sanitizer, but cannot read libsymd-preload.so",
};

/* Strings that a runtime has, or a program that needs a shared one. Compilers and fuzzers name the
 * sanitizers too, but not like this. */
#define MARK(text) {(const uint8_t *)(text), sizeof(text) - 1}
static const struct bytes marks[] = {
    MARK("sanitizer_common.cpp"), MARK("ubsan: too many errors"), MARK("\0libasan.so."),
    MARK("\0libubsan.so."),       MARK("\0liblsan.so."),          MARK("\0libtsan.so."),
    MARK("\0libhwasan.so."),      MARK("\0libclang_rt.asan-"),    MARK("\0libclang_rt.ubsan_")};

static bool has_sanitizer(int fd)
{
    AUTO_FREE char *chunk = malloc(CHUNK_SIZE);
    ssize_t size = CHUNK_SIZE;
    for (off_t at = 0; chunk && size == CHUNK_SIZE && at < SEARCH_SIZE_MAX;
         at += CHUNK_SIZE - MARK_SIZE_MAX) {
        size = pread(fd, chunk, CHUNK_SIZE, at);
        for (size_t i = 0; size > 0 && i < COUNT_OF(marks); i++)
            if (memmem(chunk, (size_t)size, marks[i].data, marks[i].size))
                return true;
    }
    return !chunk;
}

void uncaptured_deinit(struct uncaptured *uncaptured)
{
    table_deinit(&uncaptured->known);
    arena_deinit(&uncaptured->arena);
}

static bool is_new(struct uncaptured *uncaptured, const struct buffer *key)
{
    if (key->failed || table_get(&uncaptured->known, key->data, key->size))
        return key->failed;
    char *kept = uncaptured->known.count < KNOWN_MAX
                     ? arena_allocate(&uncaptured->arena, key->size, 1)
                     : NULL;
    if (kept)
        table_put(&uncaptured->known, memcpy(kept, key->data, key->size), key->size, kept);
    return true;
}

void uncaptured_take(struct uncaptured *uncaptured, const struct run_message *message)
{
    const struct run_part *part = &message->part;
    AUTO_BUFFER struct buffer name = {0}, key = {0};
    buffer_add(&name, part->program.data, part->program.size);
    AUTO_CLOSE int file = message->fd_count ? take_fd(message->fds)
                                            : file_open_regular(AT_FDCWD, buffer_text(&name), 0);
    struct stat status = {0};
    bool is_regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    struct file_stamp stamp = file_stamp_of(&status);
    buffer_add(&key, &stamp, sizeof stamp);
    buffer_printf(&key, "%u %s", part->detail, buffer_text(&name));
    if (!is_new(uncaptured, &key) ||
        (part->detail >= RUN_UNCAPTURED_STATIC && !(is_regular && has_sanitizer(file))))
        return;
    uncaptured->count++;
    log_message("cannot hear %s (pid %" PRIu32 "): %s", buffer_text(&name), part->pid,
                reasons[part->detail]);
    run_link_tell_uncaptured(part->detail, buffer_text(&name), file);
}

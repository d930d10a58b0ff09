#include "client/cli/run/blind.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/raw/run_link.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    MARK_SIZE_MAX = 32,
    SEARCH_SIZE_MAX = 1024 * 1024 * 1024,
    KNOWN_MAX = 10000, /* past it, programs are looked at again each time */
};

static const char *const reasons[RUN_BLIND_REASON_COUNT] = {
    [RUN_BLIND_PRIVATE] = "it has a finding, but is not dumpable, as after a change of user",
    [RUN_BLIND_NO_MEMORY] = "it has a finding, but no memory to keep the text in",
    [RUN_BLIND_UNKNOWN_RUNTIME] = "the place where its sanitizer prints was not found",
    [RUN_BLIND_OUT_OF_REACH] = "it runs in a sandbox from which symd cannot be reached",
    [RUN_BLIND_NOT_STORED] = "its report could be neither stored nor spooled",
    [RUN_BLIND_BUSY] = "its sanitizer printed while symd's hooks were interrupted or stuck",
    [RUN_BLIND_STARTS_CONFINED] =
        "it starts under a seccomp filter of its own, so its crashes are not reported",
    [RUN_BLIND_CRASHED_CONFINED] = "it got a fatal signal under a seccomp filter of its own",
    [RUN_BLIND_ENVIRONMENT] = "it starts without symd's variables, which could not be added safely",
    [RUN_BLIND_NO_SIGNAL_STACK] =
        "its memory is limited, so some threads' stack overflows are not reported",
    [RUN_BLIND_OTHER_PRELOAD] =
        "a sanitizer has replaced symd in LD_PRELOAD. A gate follows it: add --error-exitcode",
    [RUN_BLIND_LEAKS_OMITTED] = "it has more leaks than its sanitizer lists",
    [RUN_BLIND_INNER_RUN] = "it is a run inside this one, and may have lost reports",
    [RUN_BLIND_NOT_FOLLOWED] =
        "it starts without symd's variables. A gate follows it: add --error-exitcode",
    [RUN_BLIND_STATIC] = "it has a sanitizer, but is linked statically",
    [RUN_BLIND_FOREIGN] = "it has a sanitizer, but is for another architecture or C library",
    [RUN_BLIND_SETUID] = "it has a sanitizer, but is setuid or setgid",
    [RUN_BLIND_NO_PRELOAD] = "it has a sanitizer, but cannot read libsymd-preload.so",
};

/* Strings that a runtime has, or a program that needs a shared one. Compilers and fuzzers name the
 * sanitizers too, but not like this. */
#define MARK(text) {(const uint8_t *)(text), sizeof(text) - 1}
static const struct bytes marks[] = {
    MARK("sanitizer_common.cpp"), MARK("ubsan: too many errors"), MARK("\0libasan.so."),
    MARK("\0libubsan.so."),       MARK("\0liblsan.so."),          MARK("\0libtsan.so."),
    MARK("\0libhwasan.so."),      MARK("\0libclang_rt.asan-"),    MARK("\0libclang_rt.ubsan_")};

bool blind_has_sanitizer(int fd)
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

void blind_spots_deinit(struct blind_spots *spots)
{
    table_deinit(&spots->known);
    arena_deinit(&spots->arena);
}

static bool is_new(struct blind_spots *spots, const struct buffer *key)
{
    if (key->failed || table_get(&spots->known, key->data, key->size))
        return key->failed;
    char *kept =
        spots->known.count < KNOWN_MAX ? arena_allocate(&spots->arena, key->size, 1) : NULL;
    if (kept)
        table_put(&spots->known, memcpy(kept, key->data, key->size), key->size, kept);
    return true;
}

void blind_spots_add(struct blind_spots *spots, struct finding *finding,
                     struct recording *recording)
{
    const char *name = finding->report.process.program;
    bool needs_sanitizer = finding->reason >= RUN_BLIND_STATIC;
    if (finding->file < 0 && needs_sanitizer)
        finding->file = file_open_regular(AT_FDCWD, name, 0);
    struct stat status = {0};
    bool is_there = finding->file >= 0 && fstat(finding->file, &status) == 0;
    struct file_stamp stamp = file_stamp_of(&status);
    AUTO_BUFFER struct buffer key = {0};
    buffer_add(&key, &stamp, sizeof stamp);
    buffer_printf(&key, "%u %s", finding->reason, name);
    if (!is_new(spots, &key) ||
        (needs_sanitizer && !(is_there && blind_has_sanitizer(finding->file))))
        return;
    recording_add_blind(recording, "cannot hear %s: %s", name, reasons[finding->reason]);
    log_message("cannot hear %s (pid %" PRIu32 "): %s", name, finding->report.process.pid,
                reasons[finding->reason]);
    run_link_tell_blind(finding->reason, name, finding->file);
}

/* LeakSanitizer stops at 5,000 stacks, or at its option max_leaks. */
void blind_spots_check_report(struct blind_spots *spots, struct finding *finding,
                              struct recording *recording)
{
    struct span log = span_over(finding->report.log);
    if (!span_find(log, "\nToo many leaks! ") && !span_find(log, " more leak(s).\n"))
        return;
    finding->reason = RUN_BLIND_LEAKS_OMITTED;
    blind_spots_add(spots, finding, recording);
}

void blind_tell_outer_run(void)
{
    run_link_tell_blind(RUN_BLIND_INNER_RUN, "symctl", -1);
}
